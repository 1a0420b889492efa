"""Steering a call's values to the request's words. A small model would rather repeat a worked example."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pegboard.core.formats.definitions import dumps
from pegboard.core.messages import Definition

GIVEN_NATS = 3.0
SHOWN_NATS = 5.0
_LAST_WORD = re.compile(r"""(["'=:>\[]\s*)?(\w+)$""")  # and what opens a value, in any call format
_TELLING_LETTERS = 4  # fewer may be a part of any word
_LOOKED_BACK = 80


def example_words(definition: Definition) -> list[str]:
    """The words that one worked example copies from its request. Those of several, as `SELECT`, are form."""
    schemas = definition.parameters.get("properties", {})
    uses: Counter[str] = Counter()
    copied: set[str] = set()
    for example in definition.examples:
        given = (example.arguments or {}).items()
        free = [value for name, value in given if '"enum"' not in dumps(schemas.get(name))]
        words = set(re.findall(r"\w+", str(free).lower()))
        uses.update(words)
        copied |= words & set(re.findall(r"\w+", example.ask.lower()))
    return sorted(word for word in copied if uses[word] == 1)


def _beginnings(words: Iterable[str]) -> set[str]:
    return {word[:end].lower() for word in words for end in range(1, len(word) + 1)}


class CopyPrior:
    def __init__(self, given: Sequence[str], shown: Sequence[str]) -> None:
        spelt = (word.lower() for word in given if word.isalpha() and len(word) >= _TELLING_LETTERS)
        self._all_but_last = tuple(word[:-1] for word in spelt)
        self._given = _beginnings(given)
        self._shown = _beginnings(shown) - self._given

    def __bool__(self) -> bool:
        return bool(self._given or self._shown)

    def nats(self, call: bytes) -> float:
        """For the token that ends `call`."""
        if not (found := _LAST_WORD.search(call[-_LOOKED_BACK:].decode(errors="ignore"))):
            return 0
        is_first, word = bool(found[1]), found[2].lower()
        if word in self._shown and (is_first or len(word) >= _TELLING_LETTERS):
            return -SHOWN_NATS
        if word in self._given:
            return GIVEN_NATS if is_first else 0
        # After a quote a word has other tokens than in the request, and a small model misspells it.
        return -SHOWN_NATS if is_first and word.startswith(self._all_but_last) else 0
