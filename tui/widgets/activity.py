"""The line above the prompt that says what is being waited for."""

import time

from rich.filesize import decimal
from textual.content import Content
from textual.widget import Widget

from pegboard.core import events
from pegboard.tui.display import FAINT, MUTED, bar, clipped, literal, spread
from pegboard.tui.progress_verbs import VERBS

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.15
_TASKS = (
    "download",
    "convert",
    "load",
    "measure",
    "summarise",
    "read",
    "index",
    "write",
)  # in the order in which they claim the line


class Activity(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._slow: dict[str, events.Progress] = {}
        self._step = ""  # of the running turn

    def begin_turn(self) -> None:
        self._step = "Finding tools"
        self._update()

    def end_turn(self) -> None:
        self._step = ""
        self._slow.pop("read", None)
        self._update()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Progress(finished=True):
                self._slow.pop(event.task, None)
            case events.Progress():
                self._slow[event.task] = event
            case events.Error():
                self._slow.clear()
            case _ if self._step and (step := _step_after(event)) and step != self._step:
                self._step = step
            case _:
                return
        self._update()

    def _update(self) -> None:
        interval = _FRAME_SECONDS if self._step or self._slow else None
        if interval != self.auto_refresh:
            self.auto_refresh = interval
        self.refresh()

    def render(self) -> Content:
        progress = next((self._slow[task] for task in _TASKS if task in self._slow), None)
        if progress and not (progress.task == "index" and self._step):
            doing, amount = f"{VERBS[progress.task]} {progress.subject}", _amount(progress)
        elif self._step:
            doing, amount = self._step, Content()
        else:
            return Content()
        frame = _FRAMES[int(time.monotonic() / _FRAME_SECONDS) % len(_FRAMES)]
        stop = literal("  esc skips" if "measure" in self._slow else "  esc stops" * bool(self._step), FAINT)
        return spread(
            literal(f"{frame} ", "$primary") + clipped(doing, MUTED), amount + stop, self.size.width
        )


def _step_after(event: events.Event) -> str | None:
    match event:
        case events.ToolsOffered() | events.ToolResult():
            return "Reading"
        case events.Prompt() | events.Text():
            return "Writing"
        case events.Thinking():
            return "Thinking"
        case events.ToolCall():
            return f"Running {event.name}"
        case events.ToolProgress():
            share = f"{event.done / event.total:.0%}" if event.total else f"{event.done:g}"
            return f"Running {event.name} · {share} {event.message}"
    return None


def _amount(progress: events.Progress) -> Content:
    if not progress.total:
        return Content()
    spell = decimal if progress.task == "download" else "{:,}".format
    figures = literal(f" {spell(progress.done)} of {spell(progress.total)}", MUTED)
    return bar(progress.done / progress.total, 12, "$primary") + figures
