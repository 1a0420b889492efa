"""What the lessons do to a ranking."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pegboard.core.retrieval import documents, phrasing
from pegboard.core.retrieval.board import Board
from pegboard.core.retrieval.embedder import Floats
from pegboard.core.retrieval.lessons import Lesson
from pegboard.core.retrieval.words import keywords

UNLIKE, ALIKE = 0.4, 0.85  # a lesson begins to apply, and applies in full
_SIGNS = {"pick": 1, "wrong": -1, "written": 0}


class Learned:
    """The lessons on one board's tools. `without` is an example to leave out, whoever wrote it."""

    def __init__(self, board: Board, lessons: Sequence[Lesson], without: str | None = None) -> None:
        self._board = board
        self._without = without
        usable = [each for each in lessons if each.tool_id in board.places and each.request != without]
        self._marks = [lesson for lesson in usable if _SIGNS[lesson.kind]]
        self._asks = [phrasing.tidy(lesson.request) for lesson in self._marks]
        self._vectors = board.space.requests(self._asks) if board.space and self._asks else None
        self.taught: dict[int, list[str]] = defaultdict(list)
        for lesson in usable:
            if lesson.kind != "wrong":
                self.taught[board.places[lesson.tool_id]].append(lesson.request)
        self._holders: dict[str, set[int]] = defaultdict(set)
        for place, asks in self.taught.items():
            for word in keywords(" ".join(asks)):
                self._holders[word].add(place)
        held_out = [
            (place, number)
            for place, tool in enumerate(board.tools if without else ())
            for number, ask in enumerate(documents.examples(tool))
            if ask == without
        ]
        self.ignored = [board.lexicon.example_row(*each) for each in held_out]
        self.vectors: dict[int, Floats] = {}  # in place of the board's
        for place in {*self.taught, *(place for place, _ in held_out)}:
            if board.space and board.embedded[place]:
                self.vectors[place] = board.space.embed(board.tools[place], self.examples(place))[1]

    def examples(self, place: int) -> list[str]:
        own = [ask for ask in documents.examples(self._board.tools[place]) if ask != self._without]
        return [*own, *self.taught.get(place, [])[-documents.MAX_EXAMPLES :]]

    def holders(self, word: str) -> list[int]:
        """The tools that were taught a request with this word."""
        return list(self._holders.get(word, ()))

    def opinions(self, text: str) -> dict[int, float]:
        """From -1, marked wrong, to 1, picked, for requests like this; 2 or -2 for this very request."""
        opinions: dict[int, float] = {}
        for lesson, ask, likeness in zip(self._marks, self._asks, self._likeness(text), strict=True):
            place = self._board.places[lesson.tool_id]
            if ask.casefold() == text.casefold():  # the latest pick overrules earlier ones
                if lesson.kind == "pick":
                    opinions = {other: min(opinion, 1) for other, opinion in opinions.items()}
                opinions[place] = 2 * _SIGNS[lesson.kind]
            elif (weight := min((likeness - UNLIKE) / (ALIKE - UNLIKE), 1)) > 0:
                opinions[place] = max(weight * _SIGNS[lesson.kind], opinions.get(place, 0), key=abs)
        return opinions

    def _likeness(self, text: str) -> list[float]:
        if self._board.space and self._vectors is not None:
            return list(map(float, self._board.space.likeness(text, self._vectors)))
        words = set(keywords(text))
        others = [set(keywords(ask)) for ask in self._asks]
        return [len(words & other) / max(np.sqrt(len(words) * len(other)), 1) for other in others]
