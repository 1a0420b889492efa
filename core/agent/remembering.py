"""Bringing the remembered facts that a request is about, each once in a context."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, MemoryUsed, Notice
from pegboard.core.memory.facts import MAX_CHARS, PLUGIN, Memory, is_memory_tool
from pegboard.core.memory.relevance import CLOSE, relevant
from pegboard.core.memory.wishes import wish_in
from pegboard.core.messages import Result, User
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.text import one_line, printable
from pegboard.core.tools import Tool

MOST_CHARS = 1200  # of facts, with one request
_MOST_OTHERS = 2  # tools, for what else the request may ask
_OTHERS_PRIOR = -3.0
_TOOLS = (f"{PLUGIN}.remember", f"{PLUGIN}.forget")


class Remembering:
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._fault: PegboardError | None = None
        self._reported = ""

    async def plan(self, request: str, ranking: Ranking) -> tuple[tuple[str, ...], Ranking]:
        """The facts that the model lacks, and the ranking in their light."""
        tools = {t.name: t for t in map(self._toolbox.get, _TOOLS) if t and is_memory_tool(t)}
        if not tools:
            return (), ranking
        found = await asyncio.to_thread(self._search, request)
        held = self._held()
        room = min(MOST_CHARS, self._chat.conversation.usage().size // 2)
        new = _within(room, [fact for fact, _ in found if fact not in held])
        if wish := wish_in(request):
            ranking = _as_wished(ranking, tools.get(wish.tool), is_clear=wish.is_clear)
        elif ranking.verdict == "none":  # a faint chance is too little for a tool that runs unasked
            shortlist = [hit for hit in ranking.shortlist if not is_memory_tool(hit.tool)]
            ranking = replace(ranking, shortlist=shortlist, faint=ranking.faint and bool(shortlist))
        elif ranking.shortlist and is_memory_tool(ranking.shortlist[0].tool):
            ranking = replace(ranking, verdict="doubtful", clear=False)  # as for "how do I remember names?"
        may_answer = not (wish and wish.tool) and any(score >= CLOSE for _, score in found)
        if may_answer and ranking.verdict == "sure" and not ranking.clear:
            ranking = replace(ranking, verdict="doubtful")
        # In the order of their text, so that what was read ahead holds as a draft's scores shift.
        return tuple(sorted(new)), ranking

    async def report(self, request: User, emit: Emit) -> None:
        fault = self._fault
        if fault and fault.message != self._reported:
            emit(Notice(f"No remembered facts are used. {fault.message}", fault.hint))
        self._reported = fault.message if fault else ""
        if request.remembered:
            (tokens,) = await self._chat.conversation.cost([request.background])
            emit(MemoryUsed(list(request.remembered), tokens))

    def _search(self, request: str) -> list[tuple[str, float]]:
        try:
            facts, self._fault = Memory().facts() if self._toolbox.remembers else (), None
        except PegboardError as error:
            facts, self._fault = (), error
        texts = list(dict.fromkeys(_as_read(fact.text) for fact in facts))
        return relevant(request[:2000], texts, self._toolbox.embedder) if texts else []

    def _held(self) -> set[str]:
        """Those that it was given, and those that it has just stored."""
        held: set[str] = set()
        for message in self._chat.conversation.messages:
            if isinstance(message, User):
                held.update(message.remembered)
            elif isinstance(message, Result) and message.ok and message.call.id == _TOOLS[0]:
                held.add(_as_read(message.call.arguments["text"]))
        return held


def _as_wished(ranking: Ranking, tool: Tool | None, *, is_clear: bool) -> Ranking:
    """The memory's other tool goes: they run unasked, and their words are much alike."""
    hits, shortlist = (
        [hit for hit in each if hit.tool.plugin != PLUGIN] for each in (ranking.hits, ranking.shortlist)
    )
    if not tool:
        if shortlist[:1] == ranking.shortlist[:1]:
            return replace(ranking, hits=hits, shortlist=shortlist)
        return replace(ranking, hits=hits, shortlist=[], verdict="none", faint=False, clear=False)
    hits = [replace(hit, log_prior=hit.log_prior + _OTHERS_PRIOR) for hit in hits]
    first = Hit(tool, max((hit.score for hit in ranking.hits), default=1), "asked for", 0)
    others = [hit for hit in hits if any(hit.tool is each.tool for each in ranking.offered)][:_MOST_OTHERS]
    return Ranking([first, *hits], [first, *others], "sure", vague=False, clear=is_clear)


def _as_read(fact: str) -> str:
    return one_line(printable(fact), MAX_CHARS)


def _within(chars: int, facts: Sequence[str]) -> list[str]:
    kept = []
    for fact in facts:
        if len(fact) <= chars:
            kept.append(fact)
            chars -= len(fact)
    return kept
