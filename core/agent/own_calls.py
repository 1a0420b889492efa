"""Running the agent's own tools. Each gives a result and, where it decides that, the next step."""

from collections.abc import Sequence
from datetime import date
from itertools import chain, zip_longest

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.definitions import opener_of
from pegboard.core.agent.long_texts import LongTexts
from pegboard.core.agent.offer import Offers, shown
from pegboard.core.agent.policy import Policy
from pegboard.core.agent.recall import Recall
from pegboard.core.agent.steps import Step, Turn
from pegboard.core.catalogue.tree import branches, is_under
from pegboard.core.dates import period_in
from pegboard.core.events import Emit, ToolsAdded
from pegboard.core.messages import Call, Result
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.runtime.own_tools import LOAD, OPEN, OWN_TOOLS, READ_MORE, SEARCH, SEARCH_TEXT, SUMMARISE
from pegboard.core.runtime.runner import INVALID
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.schemas.validation import argument_fault
from pegboard.core.tools import Tool

FOUND_A_QUERY = 2  # tools, where a search has several queries


class OwnCalls:
    def __init__(
        self,
        chat: Chat,
        toolbox: Toolbox,
        offers: Offers,
        policy: Policy,
        recall: Recall,
        texts: LongTexts,
        emit: Emit,
    ) -> None:
        self.texts = texts
        self._chat = chat
        self._toolbox = toolbox
        self._offers = offers
        self._policy = policy
        self._recall = recall
        self._emit = emit

    async def run(self, turn: Turn, tool: Tool, call: Call) -> tuple[Result, Step | None]:
        if fault := argument_fault(tool.parameters, call.arguments):  # the runner never sees these calls
            return Result(call, False, INVALID + fault), None
        if tool is SEARCH:
            return await self._search(turn, call)
        if tool is LOAD:
            return await self._load(turn, call)
        if tool is OPEN:
            return await self._open(turn, call)
        if tool is READ_MORE:
            return await self._read_more(call), None
        if tool is SEARCH_TEXT:
            return Result(call, True, await self.texts.search(call.arguments["query"], self._emit)), None
        if tool is SUMMARISE:
            return Result(call, True, await self.texts.summarise(turn.request.text, self._emit)), None
        everywhere = call.arguments.get("earlier_chats", False)
        return Result(
            call, True, await self._recall.look_up(call.arguments["query"], other_chats=everywhere)
        ), None

    async def _search(self, turn: Turn, call: Call) -> tuple[Result, Step]:
        queries = dict.fromkeys([call.arguments["query"], *call.arguments.get("more_queries", ())])
        ranking = _merged([self._policy.searched(turn, await self._toolbox.rank(each)) for each in queries])
        query = "; ".join(queries)
        self._emit(ToolsAdded(shown(ranking.offered), "search", query))
        return await self._found(turn, call, ranking, query)

    async def _load(self, turn: Turn, call: Call) -> tuple[Result, Step | None]:
        tools = (self._toolbox.get(name.id) for name in self._chat.names if name.alias == call.alias)
        if not (tool := next(tools, None)):
            return Result(call, False, f"{call.alias} is no longer available."), None
        scores = (hit.score for hit in turn.plan.ranking.hits if hit.tool.id == tool.id)
        hits = [Hit(tool, next(scores, 0), "named by the model", 0)]
        self._emit(ToolsAdded(shown(hits), "name"))
        result, step = await self._found(turn, call, Ranking(hits, hits, "sure", vague=False), "")
        return replace(result, content=f"{call.alias} has not run yet, because it needs its arguments."), step

    async def _open(self, turn: Turn, call: Call) -> tuple[Result, Step]:
        toolbox, choices, purpose = self._toolbox, self._offers.choices, call.arguments["purpose"]
        kinds = list(dict.fromkeys(call.arguments["kinds"]))
        choices.period = period_in(call.arguments.get("period", ""), date.today()) or choices.period
        tools = [tool for tool in toolbox.tools.values() if toolbox.get(tool.id)]
        under = [[tool for tool in tools if is_under(tool, kind)] for kind in kinds]
        ranking = await toolbox.rank_each(f"{purpose}. {turn.request.text}", under)
        self._emit(ToolsAdded(shown(ranking.offered), "tree", purpose, kinds))
        result, step = await self._found(turn, call, ranking, purpose)
        deeper = [branch for kind in kinds for branch in branches(tools, kind)]
        if not deeper or sum(map(len, under)) == len(ranking.offered):
            return result, step
        opener = opener_of([*branches(tools), *deeper])
        others = tuple(each for each in step.expectation.tools if each.id != OPEN.id)
        content = f"{result.content} Branches below: {', '.join(deeper)}."
        return (
            replace(result, content=content, definitions=(*result.definitions, opener)),
            replace(step, expectation=replace(step.expectation, tools=(*others, opener))),
        )

    async def _found(self, turn: Turn, call: Call, ranking: Ranking, query: str) -> tuple[Result, Step]:
        offer = await self._policy.among(turn, ranking, query)
        if not (names := ", ".join(each.alias for each in offer.definitions if each.id not in OWN_TOOLS)):
            content = f"No tool fits{' well' * bool(ranking.offered)}. Answer without one."
            return Result(call, True, offer.note or content), offer.step
        unread = self._offers.definer.unread(offer.definitions)
        found = Result(call, True, f"Found: {names}.", definitions=unread, request=turn.request.in_short)
        return replace(found, cue=offer.cue or "likely"), offer.step

    async def _read_more(self, call: Call) -> Result:
        content, continues_at = await self.texts.read_on(int(call.arguments["start"]))
        return Result(call, bool(content), content or "There is nothing more to read.", continues_at)


def _merged(rankings: Sequence[Ranking]) -> Ranking:
    """Each query's best comes before any other's second, since the budget cuts from the end."""
    if len(rankings) == 1:
        return rankings[0]
    ranks = zip_longest(*(each.offered[:FOUND_A_QUERY] for each in rankings))
    hits = list({hit.tool.id: hit for hit in chain(*ranks) if hit}.values())
    is_sure = any(each.verdict == "sure" for each in rankings)
    return Ranking(hits, hits, "sure" if is_sure else "doubtful", vague=False)
