"""The tools that a chat can reach: finding them, and running them."""

import asyncio
import copy
import threading
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Notice, Progress
from pegboard.core.models.choice import embedding_model
from pegboard.core.retrieval.contents import RetrieverWithContents
from pegboard.core.retrieval.embedder import Embedder
from pegboard.core.retrieval.lessons import Lesson
from pegboard.core.retrieval.ranking import Hit, Ranking, Said
from pegboard.core.retrieval.words import keywords
from pegboard.core.runtime.feeds import Feeds
from pegboard.core.runtime.likeness import Likeness
from pegboard.core.runtime.own_tools import OWN_TOOLS
from pegboard.core.runtime.runner import Supplies, ToolRunner
from pegboard.core.tools import Approver, Arguments, Example, Outcome, Tool

MAX_TERMS = 40
_RANKED_FOR_A_BRANCH = 200
_NATS_A_COSINE = 15


class Runner(Protocol):
    def is_denied(self, tool: Tool) -> bool: ...

    def obstacle(self, tool: Tool) -> str: ...

    async def run(self, tool: Tool, arguments: Arguments, supplies: Supplies) -> Outcome: ...

    async def read(self, tool: Tool, arguments: Arguments, held: frozenset[str]) -> Outcome: ...

    async def reads_unasked(self, tool: Tool, arguments: Arguments, held: frozenset[str]) -> bool: ...


class Toolbox:
    remembers = True  # its chats are given the user's remembered facts

    def __init__(self, config: Config, folders: Sequence[Path], runner: Runner) -> None:
        self.retriever = RetrieverWithContents(config, folders)
        self.runner = runner
        self.embedder: Embedder | None = None
        self.tools: Mapping[str, Tool] = {}
        self.feeds = Feeds(runner.read)
        self._config = config
        self._likeness = Likeness(None)
        self._only: list[Tool] | None = None
        self._reachable: set[str] = set()
        self._lessons: list[Lesson] = []
        self._tried_embedder = False
        self._stop = threading.Event()
        self._indexing = threading.Lock()
        self._amending = asyncio.Lock()
        self._indexed: Mapping[str, Tool] = {}
        self._finished: threading.Event | None = None  # the `_stop` of the last `index` that came to its end

    async def index(self, tools: Mapping[str, Tool], emit: Emit) -> None:
        """Make `tools` the ones to find. Keyword search serves until they are embedded."""
        self._stop.set()
        self._stop = stop = threading.Event()
        self.tools = tools
        if not self._tried_embedder:
            await self._load_embedder(emit)
        loop = asyncio.get_running_loop()
        reported = -1

        def progress(done: int, total: int) -> None:
            nonlocal reported
            if (percent := 100 * done // max(total, 1)) > reported:
                reported = percent
                loop.call_soon_threadsafe(emit, Progress("index", "tools", done, total))

        try:
            await asyncio.to_thread(self._sync, tools, await self._with_terms(tools), progress, stop)
        except asyncio.CancelledError:
            stop.set()
            raise
        finally:
            if reported >= 0:
                emit(Progress("index", "tools", len(tools), len(tools), finished=True))

    async def amend(self, tools: Mapping[str, Tool], touched: Collection[str]) -> bool:
        """As `index` under the same rules, where only the `touched` ids differ from the tools last given.

        If it says no, call `index`.
        """
        self.tools, stop = tools, self._stop
        async with self._amending:  # which keeps them in order
            return self._finished is stop and await asyncio.to_thread(self._amend, tools, touched, stop)

    @property
    def max_tools(self) -> int:
        return self._config.settings.max_tools

    async def rank(self, text: str, history: Sequence[Said] = ()) -> Ranking:
        if self._only is not None:
            return await self.rank_each(text, [self._only])
        ranking = await asyncio.to_thread(self._rank_within_reach, text, history)
        # The index may be a moment behind the catalogue.
        hits = [hit for hit in ranking.hits if self.get(hit.tool.id)]
        shortlist = [hit for hit in ranking.shortlist if self.get(hit.tool.id)]
        return replace(
            ranking, hits=hits, shortlist=shortlist, verdict=ranking.verdict if shortlist else "none"
        )

    def _rank_within_reach(self, text: str, history: Sequence[Said]) -> Ranking:
        ranking = self.retriever.rank(text, history)
        away = [
            replace(hit, away=why) for hit in ranking.shortlist if (why := self.runner.obstacle(hit.tool))
        ]
        if not away:
            return ranking
        reachable = self.retriever.rank(text, history, skip=self.runner.obstacle)
        return replace(reachable, away=away if ranking.offered else [])

    async def rank_each(self, text: str, groups: Sequence[Sequence[Tool]]) -> Ranking:
        """The best few of every group, where it is settled that one of them is wanted."""
        most = max(self.max_tools // len(groups), 2)
        chosen: dict[str, tuple[float, Tool]] = {}
        for group in groups:
            tools = [tool for tool in group if not self.runner.obstacle(tool)]
            if len(tools) > 4 * most:  # too many to compare one by one
                ranking = await asyncio.to_thread(self.retriever.rank, text, limit=_RANKED_FOR_A_BRANCH)
                places = {hit.tool.id: place for place, hit in enumerate(ranking.hits)}
                tools = sorted(tools, key=lambda tool: places.get(tool.id, len(places)))[: 4 * most]
            scored = zip(await self.closeness(text, tools), tools, strict=True)
            chosen |= {pair[1].id: pair for pair in sorted(scored, key=lambda pair: -pair[0])[:most]}
        ranked = sorted(chosen.values(), key=lambda pair: -pair[0])
        hits = [
            Hit(tool, max(score, 0), "meaning", _NATS_A_COSINE * (score - ranked[0][0]))
            for score, tool in ranked
        ]
        return Ranking(hits, hits, "sure" if hits else "none", vague=False)

    async def closeness(self, text: str, tools: Sequence[Tool]) -> list[float]:
        return await asyncio.to_thread(self._likeness.of, text, tools)

    def narrowed(self, tools: Sequence[Tool], finish: Tool | None) -> "Toolbox":
        """A sub-agent's view: only these tools are found and run."""
        view = copy.copy(self)
        view._only = [tool for tool in tools if not self.runner.is_denied(tool)]
        view._reachable = {tool.id for tool in (*tools, finish, *OWN_TOOLS.values()) if tool}
        return view

    def get(self, tool_id: str) -> Tool | None:
        if self._only is not None and tool_id not in self._reachable:
            return None
        tool = OWN_TOOLS.get(tool_id) or self.tools.get(tool_id)
        return tool if tool and (tool_id in OWN_TOOLS or not self.runner.is_denied(tool)) else None

    def worked_examples(self, tool: Tool) -> list[Example]:
        learned = [
            Example(lesson.request, lesson.arguments)
            for lesson in self._lessons
            if lesson.tool_id == tool.id and lesson.kind == "pick"
        ]
        return [example for example in (*tool.examples, *learned) if example.arguments is not None]

    def close(self) -> None:
        self._stop.set()
        with self._indexing:
            self.retriever.close()

    async def _with_terms(self, tools: Mapping[str, Tool]) -> list[Tool]:
        """For the index, a tool's live terms are examples, and their new words are tags."""

        async def extended(tool: Tool) -> Tool:
            assert tool.terms
            fed = await self.feeds.values(tool, tool.terms, {}, tools)
            terms = [Example(str(term)) for term in fed.values[: max(MAX_TERMS - len(tool.examples), 0)]]
            own, new = ({*keywords(" ".join(e.ask for e in each))} for each in (tool.examples, terms))
            return replace(tool, examples=(*tool.examples, *terms), tags=(*tool.tags, *sorted(new - own)))

        fed = await asyncio.gather(*(extended(tool) for tool in tools.values() if tool.terms))
        return [*(tool for tool in tools.values() if not tool.terms), *fed]

    def _sync(
        self,
        given: Mapping[str, Tool],
        tools: Sequence[Tool],
        progress: Callable[[int, int], None],
        stop: threading.Event,
    ) -> None:
        with self._indexing:
            if not stop.is_set():
                allowed = [tool for tool in tools if not self.runner.is_denied(tool)]
                self.retriever.sync(allowed, self.embedder, progress, stop)
                self._indexed, self._finished = given, stop
                self._lessons = self.retriever.lessons.all()

    def _amend(self, tools: Mapping[str, Tool], touched: Collection[str], stop: threading.Event) -> bool:
        with self._indexing:
            if self._finished is not stop or stop.is_set():
                return False
            before = self._indexed
            changed = sorted(id for id in touched if before.get(id) is not tools.get(id))
            gone, new = ([each[id] for id in changed if id in each] for each in (before, tools))
            allowed = [tool for tool in new if not self.runner.is_denied(tool)]
            if any(tool.terms for tool in new) or not self.retriever.amend(gone, allowed):
                self._finished = None
                return False
            self._indexed = tools
            return True

    async def _load_embedder(self, emit: Emit) -> None:
        try:
            self.embedder = await asyncio.to_thread(Embedder, await embedding_model(self._config, emit))
            self._likeness = Likeness(self.embedder)
        except PegboardError as error:
            emit(Notice(error.message, f"Tools are found by their words alone for now. {error.hint}"))
        self._tried_embedder = True


@asynccontextmanager
async def installed_tools(
    config: Config, emit: Emit, approver: Approver | None = None
) -> AsyncIterator[Toolbox]:
    """The user's tools, fully indexed, for commands that only rank them."""
    catalogue = Catalogue(config)
    catalogue.scan()
    async with aclosing(ToolRunner(config, catalogue, approver, emit)) as runner:
        await runner.servers.list_new(patient=False)
        emit(catalogue.summary())
        with closing(Toolbox(config, catalogue.sources, runner)) as toolbox:
            await toolbox.index(catalogue.tools, emit)
            yield toolbox
