"""The panel in one line, for a narrow terminal."""

from textual.content import Content
from textual.widget import Widget

from pegboard.core import events
from pegboard.tui.display import FAINT, MUTED, bar, clipped, counted, dotted, literal, spread
from pegboard.tui.widgets.tokens import figure


class StatusLine(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._catalogue = self._turn = self._likely = self._room = Content()

    def show(self, event: events.Event) -> None:
        match event:
            case events.CatalogueChanged():
                broken = f"✗ {counted(len(event.problems), 'problem')}" if event.problems else ""
                self._catalogue = dotted(
                    literal(counted(event.tools, "tool"), MUTED), literal(broken, "$text-error")
                )
            case events.ToolsLikely():
                self._likely = _names("likely", event.tools, "$text-secondary") if event.tools else Content()
            case events.ToolsOffered():
                self._turn, self._likely = _names("offered", event.tools, "$text-primary"), Content()
            case events.ToolsAdded():
                self._turn = _names("found", event.tools, "$text-accent")
            case events.Usage():
                used = event.system + event.tools + event.chat
                left = literal(f" {figure(max(0, event.size - used), event.estimated)} left", MUTED)
                self._room = bar(used / event.size, 6, "$secondary") + left
            case _:
                return
        self.refresh()

    def forget_turn(self) -> None:
        self._turn = Content()
        self.refresh()

    def render(self) -> Content:
        return spread(dotted(self._catalogue, self._likely or self._turn), self._room, self.size.width)

    async def on_click(self) -> None:
        await self.run_action("screen.command('tools')")


def _names(label: str, tools: list[events.OfferedTool], colour: str) -> Content:
    return literal(f"{label} ", FAINT) + clipped(", ".join(tool.name for tool in tools) or "none", colour)
