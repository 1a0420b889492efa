"""One state of the catalogue, ready to be searched. It never changes, so any thread may use it."""

import copy
import functools
import math
from collections.abc import Sequence
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from pegboard.core.retrieval import phrasing
from pegboard.core.retrieval.deprecation import is_deprecated
from pegboard.core.retrieval.embedder import Floats, unit
from pegboard.core.retrieval.index import Index, OutdatedError
from pegboard.core.retrieval.intent import intent_of_tool
from pegboard.core.retrieval.lexicon import Lexicon, Places
from pegboard.core.retrieval.space import Space
from pegboard.core.retrieval.vectors import Vectors
from pegboard.core.tools import Skill, Tool

TERSE = 0.6  # in nats. Of two tools that fit, the one more often meant says what it does.
DEPRECATED = 4.0  # in nats: enough to make way for a successor, and to be found where there is none
AMPLE_DESCRIPTION = 150  # characters
_BLOCK = 2000
_FACTS = np.dtype(
    [("row", np.int64), ("prior", np.float32), ("intent", np.intp), ("is_skill", bool), ("embedded", bool)]
)


def _prior(tool: Tool) -> float:
    said = len(tool.description) + 10 + sum(len(example.ask) for example in tool.examples[:5])
    return TERSE * math.log(min(said, AMPLE_DESCRIPTION)) - DEPRECATED * is_deprecated(tool)


def _facts_of(tools: Sequence[Tool], rows: Sequence[int], vectors: Floats) -> NDArray[np.void]:
    facts = [
        (row, _prior(tool), intent_of_tool(tool), isinstance(tool.action, Skill), embedded)
        for tool, row, embedded in zip(tools, rows, np.asarray(vectors.any(axis=1)).tolist(), strict=True)
    ]
    return np.array(facts, _FACTS)


def _nearest(index: Index, space: Space | None, lexicon: Lexicon, text: str, most: int) -> Places:
    return lexicon.places(index.nearest(space.probe(text), most) if space else [])[0]


def _names(tool: Tool) -> tuple[str, str]:
    return tool.id.casefold(), tool.name.casefold()


class Snapshot:
    def __init__(self, tools: dict[bytes, Tool], index: Index, space: Space | None) -> None:
        self.tools = list(tools.values())
        self.space = space
        self._index = index
        self._removals = index.removals()
        rows, vectors = index.entries(list(tools))
        self.vectors = Vectors.of(vectors)
        self.places = {tool.id: place for place, tool in enumerate(self.tools)}
        self._facts = _facts_of(self.tools, rows, vectors)
        self._ids_by_name: dict[str, tuple[str, ...]] = {}
        self._learn_names([self.tools[place] for place in self.places.values()])
        self._derive()

    def changed(
        self, gone: Sequence[Tool], new: Sequence[Tool], rows: Sequence[int], vectors: Floats
    ) -> "Snapshot":
        """The next state, made without reading the tools that stay. `rows` and `vectors` are of `new`."""
        later, places = copy.copy(self), np.array(sorted(self.places[tool.id] for tool in gone), np.intp)
        later.tools, later.places = self.tools.copy(), self.places.copy()
        later._ids_by_name = names = self._ids_by_name.copy()
        for place in reversed(places.tolist()):
            tool = later.tools.pop(place)
            del later.places[tool.id]
            for name in _names(tool):
                if ids := tuple(id for id in names.pop(name, ()) if id != tool.id):
                    names[name] = ids
        first_moved = int(places.min(initial=len(later.tools)))
        moved = [*islice(later.places, first_moved, None), *(tool.id for tool in new)]
        later.places.update(zip(moved, count(first_moved)))
        later.tools += new
        later._learn_names(new)
        later.vectors = self.vectors.changed(places, vectors)
        later._facts = np.concatenate([np.delete(self._facts, places), _facts_of(new, rows, vectors)])
        later._derive()
        return later

    def priors(self, places: Places) -> Floats:
        priors: Floats = self._facts["prior"][places]
        return priors

    def likeness_to_nearest(self) -> list[float]:
        """Each tool's, within a block of its neighbours in the catalogue: twins mostly share a plugin."""
        nearest: list[float] = []
        for block in np.array_split(np.arange(len(self.tools)), math.ceil(len(self.tools) / _BLOCK)):
            vectors = self.centred(self.vectors[block])
            cosines = vectors @ vectors.T
            np.fill_diagonal(cosines, -1)
            nearest += cosines.max(axis=1).tolist()
        return nearest

    def check(self) -> None:
        if self._index.removals() != self._removals:
            raise OutdatedError

    def centred(self, vectors: Floats) -> Floats:
        """What sets tools apart from the rest of the catalogue."""
        return unit(np.asarray(vectors - self._mean, np.float32))

    def named(self, text: str) -> Sequence[int]:
        return [self.places[id] for name in phrasing.names(text) for id in self._ids_by_name.get(name, ())]

    def _learn_names(self, tools: Sequence[Tool]) -> None:
        for tool in tools:
            for name in _names(tool):
                self._ids_by_name[name] = (*self._ids_by_name.get(name, ()), tool.id)

    def _derive(self) -> None:
        self.rows, self.intents = self._facts["row"].copy(), self._facts["intent"]
        self.is_skill, self.embedded = self._facts["is_skill"], self._facts["embedded"]
        self.is_embedded = bool(self.embedded.all())
        self.lexicon = Lexicon(self._index, self.rows)
        # It holds no reference to this snapshot, which is thus freed as soon as it is replaced.
        self.nearest = functools.lru_cache(256)(
            functools.partial(_nearest, self._index, self.space, self.lexicon)
        )
        # The landmarks steady the mean of a small catalogue.
        others = self.space.tools if self.space else self.vectors.table[:0]
        total = self.vectors.total + others.sum(axis=0)
        self._mean = (total / max(int(self.embedded.sum()) + len(others), 1)).astype(np.float32)
