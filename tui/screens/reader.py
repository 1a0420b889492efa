"""A long text in full: the exact prompt, a call's result, the plugins' problems."""

import asyncio
import textwrap

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.events import Click
from textual.screen import ModalScreen
from textual.widgets import Log

from pegboard.core.text import printable
from pegboard.tui.display import clipped

_LONGEST_PIECE = 20_000  # textwrap takes quadratic time over an unbroken line


class Reader(ModalScreen[None]):
    BINDINGS = [Binding("escape,q,ctrl+o", "dismiss", "close")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._heading = title
        self.text = text

    def compose(self) -> ComposeResult:
        page = Log(auto_scroll=False)  # draws only the lines in view
        page.border_title = clipped(self._heading)
        page.border_subtitle = "↑↓ pgup pgdn home end · esc closes"
        yield page

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    @work(exclusive=True)
    async def _fill(self) -> None:
        page = self.query_one(Log)
        lines = await asyncio.to_thread(_wrapped, self.text, max(10, page.scrollable_content_region.width))
        page.clear().write_lines(lines)

    def on_click(self, event: Click) -> None:
        if event.widget is self:
            self.dismiss()


def _wrapped(text: str, width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(width, drop_whitespace=False, break_on_hyphens=False)
    return [
        row
        for line in printable(text).split("\n")
        for start in range(0, len(line) or 1, _LONGEST_PIECE)
        for row in wrapper.wrap(line[start : start + _LONGEST_PIECE]) or [" "]
    ]
