"""From a request and the turns before it to a ranking."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from pegboard.core.retrieval import phrasing
from pegboard.core.retrieval.embedder import Floats
from pegboard.core.retrieval.intent import Intent
from pegboard.core.retrieval.learned import Learned
from pegboard.core.retrieval.lexicon import Places
from pegboard.core.retrieval.ranking import Hit, Ranking, Said, Skip, Verdict
from pegboard.core.retrieval.relevance import Relevance, best, log_shares
from pegboard.core.retrieval.snapshot import Snapshot
from pegboard.core.retrieval.words import keywords

NOTHING = Ranking([], [], "none", False)
FAINT, DOUBTFUL, SURE, CLEAR = -3.0, -0.8, 0.0, 2.0  # log-odds that a tool is wanted
SMALL_TALK, NO_SMALL_TALK = 0.55, 0.25
SHORTLIST_NATS = 2.3
NATS_A_SCORE = 6  # by which a hit trails when its score is e times lower
LESSON_NATS = 8.0
LEAD_NATS = 5.0  # by which a named or picked tool comes first
UNASKED_NATS = 12.0
NEEDED_NATS = 0.01
LEANING = 0.85  # the weight of the turn that is leaned on; each turn that leans has the rest
REPLY_WEIGHT = 0.15
FADING = 0.9
MAX_TURNS = 6
JUDGED_HITS = 3
TOOLS_BESIDE_A_SKILL = 3


class _Turn(Struct, frozen=True):
    relevance: Relevance
    scores: Floats  # of its own candidates
    need: float


class Ranker:
    def __init__(self, snapshot: Snapshot, learned: Learned, max_tools: int) -> None:
        self._snapshot = snapshot
        self._learned = learned
        self._max_tools = max_tools
        # A cached method would make a cycle, and keep every replaced snapshot until the collector runs.
        self._turn = functools.lru_cache(3 * MAX_TURNS)(functools.partial(_read, snapshot, learned))

    def rank(self, query: str, history: Sequence[Said], limit: int, skip: Skip | None = None) -> Ranking:
        if not (text := phrasing.tidy(query)):
            return NOTHING
        request = self._turn(text, True)
        named = self._snapshot.named(text)
        opinions = self._learned.opinions(text)
        earlier = [] if named else self._leaned_on(request, query, history)
        if not phrasing.points_back(text) and all(turn.need < DOUBTFUL for turn, _ in earlier):
            earlier = []  # an answer in a chat that has not been about a tool
        turns = earlier or [(request, 1.0)]
        places, scores = _blend(turns, [*named, *opinions])
        if skip:
            kept = np.array([not skip(self._snapshot.tools[place]) for place in places.tolist()], bool)
            places, scores = places[kept], scores[kept]
        if not len(places):
            return NOTHING
        scores = self._with_needed_first(places, scores - self._unasked(places, turns))
        scores = log_shares(_steered(places, scores, named, opinions))
        order = best(scores, max(limit, self._max_tools))
        beside = self._tools_beside(order[0], places, scores, turns)
        order = np.concatenate([order, beside[~np.isin(beside, order)]])
        ranked, priors = places[order], scores[order].tolist()
        need = max(turn.relevance.need(ranked[:JUDGED_HITS]) for turn, _ in turns)
        if ranked[0] in named or opinions.get(ranked[0], 0) > 0.5:
            need = max(need, 2 * CLEAR)
        strength = 1 / (1 + math.exp(-need / 3))
        reasons = ["earlier turns"] * len(ranked) if earlier else request.relevance.reasons(ranked)
        hits = [
            Hit(
                self._snapshot.tools[place],
                strength * math.exp((prior - priors[0]) / NATS_A_SCORE),
                "name" if place in named else "learned" if opinions.get(place, 0) > 0 else reason,
                prior,
            )
            for place, prior, reason in zip(ranked.tolist(), priors, reasons, strict=True)
        ]
        shortlist = [hit for hit in hits[: self._max_tools] if hit.log_prior >= priors[0] - SHORTLIST_NATS]
        if joining := [hits[at] for at in np.flatnonzero(np.isin(order, beside))]:
            rest = (hit for hit in shortlist[1:] if hit not in joining)
            shortlist = [hits[0], *joining, *rest][: self._max_tools]
        verdict: Verdict = "sure" if need >= SURE else "doubtful" if need >= DOUBTFUL or earlier else "none"
        faint = verdict == "none" and need >= FAINT and request.relevance.chattiness < NO_SMALL_TALK
        foreign = need < CLEAR and not earlier and request.relevance.is_foreign
        return Ranking(
            hits[:limit], shortlist, verdict, bool(earlier), faint=faint, clear=need >= CLEAR, foreign=foreign
        )

    def _unasked(self, places: Places, turns: Sequence[tuple[_Turn, float]]) -> Floats:
        """What each tool loses if it is `only_for` words that these turns lack."""
        said = {word for turn, _ in turns for word in phrasing.subjects(turn.relevance.text)}
        wanted = (self._snapshot.tools[place].only_for for place in places.tolist())
        lacks = [bool(words) and said.isdisjoint(keywords(" ".join(words))) for words in wanted]
        return np.array(lacks, np.float32) * UNASKED_NATS

    def _with_needed_first(self, places: Places, scores: Floats) -> Floats:
        """The scores, with what a leading tool `needs` just ahead of it."""
        tools, scores = self._snapshot.tools, scores.copy()
        for at in best(scores, self._max_tools).tolist():
            if (tool := tools[places[at]]).needs:
                ids = {tools[place].id: other for other, place in enumerate(places.tolist())}
                if (needed := ids.get(f"{tool.plugin}.{tool.needs}", ids.get(tool.needs))) is not None:
                    scores[needed] = max(scores[needed], scores[at] + NEEDED_NATS)
        return scores

    def _tools_beside(
        self, first: int, places: Places, scores: Floats, turns: Sequence[tuple[_Turn, float]]
    ) -> Places:
        """A skill only says how, so one that comes `first` must not crowd out the tools that are wanted."""
        is_skill = self._snapshot.is_skill[places]
        if not is_skill[first] or is_skill.all():
            return places[:0]
        tools = np.flatnonzero(~is_skill)
        tools = tools[best(scores[tools], TOOLS_BESIDE_A_SKILL)]
        tools = tools[scores[tools] >= scores[tools[0]] - SHORTLIST_NATS]
        need = max(turn.relevance.need(places[tools]) for turn, _ in turns)
        return np.asarray(tools if need >= DOUBTFUL else [], np.intp)

    def _leaned_on(self, turn: _Turn, text: str, history: Sequence[Said]) -> list[tuple[_Turn, float]]:
        """The turns back to the one that says what is wanted, and their weights. None for a clear request."""
        earlier = [said for said in history if said.text.strip()]
        turns: list[tuple[_Turn, float]] = []
        weight = 1.0
        for _ in range(MAX_TURNS):
            reply = earlier[-1].text if earlier and earlier[-1].role == "assistant" else ""
            if not earlier or not _leans(turn, text[: phrasing.MAX_REQUEST].strip(), reply):
                break
            turns.append((turn, weight * (1 - LEANING)))
            if reply:
                turns.append((self._turn(phrasing.tidy(reply), False), weight * REPLY_WEIGHT))
            while earlier and earlier[-1].role == "assistant":
                earlier.pop()
            if not earlier:
                return turns
            text = earlier.pop().text
            turn = self._turn(phrasing.tidy(text), False)
            weight *= FADING
        return [*turns, (turn, weight * LEANING)] if turns else []


def _read(snapshot: Snapshot, learned: Learned, text: str, split: bool) -> _Turn:
    relevance = Relevance(text, snapshot, learned, split=split)
    if not len(places := relevance.candidates):
        return _Turn(relevance, np.zeros(0, np.float32), -math.inf)
    scores = relevance.scores(places)
    return _Turn(relevance, scores, relevance.need(places[best(scores, JUDGED_HITS)]))


def _blend(turns: Sequence[tuple[_Turn, float]], extra: Sequence[int]) -> tuple[Places, Floats]:
    """Every turn's candidates and `extra`, with their weighted scores."""
    if len(turns) == 1 and not extra:
        return turns[0][0].relevance.candidates, turns[0][0].scores
    candidates = [np.array(extra, np.intp), *(turn.relevance.candidates for turn, _ in turns)]
    places = np.unique(np.concatenate(candidates))
    intent = turns[0][0].relevance.intent if len(turns) > 1 else Intent.UNKNOWN  # "show X", then "delete it"
    scores = [weight * turn.relevance.scores(places, intent) for turn, weight in turns if len(places)]
    return places, np.sum(scores, axis=0) / sum(weight for _, weight in turns)


def _steered(places: Places, scores: Floats, named: Sequence[int], opinions: dict[int, float]) -> Floats:
    """The scores, with what the user has said about tools."""
    scores = scores.copy()
    for place, opinion in opinions.items():
        scores[places == place] += LESSON_NATS * opinion
    scores[np.isin(places, [place for place, opinion in opinions.items() if opinion <= -1])] -= LESSON_NATS
    picked = [place for place, opinion in opinions.items() if opinion > 1]
    for leaders in ([place for place in named if opinions.get(place, 0) >= -1], picked):
        if (leading := np.isin(places, leaders)).any():
            rival = scores[~leading].max(initial=-np.inf)
            scores[leading] += max(0, rival + LEAD_NATS - scores[leading].min())
    return scores


def _leans(turn: _Turn, text: str, reply: str) -> bool:
    question = phrasing.question_in(reply)
    if question and phrasing.agrees(text) and not phrasing.asks(text):
        return True
    if turn.relevance.chattiness > SMALL_TALK and turn.need < SURE:
        return False
    if phrasing.wants_value(question) and (phrasing.states(text) or not phrasing.asks(text)):
        return True
    if turn.need >= CLEAR:
        return False
    if phrasing.continues(turn.relevance.text) or phrasing.points_back(text):
        return True
    if question and (not phrasing.asks(text) or set(keywords(text)) & set(keywords(question))):
        return True
    return len(text.split()) <= 2 and turn.need < DOUBTFUL and turn.relevance.chattiness < SMALL_TALK / 2
