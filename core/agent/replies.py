"""Having the model write one turn's replies, and keeping the chat true to what the screen shows."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat, turns_of
from pegboard.core.agent.compaction import compact, is_full
from pegboard.core.agent.names import loading, unread_names, with_names
from pegboard.core.agent.steps import Reviewed, Step, Turn
from pegboard.core.agent.stray_calls import CallEndedError, StrayCalls
from pegboard.core.bounded.waiting import off_loop
from pegboard.core.engine.conversation import ContextError, Expectation, Generation
from pegboard.core.events import Emit, Event, Notice, Text, TurnEnd
from pegboard.core.messages import Call, Definition, Reply, call_to
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.schemas.conversion import with_wanted_types

_GIVING_UP = "I could not finish that. Try putting it another way."


class Replies:
    def __init__(self, chat: Chat, toolbox: Toolbox, turn: Turn, emit: Emit) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._turn = turn
        self._emit = emit
        self._generations: list[Generation] = []
        self._said: list[str] = []
        self._unsaved = ""  # prose that is on the screen and not yet in the chat
        self._called_out_of_turn = False

    async def write(self, step: Step) -> tuple[Reply, list[Reviewed]]:
        """The reply, and its calls. One that cannot be made has its fault."""
        if step.call:
            return Reply(), [Reviewed(step.call)]
        names = unread_names(self._chat, self._toolbox)
        expectation = with_names(step.expectation, names)
        reply, faults = await self._generate(expectation, names)
        if reply.calls and step.is_in_words:
            if self._called_out_of_turn:  # it has been told once
                reply = replace(reply, calls=())
            self._called_out_of_turn = True
        if not (reply.calls or reply.text):
            self._pass_on(Text(_GIVING_UP))
            return Reply(_GIVING_UP), []
        tools = expectation.tools
        calls = [await self._resolved(call, tools, faults.get(at, "")) for at, call in enumerate(reply.calls)]
        return reply, [replace(each, call=loading(each.call, names, self._toolbox)) for each in calls]

    async def keep(self, reply: Reply, calls: Sequence[Reviewed] = ()) -> None:
        made = tuple(each.call for each in calls)
        await self._chat.append(reply if made == reply.calls else replace(reply, calls=made))
        self._unsaved = ""

    async def say(self, text: str, awaiting: Call | None = None) -> None:
        """End the turn in Pegboard's own words."""
        self._pass_on(Text("\n\n" * bool(self._unsaved) + text))
        await self._chat.append(Reply(self._unsaved.lstrip(), awaiting=awaiting))
        self._unsaved = ""

    async def wind_up(self, *, withdraw: bool) -> None:
        """Leave the chat whole after a stop. A request that nothing came of can be taken back."""
        if self._unsaved:
            await self._chat.append(Reply(self._unsaved))
        if withdraw and len(self._chat.last_turn) == 1:
            await self._chat.take_back()
        else:
            await self._chat.close_calls("Cancelled.")
            self._chat.save_context()

    def end(self, started: float) -> TurnEnd:
        if not self._generations:
            return TurnEnd("".join(self._said))
        seconds = sum(each.seconds for each in self._generations)
        speed = sum(each.tokens for each in self._generations) / seconds if seconds else None
        return TurnEnd("".join(self._said), self._generations[0].first_token_at - started, speed)

    async def _generate(
        self, expectation: Expectation, names: Sequence[Definition]
    ) -> tuple[Reply, dict[int, str]]:
        """A call that was written as prose comes back as a call."""
        stray = StrayCalls(self._chat, self._turn.request, self._pass_on, names)
        try:
            generation = await self._within_context(expectation, stray.pass_on)
        except CallEndedError:
            return stray.mended(Reply(), {})
        self._generations.append(generation)
        reply, faults = stray.mended(generation.reply, generation.faults)
        if not generation.complete and reply.text:
            message = "The reply was cut short: it ran out of room, or kept repeating itself."
            self._emit(Notice(message, 'Say "go on" for more.'))
        return reply, faults

    async def _within_context(self, expectation: Expectation, emit: Emit) -> Generation:
        try:
            return await self._with_room(expectation, emit)
        except ContextError:  # a server holds less than was thought, and the chat now counts as full
            if self._unsaved or not is_full(self._chat):
                raise
            return await self._with_room(expectation, emit)

    async def _with_room(self, expectation: Expectation, emit: Emit) -> Generation:
        chat = self._chat
        if is_full(chat):
            await compact(chat, self._needed(), self._emit, mid_turn=True)
            held = {*chat.definitions, *(each.id for each in chat.names)}
            read = tuple(each for each in expectation.tools if each.id in held)
            expectation = replace(expectation, tools=read) if expectation.prose else expectation
        self._emit(chat.conversation.usage())
        return await chat.conversation.generate(expectation, emit)

    def _needed(self) -> list[Definition]:
        """The tools of this turn."""
        read = self._chat.definitions
        turn = turns_of(self._chat.conversation.messages)[-1]
        added = [each for message in turn if not isinstance(message, Reply) for each in message.definitions]
        ids = dict.fromkeys(each.id for each in (*self._turn.plan.definitions, *added))
        return [read[each] for each in ids if each in read]

    async def _resolved(self, call: Call, tools: Sequence[Definition], fault: str) -> Reviewed:
        """A model that no grammar holds may name an installed tool that it was not shown."""
        if not tools:
            return Reviewed(call, fault=f"The tool {call.alias} is not on offer. Answer in words.")
        if not call.plugin:
            call = call_to(call.alias, call.arguments, tools)
        if not call.plugin:
            installed = (each for each in self._toolbox.tools.values() if call.name in (each.name, each.id))
            match [each for each in installed if not each.hidden and self._toolbox.get(each.id)]:
                case [tool]:
                    call = replace(call, plugin=tool.plugin, name=tool.name)
                case _:
                    offer = ", ".join(each.alias for each in tools)
                    fault = fault or f"The tool {call.alias} is not on offer. The tools are: {offer}."
        if self._chat.conversation.mistypes_values and (called := self._toolbox.get(call.id)):
            call = replace(
                call, arguments=await off_loop(with_wanted_types, called.parameters, call.arguments)
            )
        return Reviewed(call, fault=fault)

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
