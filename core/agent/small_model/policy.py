"""The assisted policy: retrieval and a few English cues decide what a small model would get wrong."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.calls import REPEATED, is_invalid
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.choices import MAX_REFERENCES, without
from pegboard.core.agent.definitions import search_with_one_query
from pegboard.core.agent.offer import UNRANKED_PRIOR, Offers
from pegboard.core.agent.recall import speaks_of_other_chats
from pegboard.core.agent.sight import images_in
from pegboard.core.agent.small_model import cues
from pegboard.core.agent.small_model.chain import Chain
from pegboard.core.agent.small_model.grounding import for_filling
from pegboard.core.agent.small_model.narrowing import narrowed
from pegboard.core.agent.small_model.review import EVIDENCE_MESSAGES, review
from pegboard.core.agent.small_model.steering import SmallModelSteering
from pegboard.core.agent.steps import IN_WORDS, Offer, Request, Review, Reviewed, Setup, Step, Turn, made_call
from pegboard.core.bounded.waiting import off_loop
from pegboard.core.engine.conversation import Expectation
from pegboard.core.messages import Call, Definition, Reply, Result, System
from pegboard.core.retrieval.phrasing import clauses, tidy
from pegboard.core.retrieval.ranking import Hit, Ranking, Verdict
from pegboard.core.retrieval.words import STOP_WORDS, keywords, spell_out
from pegboard.core.runtime.own_tools import PLUGIN, READ_MORE, RECALL
from pegboard.core.runtime.toolbox import Toolbox

MAX_REPLIES = 8
MAX_PARALLEL_CALLS = 4
CALL_TOKENS = 400
CALL_PRIORS = {"sure": 3.0, "doubtful": 0.0, "none": -3.0}
MET_PRIOR = -7.0  # after a result that seems to meet the request, where the model would repeat its call
_UNWANTED_PRIOR = -3.0
_NEW_TOPIC_WORDS = 4
_AGREEING_HITS = 5
_GIVEN_CHARS = 2000


class AssistedPolicy:
    def __init__(self, chat: Chat, toolbox: Toolbox, setup: Setup, offers: Offers) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._setup = setup
        self._offers = offers
        self._chain = Chain(toolbox)
        self._is_guided = setup.mode == "guided"
        # Of the request that was planned last:
        self._resumed: Call | None = None
        self._parallel_calls = 1

    @property
    def head(self) -> System:
        return self._offers.head

    def ranked(self, ranking: Ranking) -> Ranking:
        return ranking

    async def first(self, request: Request, ranking: Ranking, *, reminded: bool) -> Offer:
        # Given the room, a small model calls every tool that it was offered.
        self._parallel_calls = MAX_PARALLEL_CALLS if cues.SEVERAL.search(request.text[:1000]) else 1
        self._resumed = resumed = self._waiting_call(request, ranking)
        waiting = {resumed.id: "waiting for your answer"} if resumed else {}
        hits = self._offers.hits(request, ranking, follows_up=ranking.verdict != "none", first=waiting)
        if step := self._own_step(request, ranking, reminded=reminded):
            return Offer(step, hits)
        forced = bool(resumed or request.tool)
        offer = await self._offer(hits[:1] if forced else hits, request.text, ranking.verdict, forced=forced)
        step, defined = offer.step, {each.id for each in offer.definitions}
        if request.tool:
            step = Step(step.expectation, "user")
        elif self._setup.within and step.expectation.prose and defined:  # it is there to act
            step = _call_step(offer.definitions, request.text, hits)
        if defined and not self._is_guided:
            hits = [hit for hit in hits if hit.tool.id in defined]
        return Offer(step, hits, offer.definitions)

    def searched(self, turn: Turn, found: Ranking) -> Ranking:
        """A small model's query can stray, so a forced one is checked against the request."""
        first, was_forced = turn.plan.ranking, not (turn.results or turn.plan.step.expectation.prose)
        if not found.shortlist:
            return first if was_forced else found
        if turn.request.search:
            return replace(found, verdict="sure")
        if not was_forced:
            return replace(found, verdict="doubtful") if found.verdict == "none" else found
        agrees = any(hit.tool.id == found.hits[0].tool.id for hit in first.hits[:_AGREEING_HITS])
        return found if found.verdict == "sure" and agrees else first

    async def among(self, turn: Turn, found: Ranking, query: str) -> Offer:
        request = f"{turn.request.text} {query}"
        return await self._offer(found.offered, request, found.verdict) if found.offered else Offer(IN_WORDS)

    async def retry(self, turn: Turn, hit: Hit) -> Offer:
        if _has_had_its_retry(turn):
            return Offer(IN_WORDS)
        return await self._offer([hit], turn.request.text, "sure")

    async def after(self, turn: Turn, result: Result, unlocked: Sequence[Hit]) -> Offer:
        request, made = turn.request.text, [each.call for each in turn.results]
        if result.content == REPEATED or (is_invalid(result) and _has_had_its_retry(turn)):
            return Offer(IN_WORDS)
        is_met = result.ok and len(made) >= len(clauses(tidy(request)))
        lean = MET_PRIOR if is_met else CALL_PRIORS["none"]
        if not unlocked:
            return Offer(IN_WORDS if self._is_guided else self._free_step((), (), lean))
        wanted = await self._chain.wanted(request, [hit.tool for hit in unlocked], made)
        hits = [replace(hit, log_prior=0 if hit.tool is wanted else _UNWANTED_PRIOR) for hit in unlocked]
        hits.sort(key=lambda hit: -hit.log_prior)
        offer = await self._offer(hits, request, "sure" if wanted else "none")
        step = offer.step
        if not wanted:
            step = replace(step, expectation=replace(step.expectation, lean=lean))
        return Offer(step, hits, offer.definitions)

    def settled(self, turn: Turn, step: Step) -> Step:
        step = IN_WORDS if turn.replies >= MAX_REPLIES else step
        expectation = step.expectation
        steering = expectation.steering if isinstance(expectation.steering, SmallModelSteering) else None
        steering = replace(
            steering or SmallModelSteering(),
            against_calling=MET_PRIOR if step.is_in_words else min(expectation.lean, 0),
            given=self._given(turn.request, expectation.tools),
        )
        return replace(step, expectation=replace(expectation, steering=steering))

    def review(self, turn: Turn, step: Step, calls: Sequence[Reviewed]) -> Review:
        most = step.expectation.max_calls
        fault = f"A reply may make {most} call{'s' * (most > 1)} here, so this one was not run."
        calls = [*calls[:most], *(replace(each, fault=fault) for each in calls[most:])]
        return review(calls, step, turn.request, self._resumed, self._chat, self._toolbox)

    async def _offer(
        self, hits: Sequence[Hit], request: str, verdict: Verdict, *, forced: bool = False
    ) -> Offer:
        if self._is_guided:
            if not hits or not (forced or verdict == "sure"):
                return Offer(IN_WORDS)
            hits, forced = hits[:1], True  # among near ties, such a model chooses no better than retrieval
        references = 1 if self._is_guided or self._setup.within else MAX_REFERENCES
        choices = self._offers.choices
        live = [await choices.narrowed(h.tool, request, firm=True, references=references) for h in hits]
        tools = [await off_loop(narrowed, tool) for tool in live]
        definitions = await self._offers.define(
            tools, request, worked=forced or verdict != "none", forced=forced
        )
        if forced:
            return Offer(_call_step(definitions, request, hits), definitions=definitions)
        return Offer(self._free_step(definitions, hits, CALL_PRIORS[verdict]), definitions=definitions)

    def _free_step(self, definitions: Sequence[Definition], hits: Sequence[Hit], lean: float) -> Step:
        tools = self._offers.within_reach(definitions)
        return Step(
            Expectation(tools, max_calls=self._parallel_calls, lean=lean, steering=_priors(tools, hits))
        )

    def _own_step(self, request: Request, ranking: Ranking, *, reminded: bool) -> Step | None:
        """The step, where the turn starts with one of the agent's own tools."""
        searching = _call_step([search_with_one_query()])
        if request.search:
            return Step(searching.expectation, "user")
        if request.tool or self._resumed or self._setup.within:
            return None
        results = [message for message in self._chat.conversation.messages if isinstance(message, Result)]
        if results and results[-1].continues_at and cues.NEXT_PAGE.match(request.text):
            return made_call(READ_MORE, start=results[-1].continues_at)
        if speaks_of_other_chats(request.text):
            return made_call(RECALL, query=request.text[:1000], earlier_chats=True)
        if request.images or images_in(self._chat.last_turn):  # a vague request is about them
            return None
        # A native model follows up on its own last call unaided.
        is_lost = self._is_guided or not self._chat.last_calls
        leaning = ranking.vague and (request.attachment or self._chat.stored) and is_lost
        has_context = reminded or ranking.vague or request.attachment
        doubtful = self._is_guided and ranking.verdict == "doubtful" and not has_context
        return searching if self._setup.search and ranking.hits and (leaning or doubtful) else None

    def _waiting_call(self, request: Request, ranking: Ranking) -> Call | None:
        """The call that waits for this answer, unless the user has dropped it or moved on."""
        last = self._chat.last_turn[-1:]
        waiting = last[0].awaiting if last and isinstance(last[0], Reply) else None
        if not waiting or request.search or request.tool or cues.DISMISSAL.match(request.text):
            return None
        moved_on = (
            ranking.verdict == "sure"
            and not ranking.vague
            and len(request.text.split()) >= _NEW_TOPIC_WORDS
            and all(hit.tool.id != waiting.id for hit in ranking.shortlist)
        )
        return None if moved_on or not self._toolbox.get(waiting.id) else waiting

    def _given(self, request: Request, tools: Sequence[Definition]) -> tuple[str, ...]:
        """Words that may be values: the request's and an unlocking result's, but not a tool's name."""
        if all(tool.plugin == PLUGIN for tool in tools):
            return ()
        texts = [without(self._setup.fixed, request.text[:_GIVEN_CHARS])]
        recent = self._chat.history[-EVIDENCE_MESSAGES:]
        for last in [message for message in recent if isinstance(message, Result)][-1:]:
            if any(tool.id in last.unlocked for tool in tools):
                texts.append((last.summary or last.content)[:_GIVEN_CHARS])
        named = {word for tool in tools for word in keywords(spell_out(tool.name))}
        words = re.findall(r"\w+", " ".join(texts).lower())
        return tuple(word for word in words if word not in STOP_WORDS and word not in named)


def _has_had_its_retry(turn: Turn) -> bool:
    return sum(map(is_invalid, turn.results)) > 1


def _call_step(definitions: Sequence[Definition], request: str = "", hits: Sequence[Hit] = ()) -> Step:
    """The model must call one of these."""
    tools = tuple(each if each.plugin == PLUGIN else for_filling(each, request) for each in definitions)
    expectation = Expectation(tools, prose=False, max_tokens=CALL_TOKENS, steering=_priors(tools, hits))
    return Step(expectation, "retrieval" if len(definitions) == 1 else "model")


def _priors(tools: Sequence[Definition], hits: Sequence[Hit]) -> SmallModelSteering:
    """Retrieval's opinion of each name."""
    priors = {hit.tool.id: max(hit.log_prior, UNRANKED_PRIOR) for hit in hits}
    by_alias = {each.alias: priors.get(each.id, UNRANKED_PRIOR) for each in tools}
    return SmallModelSteering(name_priors=by_alias if any(priors.values()) else {})
