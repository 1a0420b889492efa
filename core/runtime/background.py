"""Work that goes on beside the turns."""

import asyncio
from collections.abc import Coroutine

from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Error


class Background:
    """A task's failure becomes an `Error` event."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), PegboardError):
            self._emit(Error(error.message, error.hint))
        elif not task.cancelled():
            task.result()  # a bug, which the event loop reports
