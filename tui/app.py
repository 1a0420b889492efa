"""The terminal app."""

from collections.abc import Iterable

from textual.actions import SkipAction
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen
from textual.theme import Theme

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.settings_file import SettingsFile
from pegboard.core.text import printable
from pegboard.tui.screens.chat import ChatScreen
from pegboard.tui.theme import DAYLIGHT, WORKSHOP


class PegboardApp(App[None]):
    TITLE = "Pegboard"
    CSS_PATH = "pegboard.tcss"
    BINDINGS = [
        Binding("ctrl+q", "quit", "quit", priority=True),
        Binding("ctrl+c", "interrupt", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", show=False, priority=True),
    ]

    def __init__(self, config: Config, resume: bool | str = False) -> None:
        super().__init__()
        self._config = config
        self._resume = resume
        self.register_theme(WORKSHOP)
        self.register_theme(DAYLIGHT)
        wanted = config.settings.theme
        self.theme = self._kept_theme = (
            wanted if wanted and wanted in self.available_themes else WORKSHOP.name
        )

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen(self._config, resume=self._resume)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        yield SystemCommand(
            "Choose among all themes", "The choice is kept in settings.toml", self.search_themes
        )

    def on_mount(self) -> None:
        if (wanted := self._config.settings.theme) and wanted != self.theme:
            self.notify(printable(f"There is no theme {wanted}. Ctrl+P lists them."), markup=False)
        self.theme_changed_signal.subscribe(self, self._keep_theme)
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))  # `fg` draws nothing

    def action_interrupt(self) -> None:
        if self.screen.get_selected_text() or getattr(self.focused, "selected_text", ""):
            raise SkipAction  # to the binding that copies it
        if isinstance(self.screen, ChatScreen):
            self.screen.interrupt()
        else:
            self.simulate_key("escape")

    def _keep_theme(self, theme: Theme) -> None:
        if theme.name != self._kept_theme:
            self._kept_theme = theme.name
            try:
                SettingsFile(self._config.folders.settings, self._config.settings).set("theme", theme.name)
            except PegboardError as error:
                self.notify(printable(f"{error.message} {error.hint}"), markup=False)
