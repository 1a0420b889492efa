"""The stored chats: searching, opening, branching, renaming, exporting and deleting them."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widgets import Button, Footer, Input, OptionList, Static

from pegboard.core.chats.export import to_file
from pegboard.core.chats.store import LONGEST_TITLE, NEW_CHAT, ChatStore, Summary
from pegboard.core.errors import PegboardError
from pegboard.core.messages import Message, Reply, Result, User
from pegboard.core.text import printable
from pegboard.tui.display import FAINT, MUTED, clipped, counted, dotted, literal, stacked

MOST_LISTED = 300
_PREVIEWED = 8


class ChatsScreen(Screen[str | None]):
    """Dismisses with what `Assistant.open_chat` should open: NEW_CHAT if the current one was deleted."""

    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    ChatsScreen .list OptionList { border: none; text-wrap: nowrap; text-overflow: ellipsis; }
    ChatsScreen .list OptionList > .option-list--option-highlighted {
        color: $foreground; background: $primary 25%; text-style: none;
    }
    """
    BINDINGS = [
        Binding("escape", "back", "back"),
        Binding("slash", "search", "search", priority=True),  # before the keys typed after it
        Binding("enter", "open", "open", priority=True),
        Binding("b", "branch", "branch", tooltip="Go on in a copy of the chat"),
        Binding("r", "rename", "rename"),
        Binding("e", "export(False)", "export", tooltip="Write it as Markdown to the working folder"),
        Binding("j", "export(True)", "json", tooltip="Write it as JSON to the working folder"),
        Binding("d,delete", "delete", "delete"),
        Binding("down", "browse", show=False),
    ]

    def __init__(self, store: ChatStore, current: str | None) -> None:
        super().__init__()
        self._store = store
        self._current = current
        self._found: list[Summary] = []
        self.search = Input(placeholder="Search the chats", compact=True, max_length=200)
        self.chats, self.preview = OptionList(), Static()

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Vertical(self.search, self.chats, classes="list")
            yield VerticalScroll(self.preview, classes="facts")
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self._fill()

    @on(Input.Changed)
    def _search(self) -> None:
        self._fill()

    def _fill(self, at: int = 0) -> None:
        with self._reporting():
            self._found = self._store.summaries(self.search.value)
        listed = self._found[:MOST_LISTED]
        of = f"{len(listed)} of " * (len(self._found) > len(listed))
        self.query_one(".list").border_title = f"Chats · {of}{len(self._found):,}"
        self.chats.set_options([self._row(each) for each in listed])
        self.chats.highlighted = min(at, len(listed) - 1) if listed else None
        self._describe()

    def _row(self, chat: Summary) -> Content:
        mark = literal("● " * (chat.id == self._current), "$secondary")
        return stacked(mark + clipped(chat.title), clipped(chat.excerpt, MUTED) or _facts(chat))

    @on(OptionList.OptionHighlighted)
    def _describe(self) -> None:
        self.refresh_bindings()
        if not (chat := self._chosen):
            empty = "No chat holds all those words." if self.search.value else "There is no chat yet."
            self.preview.update(literal(empty, MUTED))
            return
        lines = [clipped(chat.title, "bold $primary"), dotted(_facts(chat), literal(chat.id, FAINT))]
        if chat.excerpt:
            lines += [Content(), literal("Found: ", "$accent") + clipped(chat.excerpt)]
        with self._reporting():
            said = list(self._store.messages(chat.id).values())
            if len(said) > _PREVIEWED:
                lines += [Content(), literal(f"… {counted(len(said) - _PREVIEWED, 'message')} before", FAINT)]
            lines += [line for message in said[-_PREVIEWED:] for line in _lines(message)]
        self.preview.update(stacked(*lines))

    @property
    def _chosen(self) -> Summary | None:
        return None if self.chats.highlighted is None else self._found[self.chats.highlighted]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("branch", "rename", "export", "delete"):
            return bool(self._chosen) and self.focused is not self.search
        return action != "search" or self.focused is not self.search

    def action_back(self) -> None:
        if self.search.value or self.search.has_focus:
            self.search.clear()
            self.chats.focus()
        else:
            self.dismiss(NEW_CHAT if self._current == NEW_CHAT else None)

    def action_search(self) -> None:
        self.set_focus(self.search)

    def action_browse(self) -> None:
        self.chats.focus()

    @on(OptionList.OptionSelected)
    def action_open(self) -> None:
        if chat := self._chosen:
            self.dismiss(chat.id)

    def action_branch(self) -> None:
        if chat := self._chosen:
            with self._reporting():
                self.dismiss(self._store.branch(chat.id))

    def action_export(self, json: bool) -> None:
        if chat := self._chosen:
            with self._reporting():
                path = to_file(self._store, chat.id, Path.cwd(), json=json)
                self.notify(printable(f"Wrote {path}"), markup=False)

    def action_rename(self) -> None:
        def rename(title: str | None) -> None:
            if chat and title is not None:
                with self._reporting():
                    self._store.rename(chat.id, title)
                self._fill(self.chats.highlighted or 0)

        if chat := self._chosen:
            self.app.push_screen(_Rename(chat), rename)

    def action_delete(self) -> None:
        def delete(agreed: bool | None) -> None:
            if chat and agreed:
                with self._reporting():
                    self._store.delete(chat.id)
                    self._current = NEW_CHAT if chat.id == self._current else self._current
                self._fill(self.chats.highlighted or 0)

        if chat := self._chosen:
            self.app.push_screen(_Delete(chat), delete)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except PegboardError as error:
            self.notify(printable(f"{error.message} {error.hint}"), markup=False, severity="error")


class _Rename(ModalScreen[str | None]):
    DEFAULT_CSS = "_Rename { align: center middle; background: $background 70%; }"
    BINDINGS = [Binding("escape", "dismiss", "cancel")]

    def __init__(self, chat: Summary) -> None:
        super().__init__()
        self._chat = chat

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Rename the chat", "enter saves · esc cancels"
            yield Input(printable(self._chat.title), max_length=LONGEST_TITLE, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class _Delete(ModalScreen[bool]):
    AUTO_FOCUS = "#keep"
    DEFAULT_CSS = "_Delete { align: center middle; background: $background 70%; }"
    BINDINGS = [
        Binding("escape,n", "dismiss(False)", "keep"),
        Binding("y", "dismiss(True)", "delete"),
        Binding("left,right", "app.focus_next", show=False),
    ]

    def __init__(self, chat: Summary) -> None:
        super().__init__()
        self._chat = chat

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Delete this chat for good?"
            yield Static(stacked(clipped(self._chat.title, "bold"), _facts(self._chat)))
            with Horizontal(classes="choices"):
                yield Button("y Delete", id="delete", compact=True)
                yield Button("n Keep", id="keep", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "delete")


def _facts(chat: Summary) -> Content:
    then = datetime.fromtimestamp(chat.updated)
    when = f"today {then:%H:%M}" if then.date() == datetime.now().date() else f"{then:%Y-%m-%d}"
    return dotted(literal(when, MUTED), literal(counted(chat.messages, "message"), MUTED))


def _lines(message: Message) -> list[Content]:
    match message:
        case User():
            return [Content(), literal("› ", "$secondary") + clipped(message.text, "bold", 160)]
        case Reply() if message.text:
            return [clipped(message.text, limit=200)]
        case Result():
            return [clipped(f"{'→' if message.ok else '✗'} {message.call.id}", MUTED, 80)]
    return []
