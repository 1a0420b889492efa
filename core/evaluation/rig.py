"""A toolbox to measure with. No tool runs, and no chat or memory of the user's is used."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path

from msgspec.structs import replace

from pegboard.core.agent.authoring import Author
from pegboard.core.config import Config
from pegboard.core.engine.local import LocalEngine
from pegboard.core.errors import ModelError
from pegboard.core.evaluation.suite import Suite
from pegboard.core.events import Emit
from pegboard.core.models.choice import chat_model
from pegboard.core.retrieval.ranking import Ranking, Said
from pegboard.core.retrieval.written import FILE, WrittenExamples
from pegboard.core.runtime.dry_runner import DryRunner
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Example, Tool


class HoldingToolbox(Toolbox):
    """Can act as if no tool had the example `held_out`."""

    held_out: str | None = None
    remembers = False

    async def rank(self, text: str, history: Sequence[Said] = ()) -> Ranking:
        if self.held_out is None:
            return await super().rank(text, history)
        return await asyncio.to_thread(self.retriever.rank, text, history, without=self.held_out)

    def worked_examples(self, tool: Tool) -> list[Example]:
        return [example for example in super().worked_examples(tool) if example.ask != self.held_out]


@asynccontextmanager
async def indexed(suite: Suite, config: Config, emit: Emit) -> AsyncIterator[HoldingToolbox]:
    """Only the cache of vectors is shared with the user's chats."""
    with tempfile.TemporaryDirectory() as scratch:
        if not suite.is_installed:
            config = replace(config, folders=replace(config.folders, data=Path(scratch)))
        with closing(HoldingToolbox(config, suite.sources, DryRunner())) as toolbox:
            if not suite.is_installed:
                written = WrittenExamples(config.folders.cache / "eval" / FILE)
                toolbox.retriever.written = written if suite.has_written else None
            await toolbox.index(suite.tools, emit)
            if toolbox.embedder is None:
                raise ModelError("Nothing is measured without the embedder.", "Run `pegboard models pull`.")
            await toolbox.rank("A first request loads what later ones share.")
            yield toolbox


async def with_written_examples(suite: Suite, config: Config, emit: Emit) -> Suite:
    """The model writes what an earlier run has not, as it would in an idle chat."""
    # The sources name the index, in which these tools would otherwise take the place of the bare ones.
    suite = replace(suite, has_written=True, sources=(*suite.sources, Path("written")))
    async with indexed(suite, config, emit) as toolbox:
        if tools := await asyncio.to_thread(toolbox.retriever.without_examples):
            async with aclosing(await LocalEngine.start(await chat_model(config, emit), config)) as engine:
                await Author(engine, toolbox.retriever, emit).write(tools)
    return suite
