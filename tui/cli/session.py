"""Running the core from a command, with its progress and problems on standard error."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, TypeVar

from pegboard.core.config import Config
from pegboard.core.events import CatalogueChanged, Emit, Error, Event, Notice, Progress
from pegboard.core.tools import Plugin
from pegboard.tui.cli.output import report_problems
from pegboard.tui.cli.progress import ProgressBars

if TYPE_CHECKING:
    from pegboard.core.catalogue.catalogue import Catalogue
    from pegboard.core.runtime.runner import ToolRunner

Result = TypeVar("Result")


def run_with_events(work: Callable[[Emit], Coroutine[None, None, Result]]) -> Result:
    import asyncio

    with ProgressBars() as bars:

        def emit(event: Event) -> None:
            match event:
                case Progress():
                    bars(event)
                case CatalogueChanged():
                    report_problems(event.problems)
                case Notice() | Error():
                    bars.report(event.message, event.hint)

        return asyncio.run(work(emit))


def scanned(config: Config) -> "Catalogue":
    from pegboard.core.catalogue.catalogue import Catalogue

    catalogue = Catalogue(config)
    catalogue.scan()
    return catalogue


@asynccontextmanager
async def running(config: Config, emit: Emit) -> "AsyncIterator[tuple[Catalogue, ToolRunner]]":
    """The catalogue and a runner that asks on the terminal."""
    from pegboard.core.runtime.runner import ToolRunner
    from pegboard.tui.cli.approve import terminal_approver

    catalogue = scanned(config)
    async with aclosing(ToolRunner(config, catalogue, terminal_approver(), emit)) as runner:
        yield catalogue, runner


def listed_catalogue(config: Config, wanted: Callable[[Plugin], bool] | None = None) -> "Catalogue":
    """With the tools of its new servers, and a problem for each server that gave none."""
    catalogue = scanned(config)
    if not (new := [plugin for plugin in catalogue.plugins.values() if plugin.server and not plugin.listed]):
        return catalogue
    import asyncio

    from pegboard.core.runtime.runner import ToolRunner
    from pegboard.tui.cli.approve import terminal_approver

    async def list_them() -> None:
        async with aclosing(ToolRunner(config, catalogue, terminal_approver())) as runner:
            only = {plugin.name for plugin in new if wanted(plugin)} if wanted else None
            await runner.servers.list_new(patient=False, only=only)

    asyncio.run(list_them())
    return catalogue
