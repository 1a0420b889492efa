"""Guessing for a small model whether a request is after a tool that a result has unlocked."""

from collections.abc import Iterable, Sequence

from pegboard.core.agent.small_model.evidence import Evidence
from pegboard.core.agent.unlocks import names_of
from pegboard.core.messages import Call
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

_MOST_REACHED = 30


class Chain:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def wanted(self, request: str, unlocked: Sequence[Tool], made: Sequence[Call]) -> Tool | None:
        """The next step, if the request is not met: it names, or is closer to, a tool that lies ahead."""
        called = list(filter(None, (self._toolbox.get(call.id) for call in made)))
        done = Evidence(" ".join(f"{call.name} {list(call.arguments.values())}" for call in made))
        unmet = Evidence(request).stems - done.stems
        reached = max(await self._toolbox.closeness(request, called), default=0)
        steps = []
        for tool in unlocked:
            ahead = [each for each in self._reachable(tool) if each not in called]
            if tool in ahead:
                closeness = await self._toolbox.closeness(request, ahead)
                if max(closeness) > reached or any(names_of(each) & unmet for each in ahead):
                    steps.append((closeness[0], tool))
        return max(steps, key=lambda step: step[0])[1] if steps else None

    def _named(self, tool: Tool, names: Iterable[str]) -> list[Tool]:
        found = filter(None, (tool.find(name, self._toolbox.tools) for name in names))
        return list({each.id: each for each in found if self._toolbox.get(each.id)}.values())

    def _reachable(self, start: Tool) -> list[Tool]:
        reached = [start]
        for tool in reached:
            following = self._named(tool, (unlock.tool for unlock in tool.unlocks))
            reached += [each for each in following if each not in reached][: _MOST_REACHED - len(reached)]
        return reached
