"""The gateway on standard input and output."""

import asyncio
import os
import threading
from concurrent.futures import Future

import anyio
from mcp.server.stdio import stdio_server

from pegboard.core.config import Config
from pegboard.core.events import Emit
from pegboard.core.serve.gateway import Gateway
from pegboard.core.serve.service import Service


class _Input(anyio.AsyncFile[str]):
    """The SDK's own read cannot be cancelled, so a signal would wait for the client's next line."""

    async def readline(self) -> str:
        line: Future[str] = Future()
        line.set_running_or_notify_cancel()

        def read() -> None:
            try:
                line.set_result(self.wrapped.readline())
            except OSError:
                line.set_result("")

        threading.Thread(target=read, daemon=True).start()
        return await asyncio.wrap_future(line)


async def serve_on_stdio(config: Config, emit: Emit) -> None:
    service = Service(config, config.settings.serve, emit, shared=False)
    server = Gateway(service).server
    lines = _Input(os.fdopen(os.dup(0), encoding="utf-8", errors="replace"))
    async with service.running(), stdio_server(lines) as (read, write):
        await server.run(read, write, server.create_initialization_options())
