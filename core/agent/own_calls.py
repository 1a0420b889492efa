"""Running the agent's own tools. Each gives a result and, where it decides that, the next step."""

from datetime import date

from msgspec.structs import replace

from pegboard.core.agent.definitions import opener_of
from pegboard.core.agent.fitting import page
from pegboard.core.agent.planner import ANSWER, Plan, Planner, Request, Step, shown
from pegboard.core.catalogue.tree import branches, is_under
from pegboard.core.dates import period_in
from pegboard.core.events import Emit, ToolsAdded
from pegboard.core.messages import Call, Result
from pegboard.core.retrieval.ranking import Ranking
from pegboard.core.runtime.own_tools import OPEN, OWN_TOOLS, READ_MORE, SEARCH

_AGREEING_HITS = 5


class OwnCalls:
    def __init__(self, planner: Planner, request: Request, plan: Plan, emit: Emit) -> None:
        self._planner = planner
        self._request = request
        self._plan = plan
        self._emit = emit

    async def run(self, call: Call, *, first: bool) -> tuple[Result, Step | None]:
        if call.id == SEARCH.id:
            return await self._search(call, made_to=first and not self._plan.step.expectation.prose)
        if call.id == OPEN.id:
            return await self._open(call)
        if call.id == READ_MORE.id:
            return await self._read_more(call), None
        everywhere = call.arguments.get("earlier_chats", False)
        found = await self._planner.memory.recall(call.arguments["query"], other_chats=everywhere)
        return Result(call, True, found), None

    async def _search(self, call: Call, *, made_to: bool) -> tuple[Result, Step]:
        query = call.arguments["query"]
        ranking = self._checked(await self._planner.toolbox.rank(query), made_to)
        self._emit(ToolsAdded(shown(ranking.offered), "search", query))
        return await self._found(call, ranking, query)

    def _checked(self, found: Ranking, made_to: bool) -> Ranking:
        """A small model's query can stray, so a forced one is checked against the request."""
        first = self._plan.ranking
        if not found.shortlist:
            return first if made_to else found
        if self._request.search:
            return replace(found, verdict="sure")
        if not made_to:
            return replace(found, verdict="doubtful") if found.verdict == "none" else found
        agrees = any(hit.tool.id == found.hits[0].tool.id for hit in first.hits[:_AGREEING_HITS])
        return found if found.verdict == "sure" and agrees else first

    async def _open(self, call: Call) -> tuple[Result, Step]:
        planner, purpose = self._planner, call.arguments["purpose"]
        kinds = list(dict.fromkeys(call.arguments["kinds"]))
        period = period_in(call.arguments.get("period", ""), date.today())
        planner.choices.period = period or planner.choices.period
        tools = [tool for tool in planner.toolbox.tools.values() if planner.toolbox.get(tool.id)]
        under = [[tool for tool in tools if is_under(tool, kind)] for kind in kinds]
        ranking = await planner.toolbox.rank_each(f"{purpose}. {self._request.text}", under)
        self._emit(ToolsAdded(shown(ranking.offered), "tree", purpose, kinds))
        result, step = await self._found(call, ranking, purpose)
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

    async def _found(self, call: Call, ranking: Ranking, query: str) -> tuple[Result, Step]:
        if not ranking.offered:
            return Result(call, True, "No tool fits. Answer without one."), ANSWER
        planner, request = self._planner, f"{self._request.text} {query}"
        definitions, step = await planner.offer(ranking.offered, request, ranking.verdict, forced=False)
        names = ", ".join(each.alias for each in definitions if each.id not in OWN_TOOLS)
        content = f"Found: {names}." if names else "No tool fits well. Answer without one."
        return Result(call, True, content, definitions=planner.definer.unread(definitions)), step

    async def _read_more(self, call: Call) -> Result:
        chat, start = self._planner.chat, int(call.arguments["start"])
        results = (m for m in reversed(chat.history) if isinstance(m, Result) and m.call.id != READ_MORE.id)
        texts = (result.summary or result.content for result in results)
        if (text := next((text for text in texts if len(text) > start), None)) is None:
            return Result(call, False, "There is nothing more to read.")
        content, continues_at = await page(text, start, chat.conversation)
        return Result(call, True, content, continues_at)
