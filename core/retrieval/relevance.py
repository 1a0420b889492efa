"""How well each tool fits one text, and whether any is wanted."""

import math

import numpy as np

from pegboard.core.retrieval import phrasing
from pegboard.core.retrieval.embedder import Floats
from pegboard.core.retrieval.intent import FIT, Intent, intent_of_request
from pegboard.core.retrieval.learned import Learned
from pegboard.core.retrieval.lexicon import EXAMPLE_SHARE, Places
from pegboard.core.retrieval.snapshot import Snapshot
from pegboard.core.retrieval.space import LANDMARKS, dots
from pegboard.core.retrieval.words import STOP_WORDS, keywords

# Scores are in nats: one more means e times as likely.
MEANING = 5.0
WORDS = 3.6
CLAUSE_SHARE = 0.5
FOREIGN_SHARE = 0.25  # of a text's words, that the embedder has no token for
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


class Relevance:
    def __init__(self, text: str, snapshot: Snapshot, learned: Learned, *, split: bool = True) -> None:
        self.text = text
        self._snapshot = snapshot
        self._learned = learned
        self._clauses = phrasing.clauses(text) if split else [text]
        self._intents = {clause: intent_of_request(clause) for clause in self._clauses}
        self.intent = self._intents[self._clauses[-1]]
        self._words = {
            word: self._strengths(word) for word in snapshot.lexicon.affordable(phrasing.search_words(text))
        }
        self._keyword_scores = {part: self._by_words(part) for part in (text, *self._clauses)}
        found = [np.array(list(learned.vectors), np.intp)]
        for part, scores in self._keyword_scores.items():
            count = NEIGHBOURS if part == text else CLAUSE_NEIGHBOURS
            matching = np.flatnonzero(scores)
            found += [snapshot.nearest(part, count), matching[best(scores[matching], count // 2)]]
        self.candidates = np.unique(np.concatenate(found))
        self.chattiness = self._chattiness()

    def scores(self, places: Places, intent: Intent = Intent.UNKNOWN) -> Floats:
        """The log-probability of each of `places`, by the whole text and by its best clause.

        A known `intent` replaces the text's own.
        """
        snapshot = self._snapshot
        vectors = snapshot.centred(self._vectors(places))
        shares = {}
        for part, by_words in self._keyword_scores.items():
            meaning = by_words[places] / 2  # a guess, for tools that have no vector yet
            if snapshot.space:
                meaning = np.where(
                    snapshot.embedded[places], dots(vectors, snapshot.space.probe(part)), meaning
                )
            fit = FIT[intent or self._intents.get(part, Intent.UNKNOWN), snapshot.intents[places]]
            shares[part] = log_shares(MEANING * meaning + WORDS * by_words[places] + fit)
        by_clause = np.max([shares[part] for part in self._clauses], axis=0)
        mixed = (1 - CLAUSE_SHARE) * shares[self.text] + CLAUSE_SHARE * by_clause
        return log_shares(mixed + snapshot.priors(places))

    def need(self, places: Places) -> float:
        """The log-odds that the text asks for a tool, given its first hits."""
        snapshot = self._snapshot
        by_words = self._keyword_scores[self.text][places]
        odds = 6 * by_words - 2.5 - 12 * self.chattiness
        if snapshot.space:
            examples = [0.75 * self._nearest_example(place) for place in places.tolist()]
            close = np.maximum(snapshot.space.closeness(self.text, self._vectors(places)), examples)
            # Fitted by logistic regression.
            by_meaning = 5 * close + 1.4 * by_words - 12 * max(self.chattiness, 0.12) - 1.5
            odds = np.where(snapshot.embedded[places], by_meaning, odds)
        return float(odds.max()) - 0.25 * math.log(len(snapshot.tools))  # more tools, more chance matches

    @property
    def is_foreign(self) -> bool:
        """Rare words among English ones are names or terms, unless some letters are not English."""
        space, words = self._snapshot.space, phrasing.plain_words(self.text)
        unknown = [word for word in words if space and not space.knows(word)]
        english = sum(word.lower() in STOP_WORDS for word in words)
        is_more_than_a_name = len(unknown) > max(2 * english, 1) or not all(map(str.isascii, words))
        return is_more_than_a_name and len(unknown) >= FOREIGN_SHARE * len(words) > 0

    def reasons(self, places: Places) -> list[str]:
        space = self._snapshot.space
        closeness = space.closeness(self.text, self._vectors(places)) if space else np.zeros(len(places))
        reasons = []
        for place, close in zip(places.tolist(), closeness.tolist(), strict=True):
            shared = [word for word, strengths in self._words.items() if strengths[place]]
            if close > 0.5 and self._nearest_example(place) > max(close, 1.5):
                reasons.append("example")
            elif len(shared) > 1 or (shared and (close < 1 or not self._snapshot.embedded[place])):
                reasons.append(f"words: {', '.join(shared[:3])}")
            else:
                reasons.append("meaning")
        return reasons

    def _nearest_example(self, place: int) -> float:
        space = self._snapshot.space
        if not (space and self._snapshot.embedded[place] and (examples := self._learned.examples(place))):
            return 0
        return float(space.closeness(self.text, space.examples(tuple(examples))).max())

    def _chattiness(self) -> float:
        if self._snapshot.space:
            return self._snapshot.space.chattiness(self.text)
        return float(any(self._words.keys() <= words for words in _CHAT_WORDS))

    def _strengths(self, word: str) -> Floats:
        strengths = self._snapshot.lexicon.strengths(word, self._learned.ignored)
        if taught := self._learned.holders(word):
            strengths[taught] = strengths[taught].clip(EXAMPLE_SHARE / math.sqrt(len(taught)))
        return strengths

    def _by_words(self, part: str) -> Floats:
        words = phrasing.search_words(part)
        total = np.zeros(len(self._snapshot.tools), np.float32)
        for word in words:
            total += self._words.get(word, 0)
        return total / np.float32(math.sqrt(max(len(words), 1)))

    def _vectors(self, places: Places) -> Floats:
        vectors = self._snapshot.vectors[places]
        for row, place in enumerate(places.tolist() if self._learned.vectors else ()):
            if place in self._learned.vectors:
                vectors[row] = self._learned.vectors[place]
        return vectors
