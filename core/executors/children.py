"""Child processes that can be ended with all their descendants, and that never outlive Pegboard."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

import psutil

from pegboard.core.executors import reaper
from pegboard.core.executors.templates import MAX_OUTPUT, CallError

_KEPT_BYTES = 8 * MAX_OUTPUT  # room for a full result escaped as JSON


class Child(asyncio.SubprocessProtocol):
    """A running program and what it has written. Its input is a pipe only if asked for."""

    def __init__(self, tell_reaper: Callable[[str], None]) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.written = 0
        self.drained = False
        self._tell_reaper = tell_reaper
        self._news = asyncio.Event()

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    def send(self, data: bytes) -> None:
        cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0)).write(data)

    async def until(self, condition: Callable[[], bool], seconds: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._news.clear()
                    await self._news.wait()

    async def drain(self) -> None:
        """Read the last of the output. A program left in the background may hold the pipes for ever."""
        await self.until(lambda: self.drained, seconds=0.25)

    def release(self) -> None:
        self._transport.close()
        self._tell_reaper(f"-{self._transport.get_pid()}")

    async def kill(self) -> None:
        descendants = []
        if self.exit_code is None:
            with contextlib.suppress(psutil.Error):
                descendants = psutil.Process(self._transport.get_pid()).children(recursive=True)
        reaper.kill_group(self._transport.get_pid())
        for descendant in descendants:  # some leave the group
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        try:
            await self.until(lambda: self.exit_code is not None, seconds=0.5)
        finally:
            self.release()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._tell_reaper(f"+{self._transport.get_pid()}")

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        kept = self.stdout if fd == 1 else self.stderr
        if len(kept) <= _KEPT_BYTES:
            kept += cast(bytes, data)
        self.written += len(data)
        self._news.set()

    def process_exited(self) -> None:
        self._news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained = True
        self._news.set()


C = TypeVar("C", bound=Child)


class Children:
    def __init__(self) -> None:
        self._reaper: subprocess.Popen[bytes] | None = None

    async def start(self, argv: Sequence[str], env: dict[str, str], *, with_input: bool = False) -> Child:
        return await self.start_as(Child, argv, env, with_input=with_input)

    async def start_as(
        self,
        kind: Callable[[Callable[[str], None]], C],
        argv: Sequence[str],
        env: dict[str, str],
        *,
        with_input: bool,
        cwd: Path | None = None,
    ) -> C:
        if self._reaper is None or self._reaper.poll() is not None:
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        child = kind(self._tell_reaper)
        starting = asyncio.ensure_future(
            asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                *argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.PIPE if with_input else subprocess.DEVNULL,
                start_new_session=True,  # its own group to end, and no way to draw on our terminal
            )
        )
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            with contextlib.suppress(OSError, ValueError):
                await starting
                await child.kill()
            raise
        except OSError as error:
            hint = "Check that it is installed and executable."
            raise CallError(f"Could not start {argv[0]}: {error.strerror}.", hint) from error
        return child

    async def aclose(self) -> None:
        if process := self._reaper:
            self._reaper = None
            await asyncio.to_thread(process.communicate)

    def _tell_reaper(self, line: str) -> None:
        if self._reaper and self._reaper.stdin:
            with contextlib.suppress(OSError):
                self._reaper.stdin.write(f"{line}\n".encode())
