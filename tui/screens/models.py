"""The models: their size against free memory, downloading, removing and switching."""

import asyncio

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Input, OptionList, Static
from textual.widgets.option_list import Option
from textual.worker import Worker

from pegboard.core import events
from pegboard.core.config import Config, Settings
from pegboard.core.errors import PegboardError
from pegboard.core.models import choice, inventory, sizes
from pegboard.core.models.registry import ChatEntry, registry
from pegboard.core.models.store import Slot
from pegboard.core.settings_file import SettingsFile
from pegboard.tui.display import FAINT, literal, stacked
from pegboard.tui.widgets.model_facts import model_facts, model_row
from pegboard.tui.widgets.model_work import work_in_progress


class _Models(OptionList):
    BINDINGS = [Binding("enter", "screen.use", "use")]  # a click only highlights, since using may download


class ModelsScreen(Screen[str | None]):
    """Ends with a model to switch to, which is ready, or with None."""

    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        Binding("escape", "back", "back"),
        Binding("g", "get", "download"),
        Binding("d", "default", "make default", tooltip="Start with this model from now on"),
        Binding("x,delete", "remove", "remove", key_display="x"),
        Binding("slash", "other", "other", tooltip="A GGUF's path, or hf:owner/repo:quant"),
    ]
    DEFAULT_CSS = """
    ModelsScreen {
        .list OptionList, .list OptionList:focus { border: none; text-wrap: nowrap; }
        #status { height: auto; max-height: 6; padding: 0 2; }
    }
    """

    def __init__(self, config: Config, current: str | None) -> None:
        super().__init__()
        self._config = config
        self._current = current
        self._slots: list[Slot | None] = []  # by row; None is a heading
        self._typed: list[Slot] = []
        self._defaults: set[str] = set()
        self._free = sizes.free_memory()
        self._doomed: Slot | None = None  # removed if the key is pressed again
        self._download: Worker[None] | None = None
        self.other = Input(placeholder="/ a path, or hf:owner/repo", compact=True)
        self.models, self.facts, self.status = _Models(), Static(), Static(id="status")

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(classes="list") as listing:
                listing.border_title = "Models"
                listing.border_subtitle = f"{sizes.size_text(self._free)} of memory free"
                yield self.other
                yield self.models
            yield VerticalScroll(self.facts, classes="facts")
        yield self.status
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self._fill(self._current)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    @property
    def _slot(self) -> Slot | None:
        return None if self.models.highlighted is None else self._slots[self.models.highlighted]

    @property
    def _busy(self) -> bool:
        return bool(self._download and not self._download.is_finished)

    def _fill(self, highlight: str | None = None) -> None:
        highlight = highlight or (self._slot.entry.name if self._slot else None)
        try:
            slots = {slot.entry.name: slot for slot in (*inventory.slots(self._config), *self._typed)}
            saved = Config(self._config.folders, Settings.read(self._config.folders.settings))
            self._defaults = choice.names_in_use(saved)
            rows = self._rows(list(slots.values()))
        except PegboardError as error:
            self._fail(error)
            return
        self._slots = [slot for slot, _ in rows]
        self.models.set_options(Option(row, disabled=not slot) for slot, row in rows)
        names = [slot and slot.entry.name for slot in self._slots]
        self.models.highlighted = names.index(highlight) if highlight in slots else 1
        self._describe()

    def _rows(self, slots: list[Slot]) -> list[tuple[Slot | None, Content]]:
        width = max(28, self.models.size.width - 1)
        rows: list[tuple[Slot | None, Content]] = []
        for title, for_chat in (("Chat", True), ("\nFinding tools", False)):
            rows.append((None, literal(title, FAINT)))
            for slot in slots:
                if isinstance(slot.entry, ChatEntry) == for_chat:
                    fits = sizes.needed_memory(slot, self._config.settings) <= self._free
                    rows.append((slot, model_row(slot, width, in_use=self._is_in_use(slot), fits=fits)))
        return rows

    def _is_in_use(self, slot: Slot) -> bool:
        embedder = self._config.settings.embedder or registry(self._config).default_embedder
        return slot.entry.name in (self._current, embedder.strip().lower())

    @on(OptionList.OptionHighlighted)
    def _describe(self) -> None:
        if self._doomed and self._slot and self._doomed.folder != self._slot.folder:
            self._doomed = None
            self._say("")
        if slot := self._slot:
            roles = {"in use": self._is_in_use(slot), "the default": slot.entry.name in self._defaults}
            held = [role for role, holds in roles.items() if holds]
            self.facts.update(model_facts(slot, self._config.settings, self._free, held))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        slot = None if self.other.has_focus or self._busy else self._slot
        state = slot.state() if slot else None
        return {
            "use": bool(slot and isinstance(slot.entry, ChatEntry)),
            "get": state not in (None, "ready"),
            "default": state == "ready",
            "remove": bool(slot and slot.folder.exists()),
            "other": not self._busy,
        }.get(action, True)

    def action_back(self) -> None:
        if self._download and self._busy:
            self._download.cancel()
            self._say("Stopped. The download will resume from here.")
        elif self.other.has_focus:
            self.workers.cancel_group(self, "other")
            self._say("")
            self.other.clear()
            self.models.focus()
        else:
            self.dismiss(None)

    def action_other(self) -> None:
        self.other.focus()

    @on(Input.Submitted)
    @work(exclusive=True, group="other")
    async def _take_other(self) -> None:
        try:
            if not (name := self.other.value.strip()):
                self.models.focus()
            elif choice.is_served(name, self._config):
                self.dismiss(name)
            elif entry := registry(self._config).chat_entry(name):
                self._say(f"Looking for {entry.name}…")
                sized = await choice.with_size(entry, self._config)
                self._typed.append(Slot(self._config.folders.models, sized))
                self._say("")
                self._fill(entry.name)
                self.other.clear()
                self.models.focus()
            else:
                self.dismiss(str(choice.own_file(name, self._config).path))
        except PegboardError as error:
            self._fail(error)

    def action_use(self) -> None:
        if (slot := self._slot) and slot.state() == "ready":
            self.dismiss(None if slot.entry.name == self._current else slot.entry.name)
        elif slot:
            self._download = self._fetch(slot, then_use=True)

    def action_get(self) -> None:
        if slot := self._slot:
            self._download = self._fetch(slot, then_use=False)

    def action_default(self) -> None:
        if slot := self._slot:
            key = "model" if isinstance(slot.entry, ChatEntry) else "embedder"
            try:
                SettingsFile(self._config.folders.settings, self._config.settings).set(key, slot.entry.name)
                self._say(f"Pegboard will start with {slot.entry.name} from now on.")
            except PegboardError as error:
                self._fail(error)
            self._fill()

    async def action_remove(self) -> None:
        if not (slot := self._slot):
            return
        doomed, self._doomed = self._doomed, None
        if self._is_in_use(slot):
            self._say(f"{slot.entry.name} is in use. Switch to another first.", "$text-warning")
        elif not doomed:
            self._doomed = slot
            self._say(f"Press x again to delete {slot.entry.name} from the disk.", "$text-warning")
        else:
            try:
                await asyncio.to_thread(slot.remove)
                self._say(f"Removed {slot.entry.name}.")
            except PegboardError as error:
                self._fail(error)
            self._fill()

    @work
    async def _fetch(self, slot: Slot, *, then_use: bool) -> None:
        notice: list[Content] = []

        def show(event: events.Event) -> None:
            if isinstance(event, events.Notice):
                notice[:] = [literal(f"{event.message} {event.hint}", "$text-warning")]
                self.status.update(notice[0])
            elif isinstance(event, events.Progress) and not event.finished:
                line = work_in_progress(event, self.status.size.width - 12) + literal("  esc stops", FAINT)
                self.status.update(stacked(*notice, line))

        self._doomed = None
        self._say(f"Asking for {slot.entry.name}…")
        self.refresh_bindings()
        try:
            await choice.fetch_entry(slot.entry, self._config, show)
            self._say(f"{slot.entry.name} is ready.", "$text-success")
            if then_use and self.is_active:
                self.dismiss(slot.entry.name)
        except PegboardError as error:
            self._fail(error)
        finally:
            self._download = None
            self.call_later(self._fill)

    def _say(self, text: str, style: str = "") -> None:
        self.status.update(literal(text, style))

    def _fail(self, error: PegboardError) -> None:
        self._say(f"{error.message} {error.hint}", "$text-error")
