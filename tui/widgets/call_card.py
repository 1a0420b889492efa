"""A tool call and its result."""

import json
from dataclasses import dataclass
from functools import partial

from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from pegboard.core.events import ToolCall, ToolResult
from pegboard.core.text import as_seen
from pegboard.core.tools import Arguments
from pegboard.tui.charts import chart_lines
from pegboard.tui.display import (
    DIFF_COLOURS,
    FAINT,
    MUTED,
    chip,
    clipped,
    counted,
    dotted,
    duration,
    literal,
    stacked,
)
from pegboard.tui.remarks import remarks_on
from pegboard.tui.widgets.scrollback import Maker

_CHOOSERS = {"model": "chosen by the model", "retrieval": "chosen by retrieval", "user": "chosen by you"}
_PREVIEW_LINES = 4
_PREVIEW_CHARACTERS = 240
_DRAWN_LINES = 30
_DRAWN_CELLS = 400
_OUTPUT_LINES = 8
_KEPT_OUTPUT = 40_000


def is_search(call: ToolCall | ToolResult) -> bool:
    return (call.plugin, call.name) == ("pegboard", "search_tools")


def _brings_tools(call: ToolCall) -> bool:
    return is_search(call) or (call.plugin, call.name) == ("pegboard", "load_tool")


def chooser(call: ToolCall) -> str:
    return _CHOOSERS[call.chosen_by]


def as_json(arguments: Arguments) -> str:
    return json.dumps(arguments, indent=2, ensure_ascii=False)


class CallCard(Widget, can_focus=True):
    """Shows only the start of the arguments and of the result, so their size costs nothing."""

    BINDINGS = [Binding("enter", "open", "open")]

    @dataclass
    class Opened(Message):
        title: str
        text: str

    def __init__(
        self, call: ToolCall, result: ToolResult | None = None, *, replayed: bool = False, output: str = ""
    ) -> None:
        super().__init__(classes="-search" if _brings_tools(call) else "")
        self.call = call
        self.set_class(call.depth > 0, f"-depth-{min(call.depth, 2)}")
        self.result = result
        self._output = output  # the end of what a shell has written
        self.set_class(bool(result and not result.ok), "-failed")
        self._chooser = "" if replayed else chooser(call)  # a stored call does not say who chose it
        self._label()

    @property
    def remake(self) -> Maker:
        return partial(CallCard, self.call, self.result, replayed=not self._chooser, output=self._output)

    def write(self, output: str) -> None:
        self._output = (self._output + output)[-_KEPT_OUTPUT:]
        self.refresh(layout=True)

    def finish(self, result: ToolResult) -> None:
        self.result = result
        self.set_class(not result.ok, "-failed")
        self._label()
        self.refresh(layout=True)

    def _label(self) -> None:
        colour = "$text-accent" if _brings_tools(self.call) else "$text-primary"
        if self.result is None:
            mark = literal("○ ", colour)
        else:
            mark = literal("✓ ", "$text-success") if self.result.ok else literal("✗ ", "$text-error")
        plugin = "" if _brings_tools(self.call) or not self.call.plugin else f"{self.call.plugin}."
        self.border_title = mark + clipped(plugin, MUTED) + clipped(self.call.name, f"bold {colour}")
        took = duration(self.result.seconds) if self.result and self.result.seconds else ""
        self.border_subtitle = dotted(literal(self._chooser, FAINT), literal(took, FAINT))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._content(width).get_height(self.styles.get_rules(), max(1, width))

    def render(self) -> Content:
        return self._content(self.size.width)

    def _content(self, width: int) -> Content:
        arguments = [
            clipped(name, MUTED, 40) + " " + clipped(json.dumps(value, ensure_ascii=False), limit=160)
            for name, value in list(self.call.arguments.items())[:12]
        ]
        lines = [dotted(*arguments) or literal("no arguments", FAINT)]
        lines += [
            clipped(remark, "$text-warning", 240)
            for remark in remarks_on(self.call.unfounded, self.call.left_out)
        ]
        if self._output:
            lines += _output(self._output, self.result, width)
        elif self.result:
            lines += (
                chart_lines(self.result, width) or _drawn(self.result.display, width) or _preview(self.result)
            )
            lines += map(chip, self.result.images)
        return stacked(*lines)

    def action_open(self) -> None:
        parts: tuple[str, ...] = (
            (self.result.display, self.result.content) if self.result else ("Still running.",)
        )
        if self._output and not (self.result and self.result.seconds):  # it has not ended by itself
            parts = (*parts, as_seen(self._output))
        result = "\n\n".join(filter(None, parts))
        title = f"{self.call.plugin}.{self.call.name}"
        self.post_message(self.Opened(title, f"{as_json(self.call.arguments)}\n\n{result}"))

    def on_click(self) -> None:
        if not self.text_selection:
            self.action_open()


def _drawn(display: str, width: int) -> list[Content]:
    """A table or a diff. Wrapping would scramble it, so long lines are cut."""
    lines = display.rstrip().splitlines()
    colours = DIFF_COLOURS if any(line.startswith("@@ -") for line in lines[:_DRAWN_LINES]) else {}
    shown = [literal(line[:_DRAWN_CELLS], colours.get(line[:1], "")) for line in lines[:_DRAWN_LINES]]
    if len(lines) > _DRAWN_LINES:
        shown.append(literal(f"… open for all {len(lines):,} lines", FAINT))
    return [line.truncate(width or _DRAWN_CELLS, ellipsis=True) for line in shown]


def _output(written: str, result: ToolResult | None, width: int) -> list[Content]:
    """The last lines of a shell's output, and how it ended. The result's own lines end with our remarks."""
    headline, _, rest = result.content.partition("\n") if result else ("", "", "")
    lines = (rest or as_seen(written)).rstrip().split("\n")
    shown = [literal("  … open for more", FAINT)] * (len(lines) > _OUTPUT_LINES)
    for line in lines[-_OUTPUT_LINES:]:
        if rest and line.startswith("[The "):
            shown.append(literal(line[:_DRAWN_CELLS], "$text-warning"))
        else:
            shown.append(
                literal(f"  {line[:_DRAWN_CELLS]}", MUTED).truncate(width or _DRAWN_CELLS, ellipsis=True)
            )
    if result:
        shown.append(literal("→ ", FAINT) + clipped(headline, MUTED if result.ok else "$text-error"))
    return shown


def _preview(result: ToolResult) -> list[Content]:
    content = (result.summary or result.content).strip()
    lines = content[:_PREVIEW_CHARACTERS].replace("\r\n", "\n").split("\n")
    style = MUTED if result.ok else "$text-error"
    shown = [
        literal("  " if number else "→ ", FAINT) + literal(line, style)
        for number, line in enumerate(lines[:_PREVIEW_LINES])
    ]
    if len(lines) > _PREVIEW_LINES or len(content) > _PREVIEW_CHARACTERS:
        shown.append(literal(f"  … open for all {counted(len(content), 'character')}", FAINT))
    return shown if content else [literal("→ no output", FAINT)]
