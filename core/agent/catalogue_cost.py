"""Counting what it would cost to send every tool, as other assistants do."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pegboard.core.engine.conversation import Conversation
from pegboard.core.tools import Tool

_TOOLS_AT_ONCE = 20  # few, because a turn's own tokenising waits behind them


class CostCounter:
    def __init__(self) -> None:
        self._known: dict[str, tuple[Tool, int]] = {}
        self._idle = asyncio.Event()
        self._idle.set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._idle.clear()
        try:
            yield
        finally:
            self._idle.set()

    async def count(self, tools: Mapping[str, Tool], conversation: Conversation) -> int:
        changed = [
            tool for key, tool in tools.items() if key not in self._known or self._known[key][0] is not tool
        ]
        for start in range(0, len(changed), _TOOLS_AT_ONCE):
            await self._idle.wait()
            batch = changed[start : start + _TOOLS_AT_ONCE]
            costs = await conversation.cost([_as_json(tool) for tool in batch])
            self._known |= {tool.id: (tool, cost) for tool, cost in zip(batch, costs, strict=True)}
        return sum(self._known[key][1] for key in tools)


def _as_json(tool: Tool) -> str:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return json.dumps(function, ensure_ascii=False, separators=(",", ":"))
