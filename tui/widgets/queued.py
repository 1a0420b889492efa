"""The requests that wait for the running turn to end."""

from textual.content import Content
from textual.widget import Widget

from pegboard.tui.display import FAINT, MUTED, clipped, literal, stacked

_MOST_SHOWN = 3


class Queued(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.requests: list[str] = []

    def add(self, text: str) -> None:
        self.requests.append(text)
        self.refresh(layout=True)

    def take(self, count: int | None = None) -> list[str]:
        taken = self.requests[:count]
        del self.requests[:count]
        self.refresh(layout=True)
        return taken

    def get_content_height(self, *_: object) -> int:
        return min(len(self.requests), _MOST_SHOWN + 1)

    def render(self) -> Content:
        lines = [literal("queued  ", FAINT) + clipped(text, MUTED) for text in self.requests[:_MOST_SHOWN]]
        if rest := len(self.requests[_MOST_SHOWN:]):
            lines.append(literal(f"        and {rest:,} more", FAINT))
        return stacked(*(line.truncate(self.size.width, ellipsis=True) for line in lines))
