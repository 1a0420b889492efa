"""Tools that earlier results unlocked. Most are hidden from the index, so they are ranked here."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.stems import stem, stems_of
from pegboard.core.messages import Call
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

LASTING_TURNS = 5
LEAD_NATS = 3.0
_FILE_NAME = re.compile(r"\w\.\w+")  # its ending is no request to save in that format


async def with_unlocked(request: str, ranking: Ranking, chat: Chat, toolbox: Toolbox) -> Ranking:
    """The ranking with such a tool in front, where that fits the request best."""
    if not (tools := list(filter(None, map(toolbox.get, chat.unlocked(LASTING_TURNS))))):
        return ranking
    rivals = [hit.tool for hit in ranking.offered[:1] if hit.tool not in tools]
    closeness = await toolbox.closeness(request, [*tools, *rivals])
    score, tool = max(zip(closeness, [*tools, *rivals], strict=True), key=lambda pair: pair[0])
    named = names_of(tool) & stems_of(request)
    if tool in rivals or not (named or (ranking.verdict == "sure" and not ranking.vague)):
        return ranking
    first = Hit(tool, max(score, *(hit.score for hit in ranking.hits[:1]), 0), "unlocked", 0)
    hits, shortlist = (
        [first, *(replace(hit, log_prior=hit.log_prior - LEAD_NATS) for hit in each if hit.tool != tool)]
        for each in (ranking.hits, ranking.offered[:2])
    )
    return Ranking(hits, shortlist, "sure", vague=False, clear=bool(named) or ranking.clear)


def asks_for_more(request: str, unlocked: Sequence[Tool], made: Sequence[Call]) -> bool:
    """Whether the request names one of these, in words that the calls so far do not account for."""
    used = " ".join(f"{call.name} {list(call.arguments.values())}" for call in made)
    unmet = stems_of(_FILE_NAME.sub("", request[:2000])) - stems_of(used)
    return any(names_of(tool) & unmet for tool in unlocked if all(tool.id != call.id for call in made))


def names_of(tool: Tool) -> set[str]:
    return set(map(stem, keywords(" ".join((spell_out(tool.name), *tool.tags)))))
