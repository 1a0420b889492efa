"""Carrying out a reply's calls. Each gets a result, and a failure is one too."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.offer import Offers, shown
from pegboard.core.agent.own_calls import OwnCalls
from pegboard.core.agent.policy import Policy
from pegboard.core.agent.sight import cannot_see, no_room_for
from pegboard.core.agent.steps import IN_WORDS, Offer, Reviewed, Setup, Step, Turn
from pegboard.core.bounded.waiting import off_loop
from pegboard.core.events import Emit, Notice, ToolCall, ToolResult, ToolsAdded
from pegboard.core.executors.executor import parsed
from pegboard.core.images import facts_of
from pegboard.core.messages import Call, Result
from pegboard.core.retrieval.ranking import Hit
from pegboard.core.runtime.own_tools import PLUGIN
from pegboard.core.runtime.runner import INVALID, Supplies
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.runtime.unlocks import unlocked_by
from pegboard.core.schemas.subset import simplify
from pegboard.core.text import one_line, printable
from pegboard.core.tools import Arguments, Outcome, Shell, SubAgent, Tool

Delegate = Callable[[Tool, Arguments], Awaitable[Outcome]]
MOST_AT_ONCE = 4
REPEATED = "This call was already made just now, and is not run again. Use its result."


class Calls:
    def __init__(
        self,
        chat: Chat,
        toolbox: Toolbox,
        setup: Setup,
        offers: Offers,
        policy: Policy,
        own: OwnCalls,
        delegate: Delegate,
        emit: Emit,
    ) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._setup = setup
        self._offers = offers
        self._policy = policy
        self._own = own
        self._delegate = delegate
        self._emit = emit
        self._running: dict[int, asyncio.Task[Outcome]] = {}  # started ahead of their turn, by id(call)

    async def run_all(self, turn: Turn, calls: Sequence[Reviewed], step: Step) -> Step:
        """They are reported in order, and only reads overlap. Returns the next step."""
        turn.fruitless += 1
        first = len(turn.results)
        following: list[Step] = []
        try:
            for at, each in enumerate(calls):
                if not self._running:
                    await self._start_reads(turn, calls[at:])
                earlier = turn.results[first:] if at == len(calls) - 1 else None
                following.append(await self._run(turn, each, step, earlier))
        finally:
            left, self._running = self._running.values(), {}
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
        return IN_WORDS if any(each.is_in_words for each in following) else following[-1]

    async def _start_reads(self, turn: Turn, calls: Sequence[Reviewed]) -> None:
        """Those at the start, up to one that may change something, ask something or need a result."""
        reads: list[tuple[Tool, Reviewed]] = []
        for each in calls[:MOST_AT_ONCE] if len(calls) > 1 else ():
            call, tool = each.call, self._toolbox.get(each.call.id)
            if not tool or each.fault or call in (turn.last_run, *(other.call for _, other in reads)):
                break
            # What the earlier ones bring may be why a later one has to ask.
            held = self._chat.sources | {other.plugin for other, _ in reads}
            if not await self._stands_alone(tool, call, held):
                break
            reads.append((tool, each))
        for tool, each in reads if len(reads) > 1 else ():
            supplies = Supplies({}, self._delegate, self._chat.sources, each.unfounded)
            run = self._toolbox.runner.run(tool, each.call.arguments, supplies)
            self._running[id(each.call)] = asyncio.create_task(run)

    async def _stands_alone(self, tool: Tool, call: Call, held: frozenset[str]) -> bool:
        if call.plugin == PLUGIN or tool.references or isinstance(tool.action, Shell | SubAgent):
            return False
        is_unasked = await self._toolbox.runner.reads_unasked(tool, call.arguments, held)
        return is_unasked and not await self._fault(tool, call)

    async def _fault(self, tool: Tool, call: Call) -> str | None:
        choices = self._offers.choices
        return await off_loop(_undeclared, tool, call) or await choices.fault(tool, call.arguments)

    async def _run(self, turn: Turn, reviewed: Reviewed, step: Step, earlier: list[Result] | None) -> Step:
        """A reply's last call has the `earlier` results, and the tools that all of them bring follow it."""
        call = reviewed.call
        if reviewed.fault:
            self._emit(Notice("The model wrote a call that was not run.", printable(reviewed.fault)))
            await self._chat.append(Result(call, False, reviewed.fault))
            return step
        event = ToolCall(call.plugin, call.name, call.arguments, step.chosen_by)
        self._emit(replace(event, left_out=reviewed.left_out, unfounded=reviewed.unfounded))
        started = time.perf_counter()

        def report(result: Result) -> None:
            seconds = time.perf_counter() - started
            event = ToolResult(call.plugin, call.name, result.ok, result.content, seconds)
            event = replace(event, id=result.id, summary=result.summary, display=result.display)
            self._emit(replace(event, images=facts_of(result.images)))

        try:
            result, following = await self._outcome(turn, reviewed)
        except asyncio.CancelledError:
            report(Result(call, False, "Cancelled."))
            raise
        turn.results.append(result)
        if result.content != REPEATED and not is_invalid(result):
            turn.last_run, turn.fruitless = call, 0
        report(result)
        kept = await self._keep(result, turn.request.text)
        if result.images and not self._chat.sees:
            self._emit(cannot_see(result.images))
        elif dropped := result.images[len(kept.images) :]:
            self._emit(no_room_for(dropped))
        if following:
            return following
        offer = await self._after(turn, result, earlier or [])
        if earlier is None:
            return offer.step
        if offer.hits and not is_invalid(result):
            self._emit(
                ToolsAdded(shown(offer.hits), "step" if offer.found_for else "unlock", offer.found_for)
            )
        unread = self._offers.definer.unread(offer.definitions)
        cue = offer.cue if unread or offer.cue == "likely" else ""
        read = [each.alias for each in offer.definitions if each not in unread]
        await self._chat.add_definitions(unread, cue, turn.request.in_short, read)
        return offer.step

    async def _outcome(self, turn: Turn, reviewed: Reviewed) -> tuple[Result, Step | None]:
        call = reviewed.call
        if call == turn.last_run:
            return Result(call, False, REPEATED), None
        if not (tool := self._toolbox.get(call.id)):
            return Result(call, False, f"{call.name} is no longer available."), None
        if call.plugin == PLUGIN:
            return await self._own.run(turn, tool, call)
        if started := self._running.pop(id(call), None):
            outcome = await started
        elif fault := await self._fault(tool, call):
            return Result(call, False, INVALID + fault), None
        else:
            taken = self._offers.choices.results_for(tool, call.arguments)
            results = {name: _whole(result) for name, result in taken.items() if result}
            supplies = Supplies(results, self._delegate, self._chat.sources, reviewed.unfounded)
            outcome = await self._toolbox.runner.run(tool, call.arguments, supplies)
        if tool.effect == "write":
            self._toolbox.feeds.forget()
        number = sum(isinstance(message, Result) for message in self._chat.history) + 1
        brought = await off_loop(unlocked_by, tool, call.arguments, outcome, self._toolbox.tools)
        unlocked = [each.id for each in brought]
        return Result(
            call,
            outcome.ok,
            outcome.content,
            id=f"{call.alias}#{number}" if outcome.ok else "",
            unlocked=tuple(filter(self._toolbox.get, unlocked)),
            summary=outcome.summary,
            display=outcome.display,
            sources=outcome.sources,
            images=outcome.images,
        ), None

    async def _after(self, turn: Turn, result: Result, earlier: list[Result]) -> Offer:
        request = turn.request.text
        if (
            is_invalid(result)
            and result.call.plugin != PLUGIN
            and (tool := self._toolbox.get(result.call.id))
        ):
            return await self._policy.retry(turn, Hit(tool, 0, "", 0))
        unlocked = dict.fromkeys(tool for each in (*earlier, result) for tool in each.unlocked)
        ids = [each for each in unlocked if each != self._setup.finish]
        tools = list(filter(None, map(self._toolbox.get, ids)))
        scores = await self._toolbox.closeness(request, tools) if tools else []
        hits = [Hit(tool, max(score, 0), "unlocked", 0) for tool, score in zip(tools, scores, strict=True)]
        return await self._policy.after(turn, result, sorted(hits, key=lambda hit: -hit.score))

    async def _keep(self, result: Result, request: str) -> Result:
        """Add it to the chat, and return it as the model holds it."""
        texts, shortened = self._own.texts, result
        try:
            shortened = await texts.for_result(result, request, self._emit)
        finally:  # the tool has run, even if a summary of its result is stopped
            kept = await self._chat.append(result, shortened)
        assert isinstance(kept, Result)
        if kept.continues_at and shortened is result:
            name = one_line(kept.call.name, 40)
            self._emit(
                Notice(f"The model reads only part of {name}'s result.", 'Say "more" for the next part.')
            )
        if kept.continues_at:
            await self._chat.add_definitions(texts.unread_tools())
        return kept


def is_invalid(result: Result) -> bool:
    return not result.ok and result.content.startswith(INVALID)


def _undeclared(tool: Tool, call: Call) -> str | None:
    """Most schemas would let a misspelt `dry_run` through, and the tool would ignore it."""
    if (
        tool.parameters.get("additionalProperties", False) is not False
        or "patternProperties" in tool.parameters
    ):
        return None
    known = simplify(tool.parameters)["properties"]
    for name in (each for each in call.arguments if each not in known):
        return f"{call.alias} has no parameter {one_line(name, 64)}. It takes: {', '.join(known) or 'none'}."
    return None


def _whole(result: Result) -> Any:
    return result.content if (data := parsed(result.content)) is None else data
