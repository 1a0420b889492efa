"""How well each tool fits one text, and whether any is wanted."""

import math
from collections.abc import Sequence

import numpy as np

from pegboard.core.retrieval import documents, phrasing
from pegboard.core.retrieval.board import Board
from pegboard.core.retrieval.embedder import Floats
from pegboard.core.retrieval.learned import Learned
from pegboard.core.retrieval.lexicon import EXAMPLE_SHARE, Places
from pegboard.core.retrieval.space import LANDMARKS, dots
from pegboard.core.retrieval.words import keywords

# Scores are in nats: one more means e times as likely.
MEANING = 7.0
WORDS = 3.6
CLAUSE_SHARE = 0.5
REQUIRED = 0.9  # of two tools that fit, the one that needs fewer values is more often meant
NEIGHBOURS = 200
CLAUSE_NEIGHBOURS = 60
_CHAT_WORDS = [set(keywords(text)) for text in LANDMARKS["chat"]]


def log_shares(scores: Floats) -> Floats:
    return np.asarray(scores - np.logaddexp.reduce(scores), np.float32)


def best(scores: Floats, count: int) -> Places:
    """Highest first, and equals in their order."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    high = np.flatnonzero(scores >= floor)
    return high[np.argsort(-scores[high], kind="stable")[:count]]


class Reading:
    def __init__(self, text: str, board: Board, learned: Learned, *, split: bool = True) -> None:
        self.text = text
        self._board = board
        self._learned = learned
        self._clauses = phrasing.clauses(text) if split else [text]
        self._words = {
            word: self._strengths(word) for word in board.lexicon.affordable(phrasing.search_words(text))
        }
        self._keyword_scores = {part: self._by_words(part) for part in (text, *self._clauses)}
        found = [np.array(list(learned.vectors), np.intp)]
        for part, scores in self._keyword_scores.items():
            count = NEIGHBOURS if part == text else CLAUSE_NEIGHBOURS
            matching = np.flatnonzero(scores)
            found += [board.nearest(part, count), matching[best(scores[matching], count // 2)]]
        self.candidates = np.unique(np.concatenate(found))
        self.chattiness = self._chattiness()

    def scores(self, places: Places) -> Floats:
        """The log-probability of each of `places`, by the whole text and by its best clause."""
        board = self._board
        vectors = board.centred(self._vectors(places))
        shares = {}
        for part, by_words in self._keyword_scores.items():
            meaning = by_words[places] / 2  # a guess, for tools that have no vector yet
            if board.space:
                meaning = np.where(board.embedded[places], dots(vectors, board.space.probe(part)), meaning)
            shares[part] = log_shares(MEANING * meaning + WORDS * by_words[places])
        by_clause = np.max([shares[part] for part in self._clauses], axis=0)
        mixed = (1 - CLAUSE_SHARE) * shares[self.text] + CLAUSE_SHARE * by_clause
        return log_shares(mixed - REQUIRED * np.log1p(board.required[places]))

    def features(self, places: Sequence[int]) -> tuple[float, ...]:
        space = self._board.space
        assert space
        chosen = np.array(places)
        pooled = max(float(space.closeness(p, self._vectors(chosen)).max()) for p in self._keyword_scores)
        whole = float(space.closeness(self.text, self._vectors(chosen)).max())
        views = max(max(self.closest(place)) for place in places)
        words = float(self._keyword_scores[self.text][chosen].max())
        return pooled, whole, views, words, self.chattiness, len(self._words), len(self._board.tools)

    def need(self, places: Sequence[int]) -> float:
        """The log-odds that the text asks for a tool, given its first hits."""
        return max((self._need(place) for place in places), default=-math.inf)

    def closest(self, place: int) -> tuple[float, float]:
        """How near the nearest of a tool's views is, and the nearest of its examples."""
        space = self._board.space
        if not space or not self._board.embedded[place]:
            return 0, 0
        views = documents.views(self._board.tools[place])
        near = space.closeness(self.text, space.documents([*views, *self._learned.examples(place)]))
        return float(near[: len(views)].max()), float(near[len(views) :].max(initial=0))

    def why(self, place: int) -> str:
        view, example = self.closest(place)
        if example > max(view, 1):
            return "example"
        shared = [word for word, strengths in self._words.items() if strengths[place]]
        if shared and (len(shared) > 1 or view < 1):
            return f"words: {', '.join(shared[:3])}"
        return "meaning"

    def _need(self, place: int) -> float:
        by_words = float(self._keyword_scores[self.text][place])
        if not self._board.embedded[place]:
            return 6 * by_words - 1.5 - 8 * self.chattiness
        return 4 * max(self.closest(place)) + 3 * by_words - 6 * self.chattiness - 2

    def _chattiness(self) -> float:
        if self._board.space:
            return self._board.space.chattiness(self.text)
        return float(any(self._words.keys() <= words for words in _CHAT_WORDS))

    def _strengths(self, word: str) -> Floats:
        strengths = self._board.lexicon.strengths(word, self._learned.ignored)
        if taught := self._learned.holders(word):
            strengths[taught] = strengths[taught].clip(EXAMPLE_SHARE / math.sqrt(len(taught)))
        return strengths

    def _by_words(self, part: str) -> Floats:
        words = phrasing.search_words(part)
        total = np.zeros(len(self._board.tools), np.float32)
        for word in words:
            total += self._words.get(word, 0)
        return total / np.float32(math.sqrt(max(len(words), 1)))

    def _vectors(self, places: Places) -> Floats:
        vectors = self._board.vectors[places]
        for row in np.flatnonzero(np.isin(places, list(self._learned.vectors))):
            vectors[row] = self._learned.vectors[int(places[row])]
        return vectors
