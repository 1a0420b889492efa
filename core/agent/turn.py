"""One turn: plan, then generate and run calls until the model answers."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pegboard.core.agent.compaction import compact, is_full
from pegboard.core.agent.definer import definition_of
from pegboard.core.agent.fitting import page
from pegboard.core.agent.grounding import Sources, ground, question
from pegboard.core.agent.own_tools import OWN_TOOLS, PLUGIN, READ_MORE, RECALL, SEARCH
from pegboard.core.agent.planner import ANSWER, CALL_PRIORS, Plan, Planner, Request, Step, shown
from pegboard.core.chats.store import text_of
from pegboard.core.engine.conversation import Generation
from pegboard.core.errors import PegboardError
from pegboard.core.events import (
    Emit,
    Event,
    Notice,
    Text,
    ToolCall,
    ToolResult,
    ToolsAdded,
    ToolsOffered,
    TurnEnd,
)
from pegboard.core.manifests.schemas import argument_fault
from pegboard.core.messages import Call, Definition, Reply, Result, User
from pegboard.core.retrieval.ranking import Ranking
from pegboard.core.text import one_line

MAX_STEPS = 8
EVIDENCE_MESSAGES = 12


class Turn:
    _plan: Plan

    def __init__(self, planner: Planner, request: Request, emit: Emit) -> None:
        self._planner = planner
        self._chat = planner.chat
        self._request = request
        self._emit = emit
        self._started = time.perf_counter()
        self._definitions: list[Definition] = []
        self._generations: list[Generation] = []
        self._made: list[Call] = []
        self._rejected = False  # the model has had its one second try at valid arguments
        self._said: list[str] = []
        self._unsaved = ""  # prose that is on the screen and not yet in the chat

    async def run(self, guess: Sequence[Definition] = ()) -> str:
        self._plan = plan = await self._planner.plan(self._request, guess)
        self._emit(ToolsOffered(plan.offered, plan.near_misses, time.perf_counter() - self._started))
        self._definitions = list(plan.definitions)
        if self._planner.style.layout == "head":
            await self._chat.show_in_head([*self._planner.head.definitions, *plan.definitions])
        held = await self._chat.append(plan.message)
        if held != plan.message:
            self._emit(Notice("The request is too long for the context.", "The model reads only its start."))
        try:
            await self._steps(plan.step)
        except (asyncio.CancelledError, PegboardError) as stop:
            with suppress(PegboardError):
                await self._wind_up(withdraw=isinstance(stop, asyncio.CancelledError))
            raise
        self._chat.save_context()
        self._emit(self._chat.conversation.usage())
        self._emit(end := self._end())
        return end.text

    async def _steps(self, step: Step) -> None:
        for number in range(1, MAX_STEPS + 1):
            reply = await self._reply(ANSWER if number == MAX_STEPS else step)
            await self._chat.append(reply)
            self._unsaved = ""
            if not reply.calls:
                return
            following = [await self._call(call, step) for call in reply.calls]
            step = ANSWER if ANSWER in following else following[-1]

    async def _reply(self, step: Step) -> Reply:
        if step.call:
            return Reply(calls=(step.call,))
        expectation = step.expectation
        if is_full(self._chat):
            self._emit(await compact(self._chat, self._definitions, mid_turn=True))
            held = self._chat.definitions
            expectation = replace(
                expectation, tools=tuple(each for each in expectation.tools if each.id in held)
            )
        self._emit(self._chat.conversation.usage())
        generation = await self._chat.conversation.generate(expectation, self._pass_on)
        self._generations.append(generation)
        reply = generation.reply
        if not generation.complete and reply.text:
            self._emit(Notice("The reply was cut short: it ran out of room.", 'Say "go on" for more.'))
        if reply.calls:
            return await self._grounded(reply, step)
        return reply if reply.text else self._say("I could not finish that. Try putting it another way.")

    async def _grounded(self, reply: Reply, step: Step) -> Reply:
        """Leave out what the model made up, and ask for what a call cannot do without."""
        resumed, calls = self._plan.resumed, []
        for call in reply.calls:
            if call.plugin == PLUGIN:
                calls.append(call)
                continue
            definition = self._chat.definitions[call.id]
            sources = self._sources(call)
            given = call.arguments | (sources.last_call if sources.answering else {})
            grounded = ground(given, definition, sources)
            call = replace(call, arguments=grounded.arguments)
            if not grounded.missing:
                calls.append(call)
            elif calls:  # the model can ask about this one once the others have run
                break
            elif call == resumed:  # that was no answer, so do not ask again
                return await self._reply(ANSWER)
            else:
                asking = self._say(question(definition, grounded.missing))
                return replace(asking, text=self._unsaved, awaiting=call)
        return reply if tuple(calls) == reply.calls else replace(reply, calls=tuple(calls))

    def _sources(self, call: Call) -> Sources:
        recent = self._chat.conversation.messages[1:][-EVIDENCE_MESSAGES:][::-1]
        earlier = [text_of(m) for m in recent if not (isinstance(m, Reply) and m.awaiting)]
        earlier += [note for m in recent if isinstance(m, User) for note in m.notes]
        if (resumed := self._plan.resumed) and resumed.id == call.id:
            return Sources(self._request.text, earlier, resumed.arguments, answering=True)
        made = (m.call.arguments for m in recent if isinstance(m, Result) and m.call.id == call.id)
        return Sources(self._request.text, earlier, next(made, {}))

    async def _call(self, call: Call, step: Step) -> Step:
        """Run the call and record its result. Returns what the model may do next."""
        self._emit(ToolCall(call.plugin, call.name, call.arguments, step.chosen_by))
        started = time.perf_counter()
        try:
            result, following = await self._outcome(call)
        except asyncio.CancelledError:
            self._emit(ToolResult(call.plugin, call.name, False, "Cancelled.", time.perf_counter() - started))
            raise
        self._made.append(call)
        self._emit(
            ToolResult(call.plugin, call.name, result.ok, result.content, time.perf_counter() - started)
        )
        held = await self._chat.append(result)
        if isinstance(held, Result) and held.continues_at:
            await self._offer_paging(held)
        return following or self._after_result()

    async def _outcome(self, call: Call) -> tuple[Result, Step | None]:
        tool = self._planner.toolbox.get(call.id)
        if call in self._made:
            return Result(call, False, "This call was already made, and is not run again."), ANSWER
        if tool is None:
            return Result(call, False, f"{call.name} is no longer available."), None
        if fault := argument_fault(tool.parameters, call.arguments):
            again = ANSWER if self._rejected else self._second_try(call)
            self._rejected = True
            return Result(call, False, f"Invalid arguments: {fault}"), again
        if tool is SEARCH:
            return await self._search(call)
        if tool is READ_MORE:
            return await self._read_more(call), None
        if tool is RECALL:
            everywhere = call.arguments.get("earlier_chats", False)
            return Result(
                call, True, await self._planner.memory.recall(call.arguments["query"], other_chats=everywhere)
            ), None
        outcome = await self._planner.toolbox.runner.run(tool, call.arguments)
        return Result(call, outcome.ok, outcome.content), None

    async def _search(self, call: Call) -> tuple[Result, Step]:
        planner, query = self._planner, call.arguments["query"]
        ranking = self._search_ranking(await planner.toolbox.rank(query))
        hits = ranking.offered
        self._emit(ToolsAdded(shown(hits), "search", query))
        if not hits:
            return Result(call, True, "No tool fits. Answer without one."), ANSWER
        definitions, step = await planner.offer(hits, f"{self._request.text} {query}", ranking, forced=False)
        self._definitions += definitions
        names = ", ".join(each.alias for each in definitions if each.id not in OWN_TOOLS)
        content = f"Found: {names}." if names else "No tool fits well. Answer without one."
        return Result(call, True, content, definitions=planner.definer.unread(definitions)), step

    def _search_ranking(self, found: Ranking) -> Ranking:
        """A small model's query can stray, so one that it was made to write is checked against the request."""
        first = self._plan.ranking
        if self._request.search:
            return replace(found, verdict="sure") if found.shortlist else found
        if self._plan.step.expectation.prose or self._made:  # the model's own idea
            return (
                replace(found, verdict="doubtful") if found.verdict == "none" and found.shortlist else found
            )
        agrees = bool(found.hits) and any(hit.tool.id == found.hits[0].tool.id for hit in first.hits[:5])
        if found.verdict == "sure" and agrees:
            return found
        return first

    async def _read_more(self, call: Call) -> Result:
        conversation = self._chat.conversation
        results = [
            m for m in reversed(self._chat.history) if isinstance(m, Result) and m.call.id != READ_MORE.id
        ]
        start = int(call.arguments["start"])
        source = next((result for result in results if len(result.content) > start), None)
        if source is None:
            return Result(call, False, "There is nothing more to read.")
        content, continues_at = await page(source.content, start, conversation)
        return Result(call, True, content, continues_at)

    async def _offer_paging(self, held: Result) -> None:
        self._emit(
            Notice(
                f"The model reads only part of {one_line(held.call.name, 40)}'s result.",
                'Say "more" for the next part.',
            )
        )
        paging = definition_of(READ_MORE)
        self._definitions.append(paging)
        if self._planner.style.mode == "native" and self._planner.definer.unread([paging]):
            conversation = self._chat.conversation
            await conversation.replace([*conversation.messages[:-1], replace(held, definitions=(paging,))])

    def _second_try(self, call: Call) -> Step | None:
        if self._planner.style.mode == "native" or call.id not in self._chat.definitions:
            return None
        return self._planner.call_step([self._chat.definitions[call.id]], self._request.text)

    def _after_result(self) -> Step:
        if self._planner.style.mode == "guided":
            return ANSWER
        return self._planner.free_step((), {}, CALL_PRIORS["none"])

    async def _wind_up(self, *, withdraw: bool) -> None:
        """Leave the chat whole after a stop. A request that nothing came of can be taken back."""
        if self._unsaved:
            await self._chat.append(Reply(self._unsaved))
        if withdraw and len(self._chat.last_turn) == 1:
            await self._chat.take_back()
        else:
            await self._chat.close_calls("Cancelled.")
            self._chat.save_context()

    def _say(self, text: str) -> Reply:
        self._pass_on(Text("\n\n" * bool(self._unsaved) + text))
        return Reply(text)

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, Text):
            delta = event.delta
            if self._said and not self._unsaved:  # prose after a call is a new paragraph
                event = Text("\n\n" + delta)
            self._unsaved += delta
            self._said.append(event.delta)
        self._emit(event)

    def _end(self) -> TurnEnd:
        if not self._generations:
            return TurnEnd("".join(self._said))
        seconds = sum(each.seconds for each in self._generations)
        speed = sum(each.tokens for each in self._generations) / seconds if seconds else None
        return TurnEnd("".join(self._said), self._generations[0].first_token_at - self._started, speed)
