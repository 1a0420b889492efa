"""The dialog that asks whether to trust a plugin or to run a call."""

from typing import cast

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from pegboard.core.tools import Answer, Approval
from pegboard.tui.display import MUTED, clipped, literal, stacked
from pegboard.tui.remarks import remarks_on
from pegboard.tui.widgets.call_card import as_json

_CHOICES: dict[str, dict[Answer, str]] = {
    "trust": {"deny": "Deny", "always": "Trust"},
    "call": {"deny": "Deny", "once": "Run once", "always": "Always allow", "hinted": "Allow all read-only"},
}


def _diff(text: str) -> Content:
    colours = {"+": "$text-success", "-": "$text-error", "@": MUTED}
    return stacked(*(literal(line, colours.get(line[:1], "")) for line in text.splitlines()))


class _Choices(Horizontal):
    BINDINGS = [Binding("left", "app.focus_previous"), Binding("right", "app.focus_next")]


class _Details(VerticalScroll, can_focus=False):
    pass


class ApprovalDialog(ModalScreen[Answer | None]):
    """Ends with the answer, or with None for Esc.

    It may open while the user types, so nothing has the focus and no letter is a shortcut.
    """

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "dismiss", "stop"),
        Binding("up", "scroll_details(-1)"),
        Binding("down", "scroll_details(1)"),
        Binding("pageup", "scroll_details(-10)"),
        Binding("pagedown", "scroll_details(10)"),
    ]

    def __init__(self, approval: Approval) -> None:
        super().__init__()
        self.approval = approval

    def compose(self) -> ComposeResult:
        approval, tool = self.approval, self.approval.tool
        trust, remarks = approval.kind == "trust", remarks_on(approval.unfounded)
        facts = {  # what runs comes first, so that no description can push it out of sight
            "Runs": literal("\n".join(approval.runs), "$text-warning"),
            **({"Change": _diff(approval.preview)} if approval.preview else {}),
            "Arguments": literal(as_json(approval.arguments) if approval.arguments else "none"),
            **({"Check": literal(remarks[0], "$text-warning")} if remarks else {}),
            **({"Read-only": literal(", ".join(approval.hinted))} if approval.hinted else {}),
            "Manifest": literal(approval.path),
            "Tool": clipped(tool.id, "bold") + "\n" + clipped(tool.description, MUTED),
        }
        if not tool.name:  # a server that has yet to list its tools
            del facts["Arguments"], facts["Tool"]
        withheld = {"always": tool.always_ask and not trust, "hinted": not approval.hinted}
        with Vertical(classes="dialog") as dialog:
            subject = approval.subject or f"the plugin {tool.plugin}"
            dialog.border_title = clipped(f"Trust {subject}?" if trust else f"Run {tool.id}?")
            dialog.border_subtitle = "tab chooses · enter confirms · esc stops"
            yield Static(literal(approval.reason), classes="reason")
            with _Details():
                for label, content in facts.items():
                    yield Horizontal(Static(label, classes="label"), Static(content), classes="fact")
            with _Choices(classes="choices"):
                for answer, label in _CHOICES[approval.kind].items():
                    if not withheld.get(answer):
                        yield Button(label, id=answer, compact=True)

    def action_scroll_details(self, lines: int) -> None:
        self.query_one(_Details).scroll_relative(y=lines, animate=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if self.is_active:  # a double click presses twice
            self.dismiss(cast(Answer, event.button.id))
