"""A toolbox and a model to measure with. No tool runs, and no chat or saved state of the user's is used."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path

from msgspec.structs import replace

from pegboard.core.config import Config
from pegboard.core.engine import protocol
from pegboard.core.engine.local import LocalEngine
from pegboard.core.errors import ModelError
from pegboard.core.evaluation.suite import Suite
from pegboard.core.events import Emit, Event, Text
from pegboard.core.models.choice import ChatModel
from pegboard.core.models.registry import Profile
from pegboard.core.retrieval.ranking import Ranking, Said
from pegboard.core.runtime.dry_runner import DryRunner
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Example, Tool

SEED = 0
CALL_TOKENS = 400  # a measurement waits for no longer call


class _ProseLimitError(Exception):
    pass


class BriefEngine(LocalEngine):
    """Seeded, and stops a reply after `prose_tokens` of prose. A call is written to its end."""

    def __init__(self, engine: LocalEngine, profile: Profile, prose_tokens: int) -> None:
        super().__init__(engine.process, engine.loaded, profile, engine.thinking)
        self.seed = SEED
        self.last_prompt: list[int] = []
        self.tokens_written = 0
        self._prose_tokens = prose_tokens
        self._prose_written = 0

    def listening(self, emit: Emit) -> Emit:
        """The agent must emit through this: in every call format, its text events are what is prose."""

        def listen(event: Event) -> None:
            self._prose_written += isinstance(event, Text)
            emit(event)

        return listen

    async def run(
        self,
        job: protocol.Read | protocol.Generate,
        stream: Callable[[protocol.Update], None] | None = None,
    ) -> bool:
        if isinstance(job, protocol.Read):
            return await super().run(job)
        self.last_prompt, self._prose_written = job.tokens, 0

        def watch(update: protocol.Update) -> None:
            assert stream
            stream(update)
            if isinstance(update, protocol.Written):
                self.tokens_written += len(update.tokens)
                if self._prose_written >= self._prose_tokens:
                    raise _ProseLimitError

        if not self.thinking:
            job = replace(job, max_tokens=min(job.max_tokens, self._prose_tokens + CALL_TOKENS))
        try:
            finished = await self.process.request(job, protocol.Finished, watch)
        except _ProseLimitError:
            return False
        self.reading_speed = finished.reading_speed
        return finished.complete


class HoldingToolbox(Toolbox):
    """Can act as if no tool had the example `held_out`."""

    held_out: str | None = None

    async def rank(self, text: str, history: Sequence[Said] = ()) -> Ranking:
        if self.held_out is None:
            return await super().rank(text, history)
        return await asyncio.to_thread(self.retriever.rank, text, history, without=self.held_out)

    def worked_examples(self, tool: Tool) -> list[Example]:
        return [example for example in super().worked_examples(tool) if example.ask != self.held_out]


@asynccontextmanager
async def fresh_engine(model: ChatModel, config: Config) -> AsyncIterator[LocalEngine]:
    with tempfile.TemporaryDirectory() as scratch:
        apart = replace(config, folders=replace(config.folders, cache=Path(scratch)))
        async with aclosing(await LocalEngine.start(model, apart)) as engine:
            yield engine


@asynccontextmanager
async def indexed(suite: Suite, config: Config, emit: Emit) -> AsyncIterator[HoldingToolbox]:
    """Only the cache of vectors is shared with the user's chats."""
    with tempfile.TemporaryDirectory() as scratch:
        if not suite.is_installed:
            config = replace(config, folders=replace(config.folders, data=Path(scratch)))
        with closing(HoldingToolbox(config, suite.sources, DryRunner())) as toolbox:
            await toolbox.index(suite.tools, emit)
            if toolbox.embedder is None:
                raise ModelError("Nothing is measured without the embedder.", "Run `pegboard models pull`.")
            await toolbox.rank("A first request loads what later ones share.")
            yield toolbox
