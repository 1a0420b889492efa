"""One turn: plan, then generate and run calls until the model answers."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from pegboard.core.agent.actions import Actions
from pegboard.core.agent.chat import turns_of
from pegboard.core.agent.choices import without
from pegboard.core.agent.compaction import compact, is_full
from pegboard.core.agent.grounding import Sources, ground, question
from pegboard.core.agent.planner import ANSWER, Plan, Planner, Request, Step
from pegboard.core.agent.sub_agent import delegate
from pegboard.core.chats.store import text_of
from pegboard.core.engine.conversation import ContextError, Expectation, Generation
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Event, Notice, Text, ToolsOffered, TurnEnd
from pegboard.core.messages import Call, Definition, Reply, Result, User
from pegboard.core.retrieval.words import STOP_WORDS, keywords, spell_out
from pegboard.core.runtime.own_tools import PLUGIN

EVIDENCE_MESSAGES = 12
GIVEN_CHARS = 2000


class Turn:
    _plan: Plan

    def __init__(self, planner: Planner, request: Request, emit: Emit) -> None:
        self._planner = planner
        self._chat = planner.chat
        self._request = request
        self._emit = emit
        self._started = time.perf_counter()
        self._generations: list[Generation] = []
        self._said: list[str] = []
        self._unsaved = ""  # prose that is on the screen and not yet in the chat

    async def run(self, guess: Sequence[Definition] = ()) -> str:
        self._plan = plan = await self._planner.plan(self._request, guess)
        self._emit(ToolsOffered(plan.offered, plan.near_misses, time.perf_counter() - self._started))
        for hit in plan.ranking.away[:1] if not plan.offered else ():
            self._emit(Notice(f"{hit.tool.id} would fit, but it is {hit.away} just now."))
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
        planner, limit = self._planner, self._planner.style.max_steps
        sub_agent = partial(delegate, planner, self._request.text, self._emit, _run_turn)
        actions = Actions(planner, self._request, self._plan, self._emit, sub_agent)
        for number in range(1, limit + 1):
            for report in planner.choices.take_reports():
                self._emit(report)
            step = ANSWER if number == limit else step
            finish = planner.finishing_step()
            reply = Reply() if finish and step == ANSWER else await self._reply(step)
            if finish and finish.call and not (reply.calls or reply.awaiting):
                await self._chat.append(Reply(calls=(finish.call,)))
                await actions.run(finish.call, finish)
                return
            await self._chat.append(reply)
            self._unsaved = ""
            if not reply.calls:
                return
            following = [await actions.run(call, step) for call in reply.calls]
            step = ANSWER if ANSWER in following else following[-1]

    async def _reply(self, step: Step) -> Reply:
        if step.call:
            return Reply(calls=(step.call,))
        expectation = replace(step.expectation, given=self._given(step))
        try:
            generation = await self._generate(expectation)
        except ContextError:  # a server holds less than was thought, and the chat now counts as full
            if self._unsaved or not is_full(self._chat):
                raise
            generation = await self._generate(expectation)
        self._generations.append(generation)
        reply = generation.reply
        if not generation.complete and reply.text:
            self._emit(
                Notice(
                    "The reply was cut short: it ran out of room, or kept repeating itself.",
                    'Say "go on" for more.',
                )
            )
        if reply.calls:
            return await self._grounded(reply, step)
        return reply if reply.text else self._say("I could not finish that. Try putting it another way.")

    async def _generate(self, expectation: Expectation) -> Generation:
        if is_full(self._chat):
            self._emit(await compact(self._chat, self._needed(), mid_turn=True))
            held = self._chat.definitions
            expectation = replace(
                expectation, tools=tuple(each for each in expectation.tools if each.id in held)
            )
        self._emit(self._chat.conversation.usage())
        return await self._chat.conversation.generate(expectation, self._pass_on)

    def _given(self, step: Step) -> tuple[str, ...]:
        """Words that may be values: the request's and an unlocking result's, but not a tool's name."""
        tools = step.expectation.tools
        if all(tool.plugin == PLUGIN for tool in tools):
            return ()
        texts = [without(self._planner.style.fixed, self._request.text[:GIVEN_CHARS])]
        recent = self._chat.history[-EVIDENCE_MESSAGES:]
        for last in [message for message in recent if isinstance(message, Result)][-1:]:
            if any(tool.id in last.unlocked for tool in tools):
                texts.append((last.summary or last.content)[:GIVEN_CHARS])
        named = {word for tool in tools for word in keywords(spell_out(tool.name))}
        words = re.findall(r"\w+", " ".join(texts).lower())
        return tuple(word for word in words if word not in STOP_WORDS and word not in named)

    def _needed(self) -> list[Definition]:
        """The tools of this turn."""
        held = self._chat.definitions
        turn = turns_of(self._chat.conversation.messages)[-1]
        added = [each for message in turn if not isinstance(message, Reply) for each in message.definitions]
        ids = dict.fromkeys(each.id for each in (*self._plan.definitions, *added))
        return [held[each] for each in ids if each in held]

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
        notes = [note for m in recent if isinstance(m, User) for note in m.notes]
        if (resumed := self._plan.resumed) and resumed.id == call.id:
            return Sources(self._request.text, earlier, resumed.arguments, answering=True, notes=notes)
        made = (m.call.arguments for m in recent if isinstance(m, Result) and m.call.id == call.id)
        return Sources(self._request.text, earlier, next(made, {}), notes=notes)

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
            if self._unsaved.strip():
                self._chat.recorder.stream(self._unsaved)
        self._emit(event)

    def _end(self) -> TurnEnd:
        if not self._generations:
            return TurnEnd("".join(self._said))
        seconds = sum(each.seconds for each in self._generations)
        speed = sum(each.tokens for each in self._generations) / seconds if seconds else None
        return TurnEnd("".join(self._said), self._generations[0].first_token_at - self._started, speed)


async def _run_turn(planner: Planner, request: Request, emit: Emit) -> str:
    return await Turn(planner, request, emit).run()
