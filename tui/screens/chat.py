"""The main screen: it hands the user's actions to the assistant, and its events to the widgets."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from textual import events as ui
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Footer
from textual.worker import Worker

from pegboard.core import events, messages
from pegboard.core.assistant import Assistant
from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.text import printable
from pegboard.core.tools import Answer, Approval
from pegboard.tui.screens.approval import ApprovalDialog
from pegboard.tui.screens.plugins import PluginsScreen
from pegboard.tui.screens.reader import Reader
from pegboard.tui.widgets.activity import Activity
from pegboard.tui.widgets.call_card import CallCard
from pegboard.tui.widgets.catalogue import CatalogueSummary
from pegboard.tui.widgets.composer import Composer
from pegboard.tui.widgets.status_line import StatusLine
from pegboard.tui.widgets.tokens import TokenMeter
from pegboard.tui.widgets.tool_list import ToolList
from pegboard.tui.widgets.transcript import Transcript


class ChatScreen(Screen[None]):
    AUTO_FOCUS = "Composer"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide"), (150, "-wider")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]
    BINDINGS = [
        Binding("ctrl+t", "tools", "tools", tooltip="Go to the panel's tools, to use or pin one"),
        Binding("ctrl+r", "retry", "retry", tooltip="Run the last request again through search_tools"),
        Binding("ctrl+g", "mark_wrong", "wrong", tooltip="Mark the last call as the wrong tool"),
        Binding("ctrl+o", "show_prompt", "prompt", tooltip="Show the exact prompt that was last sent"),
        Binding("ctrl+n", "new_chat", "new", tooltip="Start a new chat"),
        Binding("f3", "plugins", "plugins", tooltip="Browse the plugins, their rules and their servers"),
        Binding("escape", "back", "stop", show=False),
        Binding("pageup", "page(-1)", "scroll up", show=False, priority=True),
        Binding("pagedown", "page(1)", "scroll down", show=False, priority=True),
    ]

    def __init__(self, config: Config, *, resume: bool) -> None:
        super().__init__()
        self.assistant = Assistant(config, self.show, self.approve)
        self._resume = resume
        self._opened = asyncio.Event()
        self._turn: Worker[None] | None = None
        self.transcript, self.activity, self.composer = Transcript(), Activity(), Composer()
        self.catalogue, self.tools, self.meter = CatalogueSummary(), ToolList(), TokenMeter()
        self.status = StatusLine()

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Vertical(self.transcript, self.activity, self.composer, self.status, id="chat")
            yield Vertical(Vertical(self.catalogue, self.tools, id="board"), self.meter, id="panel")
        yield Footer()

    def on_mount(self) -> None:
        self._start()

    async def on_unmount(self) -> None:
        await self.assistant.aclose()

    @work
    async def _start(self) -> None:
        await self._reporting(self.assistant.start(resume=self._resume))
        if self.assistant.messages:
            self.transcript.replay(self.assistant.messages, keep_notes=True)
        self.tools.show_pins(self.assistant.pinned)
        self._opened.set()

    # What the assistant calls

    def show(self, event: events.Event) -> None:
        if self.transcript.is_running:  # the assistant outlasts the widgets at exit
            for view in (self.transcript, self.activity, self.composer, self.status):
                view.show(event)
            for section in (self.catalogue, self.tools, self.meter):
                section.show(event)
            for screen in self.app.screen_stack:
                if isinstance(screen, PluginsScreen):
                    screen.show(event)
            if isinstance(event, events.CatalogueCost) and self.composer.text:
                self._draft()  # the model or the tools have changed since it was typed

    async def approve(self, approval: Approval) -> Answer:
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def closed(answer: Answer | None) -> None:
            if answer is None and self._turn and approval.tool.name:
                self._turn.cancel()
            if not answered.done():
                answered.set_result(answer or "deny")

        dialog = ApprovalDialog(approval)
        self.app.push_screen(dialog, closed)
        try:
            return await answered
        finally:
            if answered.cancelled() and dialog.is_active:
                dialog.dismiss("deny")

    # Turns

    @property
    def busy(self) -> bool:
        return self._turn is not None and not self._turn.is_finished

    @on(Composer.Changed)
    def _draft(self) -> None:
        if self._opened.is_set():
            self.assistant.draft(self.composer.text)

    @on(Composer.Submitted)
    def _send(self, event: Composer.Submitted) -> None:
        if self._is_free():
            self._run_turn(event.text, partial(self.assistant.ask, event.text))
        else:
            self.composer.give_back(event.text)

    @on(ToolList.Picked)
    def _pick(self, event: ToolList.Picked) -> None:
        self._retry(partial(self.assistant.retry, tool=event.tool))

    def action_retry(self) -> None:
        self._retry(partial(self.assistant.retry, search=True))

    def _retry(self, retry: Callable[[], Awaitable[object]]) -> None:
        if (request := self._last_request()) is not None:
            self._return_to_prompt()
            self._run_turn(request, retry, again=True)

    def _run_turn(self, request: str, run: Callable[[], Awaitable[object]], *, again: bool = False) -> None:
        async def turn() -> None:
            stopped = True
            before: list[messages.Message] | None = None
            self.activity.begin_turn()
            try:
                await self._opened.wait()
                before = self.assistant.messages
                if again:
                    self.transcript.take_back()
                self.transcript.begin_turn(request)
                await run()
                stopped = False
            finally:
                if self.transcript.is_running:
                    self._end_turn(request, before, again=again, stopped=stopped)

        self._turn = self.run_worker(turn)

    def _end_turn(
        self, request: str, before: list[messages.Message] | None, *, again: bool, stopped: bool
    ) -> None:
        """Make the screen agree with the chat. `before` is None if the turn was never begun."""
        after = self.assistant.messages
        withdrawn = before is None or _requests(after) == _requests(before) - again
        self.activity.end_turn()
        self.transcript.end_turn(stopped=stopped and not withdrawn)
        if before is not None and withdrawn:
            self.transcript.take_back(keep_notes=True)
            self._forget_turn()
        elif before and after[-1] is before[-1]:  # a retry that ended before it took the old turn back
            self.transcript.replay(after, keep_notes=True)
        if stopped or withdrawn:
            self.composer.restore(request)

    def _forget_turn(self) -> None:
        for view in (self.tools, self.meter, self.status):
            view.forget_turn()

    def _is_free(self) -> bool:
        if self.busy:
            self._tell("A turn is running. Esc stops it.")
        return not self.busy

    def _last_request(self) -> str | None:
        """The request that a key may act on. Where there is none, the user is told why."""
        if not self._is_free():
            return None
        request = self.assistant.last_request if self._opened.is_set() else None
        if request is None:
            self._tell("Nothing has been asked yet.")
        return request

    # The other keys

    @on(ToolList.Pinned)
    def _pin(self, event: ToolList.Pinned) -> None:
        self.assistant.toggle_pin(event.tool)
        self.tools.show_pins(self.assistant.pinned)
        pinned = event.tool in self.assistant.pinned
        self._tell(f"{event.tool} is {'pinned: every turn offers it' if pinned else 'no longer pinned'}.")

    @on(CallCard.Opened)
    def _read(self, event: CallCard.Opened) -> None:
        self.app.push_screen(Reader(event.title, event.text))

    @on(CatalogueSummary.Opened)
    def action_plugins(self) -> None:
        self.app.push_screen(PluginsScreen(self.assistant.plugins))

    async def action_mark_wrong(self) -> None:
        if self._last_request() is not None:
            await self._reporting(self.assistant.mark_wrong())

    @work(exclusive=True, group="prompt")
    async def action_show_prompt(self) -> None:
        await self._opened.wait()
        if not (text := await self._reporting(self.assistant.prompt_text())):
            self._tell("No prompt has been sent yet.")
        elif self.is_active:  # it must not cover a dialog that has opened meanwhile
            self.app.push_screen(Reader("The prompt last sent", str(text)))

    def action_new_chat(self) -> None:
        async def begin() -> None:
            await self._opened.wait()
            self.transcript.replay([])
            self._forget_turn()
            self.meter.forget_chat()
            await self._reporting(self.assistant.new_chat())
            self.tools.show_pins(self.assistant.pinned)

        if self._is_free():
            self._return_to_prompt()
            self._turn = self.run_worker(begin)

    def action_tools(self) -> None:
        if self.tools.has_focus:
            self._return_to_prompt()
        else:
            self.add_class("-unfolded")
            self.tools.focus()

    def action_back(self) -> None:
        if self.busy and self._turn:
            self._turn.cancel()
        self._return_to_prompt()

    def action_page(self, direction: int) -> None:
        scroll = self.transcript.scroll_page_up if direction < 0 else self.transcript.scroll_page_down
        scroll(animate=False)

    def on_key(self, event: ui.Key) -> None:
        """Typing goes to the prompt, wherever a click has left the focus."""
        if event.is_printable and event.character and event.key not in self.active_bindings:
            self._return_to_prompt()
            self.composer.insert(event.character)

    def _return_to_prompt(self) -> None:
        self.remove_class("-unfolded")
        self.set_focus(self.composer)

    def _tell(self, text: str) -> None:
        self.notify(printable(text), markup=False, timeout=3)

    async def _reporting(self, action: Awaitable[object]) -> object:
        try:
            return await action
        except PegboardError as error:
            self.show(events.Error(error.message, error.hint))
            return None


def _requests(chat: list[messages.Message]) -> int:
    return sum(isinstance(message, messages.User) for message in chat)
