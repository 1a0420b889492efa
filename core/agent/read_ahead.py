"""Retrieving and reading while the user types, so that Enter finds the work done. No tool runs here."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.fitting import held_tokens, reply_reserve
from pegboard.core.agent.planner import NO_GUESS, Planner
from pegboard.core.agent.steps import Plan, Request
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, ReadAhead, ToolsLikely
from pegboard.core.messages import User

PAUSE_SECONDS = 0.2  # after this long without a key, the draft is read as if it were final
LONGEST_DRAFT = 20_000


class Reader:
    def __init__(self, chat: Chat, planner: Planner, emit: Emit, *, reads: bool) -> None:
        self.guess = NO_GUESS  # the draft last given to the model, with its tools
        self._chat = chat
        self._planner = planner
        self._emit = emit
        self._reads = reads
        self._draft = ""
        self._changed = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._reading: set[asyncio.Task[None]] = set()
        self._last: tuple[object, ...] = ()

    def update(self, draft: str) -> None:
        self._draft = draft[:LONGEST_DRAFT]
        self._changed.set()
        if not self._following or self._following.done():
            self._following = asyncio.create_task(self._follow())

    def stop(self) -> User:
        """Plan no more, and hand over the guess. A read in progress goes on until the engine's next job."""
        if self._following:
            self._following.cancel()
        guess, self.guess, self._following, self._last = self.guess, NO_GUESS, None, ()
        return guess

    async def aclose(self) -> None:
        tasks = [*self._reading, *filter(None, [self._following])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _follow(self) -> None:
        """Plan the latest draft, skipping those that were typed meanwhile."""
        with suppress(PegboardError):  # the turn will meet it too, and report it
            while self._changed.is_set():
                self._changed.clear()
                draft = self._draft
                if not draft.strip():
                    self._emit(ToolsLikely([]))
                    continue
                plan = await self._planner.plan(Request(draft.strip(), draft=True), self.guess)
                self._emit(ToolsLikely(plan.offered, plan.near_misses, plan.named))
                if self._reads and await self._fits(plan):
                    await self._read(plan, draft)

    async def _read(self, plan: Plan, draft: str) -> None:
        self.guess = plan.message
        if not draft.rstrip().endswith((".", "?", "!")) or draft[-1].isspace():
            settled = draft.lstrip()[: max(draft.lstrip().rfind(" "), 0)]
            self._start(replace(plan, message=replace(plan.message, text=settled)), final=False)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), PAUSE_SECONDS)
        if not self._changed.is_set():
            self._start(plan, final=True)

    def _start(self, plan: Plan, *, final: bool) -> None:
        expectation = plan.step.expectation if final and not plan.step.call else None
        if (work := (plan.message, expectation)) == self._last:
            return
        self._last = work

        async def read() -> None:
            with suppress(PegboardError):
                if tokens := await self._chat.conversation.read_ahead(plan.message, expectation):
                    self._emit(ReadAhead(tokens))

        task = asyncio.create_task(read())
        self._reading.add(task)
        task.add_done_callback(self._reading.discard)

    async def _fits(self, plan: Plan) -> bool:
        conversation = self._chat.conversation
        size = conversation.usage().size
        (cost,) = await conversation.cost([plan.message])
        return held_tokens(conversation) + cost + reply_reserve(size) <= size
