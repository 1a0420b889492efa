"""The decisions of a turn that are not the model's. The plain policy makes as few as it can."""

import re
from collections.abc import Callable, Container, Sequence
from typing import Protocol

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.definitions import definition_of, search_in_english
from pegboard.core.agent.next_step import for_next_step
from pegboard.core.agent.offer import Offers
from pegboard.core.agent.steps import Offer, Request, Review, Reviewed, Setup, Step, Turn
from pegboard.core.agent.unlocks import asks_for_more, needed_first, with_awaited, without_premature
from pegboard.core.engine.conversation import Expectation
from pegboard.core.memory.facts import is_memory_tool
from pegboard.core.messages import Cue, Result, System
from pegboard.core.retrieval.phrasing import clauses
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.runtime.own_tools import SEARCH
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Skill

MAX_CALLS = 32  # in one reply
FAINT_TOOLS = 3
TOOLS_FOR_SEVERAL_PARTS = 3
RIVAL_NATS = 0.7  # behind an often-used tool, past which another is not offered
LONG_SHOT_NATS = 1.2  # behind any first tool, past which another is the right one about once in twenty
RUNNER_UP_NATS = 4.6  # a hundredth as likely as the first
MILD_LEAN, FIRM_LEAN, CLEAR_LEAN = 1.5, 2, 2.5  # times the model's own
IN_ENGLISH = "(Search in English. Write to the user in the user's own language.)"
_NONE_NEEDED = "No function is needed. Reply to the user's last message yourself, in its language."
_ASKS_FOR_A_SEARCH = re.compile(r"search_tools|\b(?:search|look|find)(?: \w+){0,2} tools?\b", re.IGNORECASE)


class Policy(Protocol):
    @property
    def head(self) -> System:
        """What the model is told first."""

    def ranked(self, ranking: Ranking) -> Ranking:
        """Retrieval's opinion of a request, as the turn is to take it."""

    async def first(self, request: Request, ranking: Ranking, *, reminded: bool) -> Offer:
        """The first step. If `reminded`, the request comes with notes from turns that left the context."""

    def searched(self, turn: Turn, found: Ranking) -> Ranking:
        """What the model's search is to bring."""

    async def among(self, turn: Turn, found: Ranking, query: str) -> Offer:
        """The step after a search."""

    async def retry(self, turn: Turn, hit: Hit) -> Offer:
        """The step after a call that did not pass its schema."""

    async def after(self, turn: Turn, result: Result, unlocked: Sequence[Hit]) -> Offer:
        """The step after any other result."""

    def settled(self, turn: Turn, step: Step) -> Step:
        """The step as the model is to take it."""

    def review(self, turn: Turn, step: Step, calls: Sequence[Reviewed]) -> Review:
        """What becomes of the calls that the model wrote."""


MakePolicy = Callable[[Chat, Toolbox, Setup, Offers], Policy]


def with_runners_up(request: str, ranking: Ranking, most: int) -> Ranking:
    """A request of several parts often needs a tool that trails, and a model seldom takes one by name.

    For a request of one part, such a tool misleads the model more often than it is wanted.
    """
    if not (offered := ranking.offered) or len(clauses(request)) == 1:
        return ranking
    wanted = min(most, TOOLS_FOR_SEVERAL_PARTS) - len(offered)
    close = (hit for hit in ranking.named if hit.log_prior >= offered[0].log_prior - RUNNER_UP_NATS)
    safe = [hit for hit in close if not (is_memory_tool(hit.tool) or isinstance(hit.tool.action, Skill))]
    return replace(ranking, shortlist=[*offered, *safe[: max(wanted, 0)]])


class PlainPolicy:
    """The model decides. Retrieval's confidence only sets the cue, and the lean on whether a call begins."""

    def __init__(self, chat: Chat, toolbox: Toolbox, setup: Setup, offers: Offers) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._setup = setup
        self._offers = offers

    @property
    def head(self) -> System:
        return self._offers.head

    def ranked(self, ranking: Ranking) -> Ranking:
        """Such a model can decline a tool, so it is shown a few even on a faint chance."""
        if not ranking.faint:
            return ranking
        return replace(ranking, verdict="doubtful", shortlist=ranking.shortlist[:FAINT_TOOLS])

    async def first(self, request: Request, ranking: Ranking, *, reminded: bool) -> Offer:
        if request.search:
            return Offer(Step(Expectation((definition_of(SEARCH),), prose=False), "user"))
        ranking = ranking if request.tool else with_runners_up(request.text, ranking, self._toolbox.max_tools)
        hits = self._offers.hits(
            request, ranking, follows_up=ranking.verdict != "none" or ranking.vague, first={}
        )
        if request.tool:
            picked = await self._offer(hits[:1], request.text, worked=True, forced=True)
            return Offer(Step(picked.step.expectation, "user"), hits, picked.definitions)
        if self._setup.search and _ASKS_FOR_A_SEARCH.search(request.text[:1000]):
            return await self._offer_search(request.text)  # retrieval would offer to search files or notes
        if self._setup.search and ranking.foreign:
            return await self._offer_translation(request.text, hits if ranking.verdict == "sure" else [])
        # A follow-up is only as clear as what it follows: a call, or mere talk.
        follows_talk = ranking.vague and self._has_just_talked
        is_clear, is_sure = ranking.clear and not follows_talk, ranking.verdict == "sure" and not follows_talk
        further = ranking.named
        if is_clear and hits and any(each.id == hits[0].tool.id for each in self._chat.head.standing):
            doubted = self._trailing(request.text, ranking, hits, RIVAL_NATS)  # a habit outweighs its rank
            further = [hit for hit in hits if hit.tool.id in doubted]
            hits = [hit for hit in hits if hit.tool.id not in doubted]
        if (ordered := needed_first(request.text, ranking, hits, self._chat)) is not hits:
            hits, is_clear = ordered, True
        hits = without_premature(hits, self._chat)
        lean = self._lean(CLEAR_LEAN if is_clear else MILD_LEAN) if ranking.offered else 0
        unlikely = self._trailing(request.text, ranking, hits, LONG_SHOT_NATS)
        offer = await self._offer(hits, request.text, lean=lean, worked=is_clear, unlikely=unlikely)
        firm: Cue = "again" if self._chat.last_calls else "likely"
        further = without_premature([*hits, *further], self._chat)
        if offer.hits:
            offer = replace(offer, cue=firm if is_clear or is_sure else "possible", further=further)
        return offer

    def searched(self, turn: Turn, found: Ranking) -> Ranking:
        if turn.plan.ranking.foreign:  # the query is the first that retrieval has understood of the request
            return found
        return replace(found, verdict="sure")  # it is settled that a tool is wanted

    async def among(self, turn: Turn, found: Ranking, query: str) -> Offer:
        is_sure = found.verdict == "sure"
        lean = self._lean(FIRM_LEAN if is_sure else 1) * bool(found.offered)
        offer = await self._offer(found.offered, f"{turn.request.text} {query}", lean=lean, worked=True)
        note = _NONE_NEEDED if turn.plan.ranking.foreign else ""
        return replace(offer, cue="likely" if is_sure else "possible", note=note)

    async def retry(self, turn: Turn, hit: Hit) -> Offer:
        return await self._offer([hit], turn.request.text)

    async def after(self, turn: Turn, result: Result, unlocked: Sequence[Hit]) -> Offer:
        request = turn.request.text
        unlocked = with_awaited(request, turn.plan.ranking, result, unlocked)
        if asks_for_more(request, turn.plan.ranking, [hit.tool for hit in unlocked], turn.results):
            return replace(await self._offer(unlocked, request, lean=self._lean(FIRM_LEAN)), cue="likely")
        part, hits = ("", []) if self._setup.within else await for_next_step(turn, self._toolbox)
        brought = {hit.tool.id for hit in unlocked}
        if hits and hits[0].tool.id not in {*self._chat.definitions, *brought}:
            hits = [*(hit for hit in hits if hit.tool.id not in brought), *unlocked]
            offer = await self._offer(hits, request, lean=self._lean(MILD_LEAN))
            offer = replace(offer, cue="possible", found_for=part)
        else:
            offer = await self._offer(unlocked, request)
        # Reading takes seconds on this machine, and a local model takes "save the rows" for an order. So a
        # follow-up that only a result unlocks is read with the request that is about it.
        if self._chat.conversation.reading_speed:
            waiting = {hit.tool.id for hit in unlocked if hit.tool.hidden}
            offer = replace(offer, definitions=[each for each in offer.definitions if each.id not in waiting])
        return replace(offer, cue="possible") if unlocked else offer

    def settled(self, turn: Turn, step: Step) -> Step:
        return step

    def review(self, turn: Turn, step: Step, calls: Sequence[Reviewed]) -> Review:
        return Review(list(calls))

    def _trailing(self, request: str, ranking: Ranking, hits: Sequence[Hit], nats: float) -> set[str]:
        """The ids of the first hit's distant rivals. In a request of several parts they may be no rivals."""
        if not hits or len(clauses(request)) > 1:
            return set()
        rivals = (hit for hit in ranking.offered if hit.log_prior < hits[0].log_prior - nats)
        return {hit.tool.id for hit in rivals if not hit.tool.needs} - self._offers.pinned

    @property
    def _has_just_talked(self) -> bool:
        turn = self._chat.last_turn
        return bool(turn) and not any(isinstance(message, Result) for message in turn)

    async def _offer_search(self, request: str) -> Offer:
        offer = await self._offer([], request, lean=self._lean(FIRM_LEAN))
        search = [each for each in self.head.definitions if each.id == SEARCH.id]
        return replace(offer, definitions=[*offer.definitions, *search], cue="likely")

    async def _offer_translation(self, request: str, hits: list[Hit]) -> Offer:
        """Beside tools that matched by chance, the model would not search."""
        offer = await self._offer(without_premature(hits, self._chat), request, lean=self._lean(FIRM_LEAN))
        return replace(
            offer, definitions=[*offer.definitions, search_in_english()], cue="likely", note=IN_ENGLISH
        )

    def _lean(self, times: float) -> float:
        """It is firm after mere talk, which a model tends to go on with."""
        return self._setup.lean * max(times, FIRM_LEAN * self._has_just_talked)

    async def _offer(
        self,
        hits: Sequence[Hit],
        request: str,
        *,
        lean: float = 0,
        worked: bool = False,
        forced: bool = False,
        unlikely: Container[str] = (),
    ) -> Offer:
        offers = self._offers
        tools = [await offers.choices.narrowed(hit.tool, request, firm=False) for hit in hits]
        definitions = await offers.define(tools, request, worked=worked, forced=forced, unlikely=unlikely)
        reach = definitions if forced else offers.within_reach(definitions)
        defined = {each.id for each in definitions}
        widened = tuple(offers.choices.widened(each, is_stale=each.id not in defined) for each in reach)
        likeliest = tuple(each.alias for each in definitions)
        expectation = Expectation(widened, not forced, MAX_CALLS, lean=lean, likeliest=likeliest)
        return Offer(Step(expectation), [hit for hit in hits if hit.tool.id in defined], definitions)
