"""Tools that earlier results unlocked. Most are hidden from the index, so they are ranked here."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.stems import stem, stems_of
from pegboard.core.messages import Result
from pegboard.core.retrieval.intent import Intent, intent_of_request
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

LASTING_TURNS = 5
LEAD_NATS = 3.0
TRIES = 3  # after which a tool that keeps failing is no longer urged
_TIE_NATS = 0.1
_FILE_ENDING = re.compile(r"\w\.\w+")  # which is no request to save in that format


async def with_unlocked(request: str, ranking: Ranking, chat: Chat, toolbox: Toolbox) -> Ranking:
    """The ranking with such a tool in front, where that fits the request best."""
    if not (tools := list(filter(None, map(toolbox.get, chat.unlocked(LASTING_TURNS))))):
        return ranking
    rivals = [hit.tool for hit in ranking.offered[:1] if all(hit.tool.id != each.id for each in tools)]
    closeness = await toolbox.closeness(request, [*tools, *rivals])
    score, tool = max(zip(closeness, [*tools, *rivals], strict=True), key=lambda pair: pair[0])
    named = names_of(tool) & stems_of(request)
    if tool in rivals or not (named or (ranking.verdict == "sure" and not ranking.vague)):
        return ranking
    first = Hit(tool, max(score, *(hit.score for hit in ranking.hits[:1]), 0), "unlocked", 0)
    hits, shortlist = (
        [
            first,
            *(replace(hit, log_prior=hit.log_prior - LEAD_NATS) for hit in each if hit.tool.id != tool.id),
        ]
        for each in (ranking.hits, ranking.offered[:2])
    )
    return Ranking(hits, shortlist, "sure", vague=False, clear=bool(named) or ranking.clear)


def asks_for_more(
    request: str, ranking: Ranking, unlocked: Sequence[Tool], results: Sequence[Result]
) -> bool:
    """Whether one of these is still to do, and the request names it in words that no call accounts for.

    Or retrieval found it, and it only had to wait for the tool that it `needs`.
    """
    calls = Counter(result.call.id for result in results)
    made = [result.call for result in results if result.ok or calls[result.call.id] >= TRIES]
    used = " ".join(f"{call.name} {list(call.arguments.values())}" for call in made)
    unmet = _words_of(request) - stems_of(used)
    waiting = _waiting(request, ranking.offered)
    left = (tool for tool in unlocked if all(tool.id != call.id for call in made))
    return any(names_of(tool) & unmet or tool.id in waiting for tool in left)


def with_awaited(request: str, ranking: Ranking, result: Result, unlocked: Sequence[Hit]) -> list[Hit]:
    """A wanted tool follows the call that it `needs`, even where the result does not unlock it."""
    done = (result.call.id, result.call.name) if result.ok else ()
    present = {hit.tool.id for hit in unlocked}
    wanted = _wanted(request, ranking, ranking.hits)
    return [*unlocked, *(hit for hit in wanted if hit.tool.needs in done and hit.tool.id not in present)]


def needed_first(request: str, ranking: Ranking, hits: list[Hit], chat: Chat) -> list[Hit]:
    """A wanted tool waits for the one that it `needs`, which leads the offer."""
    wanted = [hit.tool for hit in _wanted(request, ranking, hits)]
    needs = {name for tool in wanted for name in (tool.needs, f"{tool.plugin}.{tool.needs}")}
    needed = [hit for hit in hits if hit.tool.id in needs - {call.id for call in chat.last_calls}]
    return [*needed, *(hit for hit in hits if hit not in needed)] if needed else hits


def without_premature(hits: list[Hit], chat: Chat) -> list[Hit]:
    """Offered beside the tool that it needs, a tool is called in the same reply, before that one's result."""
    called = {call.id for call in chat.last_calls}
    later = {
        (tool.plugin, unlock.tool, name)
        for tool in (hit.tool for hit in hits if hit.tool.id not in called)
        for unlock in tool.unlocks
        for name in (tool.name, tool.id)
    }
    return [hit for hit in hits if (hit.tool.plugin, hit.tool.name, hit.tool.needs) not in later]


def _wanted(request: str, ranking: Ranking, hits: Sequence[Hit]) -> list[Hit]:
    """Those of `hits` that need another tool, and that the request names or is waiting for."""
    due, said = _waiting(request, ranking.offered), _words_of(request)
    return [hit for hit in hits if hit.tool.needs and (hit.tool.id in due or names_of(hit.tool) & said)]


def _waiting(request: str, offered: Sequence[Hit]) -> set[str]:
    """A request for a change wants any such tool, a question none, and another only its best match."""
    intent = intent_of_request(request[:2000])
    if intent == Intent.READ:
        return set()
    if intent in (Intent.UNKNOWN, Intent.ACT):
        offered = [hit for hit in offered if hit.log_prior > offered[0].log_prior - _TIE_NATS]
    return {hit.tool.id for hit in offered if hit.tool.needs}


def _words_of(request: str) -> set[str]:
    return stems_of(_FILE_ENDING.sub("", request[:2000]))


def names_of(tool: Tool) -> set[str]:
    return set(map(stem, keywords(" ".join((spell_out(tool.name), *tool.tags)))))
