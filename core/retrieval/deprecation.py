"""Whether a tool's description says that the tool itself is deprecated, and not a thing that it handles."""

import re

from pegboard.core.tools import Tool

_AS_A_LABEL = r"(?:^|[.!:] |[(\[\n])[^\w\n]{0,8}deprecated(?= *(?:[^\w ]|$|use\b))"
_THIS_TOOL = r"\bthis (?:tool|function|method|operation|action|endpoint|api)\b"
_IN_A_SENTENCE = rf"{_THIS_TOOL}[^.]{{0,30}}(?:is|has been) (?:now )?deprecated\b"
_OF_ITSELF = re.compile(f"{_AS_A_LABEL}|{_IN_A_SENTENCE}", re.IGNORECASE)


def is_deprecated(tool: Tool) -> bool:
    return "deprecated" in tool.description.lower() and bool(_OF_ITSELF.search(tool.description))
