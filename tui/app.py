"""The terminal app."""

from textual.app import App
from textual.binding import Binding

from pegboard.core.config import Config
from pegboard.tui.screens.chat import ChatScreen
from pegboard.tui.theme import WORKSHOP


class PegboardApp(App[None]):
    TITLE = "Pegboard"
    CSS_PATH = "pegboard.tcss"
    BINDINGS = [Binding("ctrl+q", "quit", "quit", priority=True)]

    def __init__(self, config: Config, resume: bool = False) -> None:
        super().__init__()
        self._config = config
        self._resume = resume
        self.register_theme(WORKSHOP)
        self.theme = WORKSHOP.name

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen(self._config, resume=self._resume)
