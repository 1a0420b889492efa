"""Noticing a reply that would not end by itself."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable

_PASSAGE_TOKENS = 32
_MOST_REPEATS = 4  # of one passage, before a reply counts as stuck


class Repeats:
    def __init__(self) -> None:
        self._recent: deque[Hashable] = deque(maxlen=_PASSAGE_TOKENS)
        self._passages: Counter[tuple[Hashable, ...]] = Counter()

    @property
    def is_looping(self) -> bool:
        return self._passages[tuple(self._recent)] > _MOST_REPEATS

    def add(self, tokens: Iterable[Hashable]) -> None:
        for token in tokens:
            self._recent.append(token)
            self._passages[tuple(self._recent)] += 1
