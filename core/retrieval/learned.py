"""What the lessons do to a ranking."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pegboard.core.retrieval import documents, phrasing
from pegboard.core.retrieval.embedder import Floats
from pegboard.core.retrieval.lessons import Lesson
from pegboard.core.retrieval.snapshot import Snapshot
from pegboard.core.retrieval.words import keywords
from pegboard.core.tools import Tool

UNLIKE, ALIKE = 0.4, 0.85  # a lesson begins to apply, and applies in full
_SIGNS = {"pick": 1, "wrong": -1, "written": 0}


class Learned:
    """The lessons on one snapshot's tools. `without` is an example to leave out, whoever wrote it."""

    def __init__(self, snapshot: Snapshot, lessons: Sequence[Lesson], without: str | None = None) -> None:
        self._snapshot = snapshot
        self._without = without
        usable = [each for each in lessons if each.tool_id in snapshot.places and each.request != without]
        self._marks = [lesson for lesson in usable if _SIGNS[lesson.kind]]
        self._asks = [phrasing.tidy(lesson.request) for lesson in self._marks]
        self._vectors = snapshot.space.requests(self._asks) if snapshot.space and self._asks else None
        self.taught: dict[int, list[str]] = defaultdict(list)
        for lesson in usable:
            if lesson.kind != "wrong":
                self.taught[snapshot.places[lesson.tool_id]].append(lesson.request)
        self._holders: dict[str, set[int]] = defaultdict(set)
        for place, asks in self.taught.items():
            for word in keywords(" ".join(asks)):
                self._holders[word].add(place)
        held_out = [
            (place, number)
            for place, tool in enumerate(snapshot.tools if without else ())
            for number, ask in enumerate(documents.examples(tool))
            if ask == without
        ]
        self.ignored = [snapshot.lexicon.example_row(*each) for each in held_out]
        self.vectors: dict[int, Floats] = {}  # in place of the snapshot's
        for place in {*self.taught, *(place for place, _ in held_out)}:
            if snapshot.space and snapshot.embedded[place]:
                self.vectors[place] = snapshot.space.embed(snapshot.tools[place], self.examples(place))[1]

    @classmethod
    def as_if_written(cls, snapshot: Snapshot, tool: Tool, requests: Sequence[str]) -> "Learned":
        """No lessons, but as if a model's requests were already the tool's."""
        learned = cls(snapshot, ())
        if snapshot.space:
            taught = replace(tool, model_written=tuple(requests))
            learned.vectors[snapshot.places[tool.id]] = snapshot.space.embed(taught, ())[1]
        return learned

    def examples(self, place: int) -> list[str]:
        own = [ask for ask in documents.examples(self._snapshot.tools[place]) if ask != self._without]
        return [*own, *self.taught.get(place, [])[-documents.MAX_EXAMPLES :]]

    def holders(self, word: str) -> list[int]:
        """The tools that were taught a request with this word."""
        return list(self._holders.get(word, ()))

    def opinions(self, text: str) -> dict[int, float]:
        """From -1, marked wrong, to 1, picked, for requests like this; 2 or -2 for this very request."""
        opinions: dict[int, float] = {}
        for lesson, ask, likeness in zip(self._marks, self._asks, self._likeness(text), strict=True):
            place = self._snapshot.places[lesson.tool_id]
            if ask.casefold() == text.casefold():  # the latest pick overrules earlier ones
                if lesson.kind == "pick":
                    opinions = {other: min(opinion, 1) for other, opinion in opinions.items()}
                opinions[place] = 2 * _SIGNS[lesson.kind]
            elif (weight := min((likeness - UNLIKE) / (ALIKE - UNLIKE), 1)) > 0:
                opinions[place] = max(weight * _SIGNS[lesson.kind], opinions.get(place, 0), key=abs)
        return opinions

    def _likeness(self, text: str) -> list[float]:
        if self._snapshot.space and self._vectors is not None:
            return list(map(float, self._snapshot.space.likeness(text, self._vectors)))
        words = set(keywords(text))
        others = [set(keywords(ask)) for ask in self._asks]
        return [len(words & other) / max(np.sqrt(len(words) * len(other)), 1) for other in others]
