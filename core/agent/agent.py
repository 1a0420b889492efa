"""A chat with a model: its turns, and the work done between them."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress

from pegboard.core.agent.authoring import Author
from pegboard.core.agent.compaction import affordable_past, compact, is_crowded
from pegboard.core.agent.fitting import held_tokens, require_room
from pegboard.core.agent.habits import Habits
from pegboard.core.agent.loop import Loop
from pegboard.core.agent.read_ahead import Reader
from pegboard.core.agent.sight import cannot_see, images_in, no_room_for
from pegboard.core.agent.steps import Request
from pegboard.core.engine.conversation import Engine
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Event
from pegboard.core.messages import Definition, Reply

SECONDS_BEFORE_SAVING = 2.0
SECONDS_BEFORE_A_NEW_HEAD = 20.0


class Agent:
    def __init__(
        self,
        loop: Loop,
        emit: Emit,
        *,
        read_ahead: bool,
        habits: Habits | None = None,
        author: Author | None = None,
    ) -> None:
        self.chat = loop.chat
        self.loop = loop
        self._emit = emit
        self._habits = habits
        self._author = author
        self._idle_work: asyncio.Task[None] | None = None
        self._reader = Reader(
            loop.chat, loop.planner, emit, reads=read_ahead and loop.setup.layout == "append"
        )
        self._changing = asyncio.Lock()  # held by whatever changes the conversation
        self._chores: set[asyncio.Task[None]] = set()
        self._saver: asyncio.Task[None] | None = None
        self._embedding: asyncio.Task[None] | None = None
        self._unsaved = False
        self._draft = ""

    async def open(self, engine: Engine) -> None:
        """Give the chat to the model, which restores or reads it in the background."""
        head = self.loop.policy.head
        await self.chat.attach(engine, await self._habits.head(head) if self._habits else head)
        self._emit(self.chat.conversation.usage())
        self._name_unseen_images()
        self._prepare()
        self._work_when_idle()
        await asyncio.sleep(0)  # so that the saved state is asked for before any turn's prompt

    async def settled(self) -> None:
        """Wait for the work in the background, but for what waits until the user is idle."""
        while pending := self._chores - {self._saver, self._idle_work}:
            await asyncio.wait(pending)

    async def ask(self, request: Request, *, again: bool = False) -> str:
        """With `again`, the request takes the place of the last turn."""
        self._draft = ""
        guess = self._reader.stop()
        for chore in filter(None, (self._saver, self._embedding, self._idle_work)):
            chore.cancel()
        try:
            async with self._changing:
                await require_room(request.images, self.chat.conversation)
                if request.images and not self.chat.sees:
                    self._emit(cannot_see(request.images))
                if again:
                    await self.chat.take_back(keep=True)
                if tokens := await affordable_past(self.chat):
                    await compact(self.chat, self._in_use(), self._emit, mid_turn=False, most_tokens=tokens)
                return await self.loop.run(request, self._emit, guess)
        finally:
            self._unsaved = True
            self._start(self._tidy())

    async def compact(self) -> int:
        """Keep only the last turn, and return the tokens that this frees. If none, nothing changes."""
        conversation, reports = self.chat.conversation, list[Event]()
        self._reader.stop()
        if self._idle_work:
            self._idle_work.cancel()
        async with self._changing:
            held, before = list(conversation.messages), held_tokens(conversation)
            if len(held) > 1:
                await compact(self.chat, self._in_use(), reports.append, mid_turn=False, only_last=True)
            if (freed := before - held_tokens(conversation)) <= 0:  # a digest can outweigh short turns
                await conversation.replace(held)
                return 0
            for report in (*reports, conversation.usage()):
                self._emit(report)
            self.chat.save_context()
            self._unsaved = True
        self._start(self._tidy())
        return freed

    def draft(self, text: str) -> None:
        self._draft = text
        self._work_when_idle()
        if not self._changing.locked():
            self._reader.update(text)

    async def aclose(self) -> None:
        for task in self._chores:
            task.cancel()
        await asyncio.gather(self._reader.aclose(), *self._chores, return_exceptions=True)
        with suppress(PegboardError):
            if self._unsaved and self.chat.store.has(self.chat.id):  # a deleted chat leaves no state
                await self.chat.conversation.save(self.chat.id, unread=False)

    def _name_unseen_images(self) -> None:
        """Those of the turns that a model has just been given."""
        held = images_in(self.chat.conversation.messages)
        if held and not self.chat.sees:
            self._emit(cannot_see(held))
        elif self.chat.sees and (dropped := [i for i in images_in(self.chat.last_turn) if i not in held]):
            self._emit(no_room_for(dropped))

    async def _tidy(self) -> None:
        """Use the user's reading time: compact if need be, then read what the next turn starts with."""
        async with self._changing:
            if is_crowded(self.chat):
                self._reader.stop()
                await compact(self.chat, self._in_use(), self._emit, mid_turn=False)
                self._emit(self.chat.conversation.usage())
                self.chat.save_context()
            self._prepare()
            await asyncio.sleep(0)
        self._saver = self._start(self._save())
        self._work_when_idle()
        if self._draft:
            self._reader.update(self._draft)

    def _in_use(self) -> list[Definition]:
        called = {call.id for m in self.chat.last_turn if isinstance(m, Reply) for call in m.calls}
        return [each for each in self.chat.definitions.values() if each.id in called]

    def _prepare(self) -> None:
        """Have the model read the chat, then embed what has left it: together they would share the cores."""
        warming = self._start(self.chat.conversation.warm(self.chat.id))

        async def embed() -> None:
            await asyncio.wait([warming])
            await self.loop.recall.prepare()

        if self._embedding:
            self._embedding.cancel()
        self._embedding = self._start(embed())

    async def _save(self) -> None:
        await asyncio.sleep(SECONDS_BEFORE_SAVING)
        if self.chat.store.has(self.chat.id) and not self._draft:  # else it would cost what was read ahead
            self._unsaved = not await self.chat.conversation.save(self.chat.id, unread=True)

    def _work_when_idle(self) -> None:
        async def work() -> None:
            await asyncio.sleep(SECONDS_BEFORE_A_NEW_HEAD)
            while others := self._chores - {self._idle_work}:
                await asyncio.wait(others)
            if self._changing.locked():  # a turn was already waiting when this began
                return
            if self._habits:
                await self._habits.rebuild(self.loop.policy.head, self.chat)
            if self._author:
                await self._author.write_beside(self.chat)

        if self._idle_work:
            self._idle_work.cancel()
        if (self._habits or self._author) and not (self._draft or self._changing.locked()):
            self._idle_work = self._start(work())

    def _start(self, work: Coroutine[None, None, object]) -> asyncio.Task[None]:
        async def quietly() -> None:
            with suppress(PegboardError):  # the next turn will meet it too, and report it
                await work

        task = asyncio.create_task(quietly())
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        task.add_done_callback(lambda _: work.close())
        return task
