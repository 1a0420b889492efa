"""A document's descriptions as plain, short text."""

import html
import re
from collections import Counter
from collections.abc import Sequence

from pegboard.core.text import one_line

MAX_READ = 3000  # characters of one description
MAX_DESCRIPTION = 400
_MARKUP = [
    (re.compile(r"(?s)```.*?(?:```|\Z)|<(pre|table|style|script)\b.*?(?:</\1>|\Z)"), "\n\n"),
    (re.compile(r"(?m)^ *(?:\|.*|#+ .*|[-=*_]{3,} *)$|(?i:</?(?:p|br|li|ul|ol|div|h\d)\b[^<>]*>)"), "\n\n"),
    (re.compile(r"(?i)</?(?:a|b|i|u|em|strong|code|span|img|su[bp]|tt|note|aside|small)\b[^<>]*>"), ""),
    (re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)"), r"\1"),
    (re.compile(r"(?m)\*\*|`|^ *(?:> ?)+(?:\[!\w+\])?"), ""),
]
_MAY_BE_MARKED = re.compile(r"[<>`|#*\[&]|---|===")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n\s*\n")


def plain(marked: str, limit: int) -> str:
    return one_line(_unmarked(marked[: 4 * limit]), limit)


def sentences(marked: str) -> list[str]:
    found = [" ".join(each.split()) for each in _SENTENCE_END.split(_unmarked(marked[:MAX_READ]))]
    return [each for each in found if each]


def without_boilerplate(texts: Sequence[list[str]]) -> list[str]:
    """Each operation's sentences as one text, less those that many operations share."""
    counts = Counter(key for each in texts for key in set(map(_gist, each)))
    most = max(2, min(len(texts) // 20, 8))
    return [_joined([sentence for sentence in each if counts[_gist(sentence)] <= most]) for each in texts]


def _gist(sentence: str) -> str:
    """Sentences that differ only in a link, a scope or a number are the same."""
    return (
        " ".join(word for word in sentence.lower().rstrip(".").split() if word.rstrip(",:").isalpha())
        or sentence
    )


def _joined(kept: list[str]) -> str:
    distinct: dict[str, str] = {}
    for sentence in kept:
        distinct.setdefault(_gist(sentence), sentence if sentence[-1] in ".!?:。" else f"{sentence}.")
    return one_line(" ".join(distinct.values()), MAX_DESCRIPTION)


def _unmarked(marked: str) -> str:
    if not _MAY_BE_MARKED.search(marked):
        return marked
    for pattern, replacement in _MARKUP:
        marked = pattern.sub(replacement, marked)
    return html.unescape(marked)
