"""The prompt."""

from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from pegboard.core.events import Event, ModelReady
from pegboard.core.text import printable
from pegboard.tui.display import FAINT, MUTED, clipped, dotted

_NEW_LINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")


class Composer(TextArea):
    """A draft of any number of lines. Enter sends it."""

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self) -> None:
        super().__init__(placeholder="Ask for something", highlight_cursor_line=False)
        self.cursor_blink = False  # blinking would keep an idle app awake

    def on_key(self, event: events.Key) -> None:
        if event.key in _NEW_LINE_KEYS:
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif event.key != "enter":
            return
        elif self.text.strip():
            self.post_message(self.Submitted(self.text.lstrip("\n").rstrip()))
            self.clear()  # at once, or it would take the keys that follow with it
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        # Terminals send a pasted line break as a carriage return.
        event.text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        event.stop()

    def show(self, event: Event) -> None:
        if isinstance(event, ModelReady):
            self.border_subtitle = dotted(clipped(event.name, MUTED), clipped(event.mode, FAINT))

    def give_back(self, text: str) -> None:
        """Undo a submission, in front of whatever has been typed since."""
        self.insert(text, (0, 0))

    def restore(self, text: str) -> None:
        """Put a request back, unless a new draft has been begun."""
        if not self.text:
            self.insert(printable(text))
