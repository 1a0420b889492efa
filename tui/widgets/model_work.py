"""How a download or other slow work is shown."""

from textual.content import Content

from pegboard.core.events import Progress
from pegboard.tui.display import MUTED, bar, clipped, literal, stacked
from pegboard.tui.progress_verbs import VERBS


def work_in_progress(event: Progress, width: int) -> Content:
    label = clipped(f"{VERBS[event.task]} {event.subject}", limit=120)
    if not event.total:
        return label + "…"
    share = event.done / event.total
    amount = f"{share:.0%}"
    if event.task == "download":
        amount = f"{event.done / 1e6:,.0f} of {event.total / 1e6:,.0f} MB"
    return stacked(label, bar(share, max(4, width - 20), "$primary") + literal(f" {amount}", MUTED))
