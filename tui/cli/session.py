"""Running the core from a command, with its progress and problems on standard error."""

from collections.abc import Callable, Coroutine
from typing import TypeVar

from pegboard.core.events import CatalogueChanged, Emit, Error, Event, Notice, Progress
from pegboard.tui.cli.plugins import report_problems
from pegboard.tui.cli.progress import ProgressBars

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
