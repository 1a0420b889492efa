"""Guessing for a small model whether a request is after a tool that a result has unlocked."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.small_model.evidence import Evidence
from pegboard.core.agent.stems import stem
from pegboard.core.messages import Call
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

LASTING_TURNS = 5
LEAD_NATS = 3.0
_MOST_REACHED = 30


class Chain:
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        self._chat = chat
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
                if max(closeness) > reached or any(_names(each) & unmet for each in ahead):
                    steps.append((closeness[0], tool))
        return max(steps, key=lambda step: step[0])[1] if steps else None

    async def led(self, request: str, ranking: Ranking) -> Ranking:
        """The ranking with a tool that was unlocked earlier in front, where that fits the request best."""
        if not (tools := list(filter(None, map(self._toolbox.get, self._chat.unlocked(LASTING_TURNS))))):
            return ranking
        rivals = [hit.tool for hit in ranking.offered[:1] if hit.tool not in tools]
        closeness = await self._toolbox.closeness(request, [*tools, *rivals])
        score, tool = max(zip(closeness, [*tools, *rivals], strict=True), key=lambda pair: pair[0])
        named = _names(tool) & Evidence(request).stems
        if tool in rivals or not (named or (ranking.verdict == "sure" and not ranking.vague)):
            return ranking
        first = Hit(tool, max(score, *(hit.score for hit in ranking.hits[:1]), 0), "unlocked", 0)
        hits, shortlist = (
            [first, *(replace(hit, log_prior=hit.log_prior - LEAD_NATS) for hit in each if hit.tool != tool)]
            for each in (ranking.hits, ranking.offered[:2])
        )
        return Ranking(hits, shortlist, "sure", vague=False)

    def _named(self, tool: Tool, names: Iterable[str]) -> list[Tool]:
        found = filter(None, (tool.find(name, self._toolbox.tools) for name in names))
        return list({each.id: each for each in found if self._toolbox.get(each.id)}.values())

    def _reachable(self, start: Tool) -> list[Tool]:
        reached = [start]
        for tool in reached:
            following = self._named(tool, (unlock.tool for unlock in tool.unlocks))
            reached += [each for each in following if each not in reached][: _MOST_REACHED - len(reached)]
        return reached


def _names(tool: Tool) -> set[str]:
    return set(map(stem, keywords(" ".join((spell_out(tool.name), *tool.tags)))))
