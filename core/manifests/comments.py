"""JSON as editors save their configs: with comments and trailing commas."""

import re

# Each pattern takes an unclosed string or comment to its end, so that no text is scanned twice.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
# A match takes in up to 999 pieces, since one match for each string would take many times as long.
_COMMENTS = re.compile(rf'((?:[^"/]++|{_STRING}|/(?![/*])){{1,999}})|(?:{_COMMENT}|\s++){{1,999}}')
_TRAILING_COMMA = re.compile(rf'((?:[^",]++|{_STRING}|,(?!\s*+[\]}}])){{1,999}})|,')


def plain_json(text: str) -> str:
    """Every line keeps its number."""
    bare = _COMMENTS.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return _TRAILING_COMMA.sub(r"\1", bare)
