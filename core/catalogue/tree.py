"""The tree that the tools' `group` paths make."""

from collections import Counter
from collections.abc import Iterable

from pegboard.core.tools import Tool

MAX_BRANCHES = 10  # named at one level; retrieval reaches the rest
MAX_NAME = 32


def is_under(tool: Tool, branch: str) -> bool:
    return not tool.hidden and f"{tool.group}/".startswith(f"{branch}/")


def branches(tools: Iterable[Tool], parent: str = "") -> dict[str, int]:
    """The largest branches just below `parent`, by name, with the number of tools under each."""
    lead = f"{parent}/" if parent else ""
    below = (
        tool.group.removeprefix(lead) for tool in tools if tool.group.startswith(lead) and not tool.hidden
    )
    sizes = Counter(name for rest in below if 0 < len(name := rest.partition("/")[0]) <= MAX_NAME)
    return {lead + name: size for name, size in sorted(sizes.most_common(MAX_BRANCHES))}
