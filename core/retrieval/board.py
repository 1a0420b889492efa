"""One state of the catalogue, ready to be searched. It never changes, so any thread may use it."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pegboard.core.retrieval import phrasing
from pegboard.core.retrieval.embedder import Floats, unit
from pegboard.core.retrieval.index import Index, StaleIndexError
from pegboard.core.retrieval.lexicon import Lexicon, Places
from pegboard.core.retrieval.space import Space
from pegboard.core.tools import Tool


def _required(tool: Tool) -> int:
    required = tool.parameters.get("required")
    return len(required) if isinstance(required, list) else 0


class Board:
    def __init__(self, tools: dict[bytes, Tool], index: Index, space: Space | None) -> None:
        self.tools = list(tools.values())
        self.space = space
        self._index = index
        self._removals = index.removals()
        self.rows, self.vectors = index.entries(list(tools))
        self.embedded = self.vectors.any(axis=1)
        self.lexicon = Lexicon(index, self.rows)
        self.places = {tool.id: place for place, tool in enumerate(self.tools)}
        self.required = np.array([_required(tool) for tool in self.tools], np.float32)
        self.nearest = functools.lru_cache(256)(self._nearest)
        self._names: dict[str, list[int]] = defaultdict(list)
        for id, place in self.places.items():
            for name in (id, self.tools[place].name):
                self._names[name.casefold()].append(place)
        # The landmarks steady the mean of a small catalogue.
        others = space.tools if space else self.vectors[:0]
        total = self.vectors.sum(axis=0) + others.sum(axis=0)
        self._mean = total / max(int(self.embedded.sum()) + len(others), 1)

    def check(self) -> None:
        if self._index.removals() != self._removals:
            raise StaleIndexError

    def centred(self, vectors: Floats) -> Floats:
        """What sets tools apart from the rest of the catalogue."""
        return unit(np.asarray(vectors - self._mean, np.float32))

    def named(self, text: str) -> Sequence[int]:
        return [place for name in phrasing.names(text) for place in self._names.get(name, ())]

    def _nearest(self, text: str, count: int) -> Places:
        rows = self._index.nearest(self.space.probe(text), count) if self.space else []
        return self.lexicon.places(rows)[0]
