"""The tools that a chat can reach: finding them, and running them."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from pegboard.core.agent.calls import ToolRunner
from pegboard.core.agent.own_tools import OWN_TOOLS
from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Notice, Progress
from pegboard.core.models.choice import embedding_model
from pegboard.core.retrieval.embedder import Embedder
from pegboard.core.retrieval.lessons import Lesson
from pegboard.core.retrieval.ranking import Ranking, Said
from pegboard.core.retrieval.retriever import Retriever
from pegboard.core.tools import Arguments, Example, Outcome, Tool


class Runner(Protocol):
    def is_denied(self, tool: Tool) -> bool: ...

    async def run(self, tool: Tool, arguments: Arguments) -> Outcome: ...


class Toolbox:
    def __init__(self, config: Config, folders: Sequence[Path], runner: Runner) -> None:
        self.retriever = Retriever(config, folders)
        self.runner = runner
        self.embedder: Embedder | None = None
        self.tools: Mapping[str, Tool] = {}
        self._config = config
        self._lessons: list[Lesson] = []
        self._tried_embedder = False
        self._stop = threading.Event()
        self._indexing = threading.Lock()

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
            await asyncio.to_thread(self._sync, tools, progress, stop)
        except asyncio.CancelledError:
            stop.set()
            raise
        finally:
            if reported >= 0:
                emit(Progress("index", "tools", len(tools), len(tools), finished=True))

    async def rank(self, text: str, history: Sequence[Said] = ()) -> Ranking:
        ranking = await asyncio.to_thread(self.retriever.rank, text, history)
        # The index may be a moment behind the catalogue.
        hits = [hit for hit in ranking.hits if self.get(hit.tool.id)]
        shortlist = [hit for hit in ranking.shortlist if self.get(hit.tool.id)]
        return replace(
            ranking, hits=hits, shortlist=shortlist, verdict=ranking.verdict if shortlist else "none"
        )

    def get(self, tool_id: str) -> Tool | None:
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

    def _sync(
        self, tools: Mapping[str, Tool], progress: Callable[[int, int], None], stop: threading.Event
    ) -> None:
        with self._indexing:
            if not stop.is_set():
                allowed = [tool for tool in tools.values() if not self.runner.is_denied(tool)]
                self.retriever.sync(allowed, self.embedder, progress, stop)
                self._lessons = self.retriever.lessons.all()

    async def _load_embedder(self, emit: Emit) -> None:
        try:
            self.embedder = await asyncio.to_thread(Embedder, await embedding_model(self._config, emit))
        except PegboardError as error:
            emit(Notice(error.message, f"Tools are found by their words alone for now. {error.hint}"))
        self._tried_embedder = True


@asynccontextmanager
async def installed_tools(config: Config, emit: Emit) -> AsyncIterator[Toolbox]:
    """The user's tools, fully indexed, for commands that only rank them."""
    catalogue = Catalogue(config)
    catalogue.scan()
    emit(catalogue.summary())
    with closing(Toolbox(config, catalogue.folders, ToolRunner(config, catalogue, None))) as toolbox:
        await toolbox.index(catalogue.tools, emit)
        yield toolbox
