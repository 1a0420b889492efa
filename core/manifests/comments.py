"""JSON as editors save their configs: with comments and trailing commas."""

import re

# Each pattern takes an unclosed string or comment to its end, so that no text is scanned twice.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")


def plain_json(text: str) -> str:
    """Every line keeps its number."""
    bare = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return _TRAILING_COMMA.sub(r"\1", bare)
