"""Carrying out one turn's calls: each gets a result, and says what the model may do next."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from pegboard.core.agent.definitions import definition_of
from pegboard.core.agent.own_calls import OwnCalls
from pegboard.core.agent.planner import ANSWER, CALL_PRIORS, MET_PRIOR, Plan, Planner, Request, Step, shown
from pegboard.core.events import Emit, Notice, ToolCall, ToolResult, ToolsAdded
from pegboard.core.executors.executor import parsed
from pegboard.core.messages import Call, Result
from pegboard.core.retrieval.phrasing import clauses, tidy
from pegboard.core.retrieval.ranking import Hit
from pegboard.core.runtime.own_tools import PLUGIN, READ_MORE
from pegboard.core.runtime.runner import Supplies
from pegboard.core.schemas.validation import argument_fault
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Outcome, Tool

Delegate = Callable[[Tool, Arguments], Awaitable[Outcome]]
_UNWANTED_PRIOR = -3.0


class Actions:
    def __init__(
        self, planner: Planner, request: Request, plan: Plan, emit: Emit, delegate: Delegate
    ) -> None:
        self._planner = planner
        self._chat = planner.chat
        self._request = request
        self._emit = emit
        self._delegate = delegate
        self._own = OwnCalls(planner, request, plan, emit)
        self._made: list[Call] = []
        self._rejected = False  # the model has had its one second try at valid arguments

    async def run(self, call: Call, step: Step) -> Step:
        self._emit(ToolCall(call.plugin, call.name, call.arguments, step.chosen_by))
        started = time.perf_counter()

        def report(result: Result) -> None:
            seconds = time.perf_counter() - started
            event = ToolResult(call.plugin, call.name, result.ok, result.content, seconds)
            self._emit(replace(event, id=result.id, summary=result.summary, display=result.display))

        try:
            result, following = await self._outcome(call)
        except asyncio.CancelledError:
            report(Result(call, False, "Cancelled."))
            raise
        self._made.append(call)
        report(result)
        held = await self._chat.append(result)
        assert isinstance(held, Result)
        if held.continues_at:
            await self._offer_paging(held)
        return following or await self._after(result)

    async def _outcome(self, call: Call) -> tuple[Result, Step | None]:
        tool = self._planner.toolbox.get(call.id)
        if call in self._made:
            return Result(call, False, "This call was already made, and is not run again."), ANSWER
        if tool is None:
            return Result(call, False, f"{call.name} is no longer available."), None
        if fault := await self._fault(tool, call.arguments):
            return await self._reject(call, tool, fault)
        if call.plugin == PLUGIN:
            return await self._own.run(call, first=not self._made)
        taken = self._planner.choices.results_for(tool, call.arguments)
        results: dict[str, Any] = {name: _whole(result) for name, result in taken.items() if result}
        outcome = await self._planner.toolbox.runner.run(
            tool, call.arguments, Supplies(results, self._delegate, self._planner.held)
        )
        if tool.effect == "write":
            self._planner.toolbox.feeds.forget()
        number = sum(isinstance(message, Result) for message in self._chat.history) + 1
        return Result(
            call,
            outcome.ok,
            outcome.content,
            id=f"{call.alias}#{number}" if outcome.ok else "",
            unlocked=tuple(each.id for each in self._planner.chain.unlocked_by(tool, outcome)),
            summary=outcome.summary,
            display=outcome.display,
            sources=outcome.sources,
        ), None

    async def _fault(self, tool: Tool, arguments: Arguments) -> str | None:
        choices = self._planner.choices
        for name, result in choices.results_for(tool, arguments).items():
            if result is None:
                return f"{name} takes an earlier result, and there is no result {arguments[name]}."
        return argument_fault(tool.parameters, arguments) or await choices.mismatch(tool, arguments)

    async def _reject(self, call: Call, tool: Tool, fault: str) -> tuple[Result, Step | None]:
        result, planner = Result(call, False, f"Invalid arguments: {fault}"), self._planner
        was_rejected, self._rejected = self._rejected, True
        if was_rejected or call.plugin == PLUGIN:
            return result, ANSWER if was_rejected else None
        definitions, step = await planner.offer(
            [Hit(tool, 0, "", 0)], self._request.text, "sure", forced=False
        )
        return replace(result, definitions=planner.definer.unread(definitions)), step

    async def _after(self, result: Result) -> Step:
        """The step after a result, with the tools that it unlocked."""
        planner, request = self._planner, self._request.text
        ids = [each for each in result.unlocked if each != planner.style.finish]
        unlocked = list(filter(None, map(planner.toolbox.get, ids)))
        is_met = result.ok and len(self._made) >= len(clauses(tidy(request)))
        call_prior = MET_PRIOR if is_met else CALL_PRIORS["none"]
        if not unlocked:
            return ANSWER if planner.style.mode == "guided" else planner.free_step((), {}, call_prior)
        wanted = await planner.chain.wanted(request, unlocked, self._made)
        closeness = await planner.toolbox.closeness(request, unlocked)
        hits = [
            Hit(tool, max(score, 0), "unlocked", 0 if tool is wanted else _UNWANTED_PRIOR)
            for tool, score in zip(unlocked, closeness, strict=True)
        ]
        hits.sort(key=lambda hit: (-hit.log_prior, -hit.score))
        self._emit(ToolsAdded(shown(hits), "unlock"))
        definitions, step = await planner.offer(hits, request, "sure" if wanted else "none", forced=False)
        await self._chat.add_definitions(planner.definer.unread(definitions))
        if wanted or step == ANSWER:
            return step
        return replace(step, expectation=replace(step.expectation, call_prior=call_prior))

    async def _offer_paging(self, held: Result) -> None:
        name = one_line(held.call.name, 40)
        self._emit(Notice(f"The model reads only part of {name}'s result.", 'Say "more" for the next part.'))
        if self._planner.style.mode == "native":
            await self._chat.add_definitions(self._planner.definer.unread([definition_of(READ_MORE)]))


def _whole(result: Result) -> Any:
    return result.content if (data := parsed(result.content)) is None else data
