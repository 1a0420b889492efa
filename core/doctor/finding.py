"""What one check found."""

from typing import Literal

from msgspec import Struct

from pegboard.core.errors import PegboardError


class Finding(Struct, frozen=True, tag="check", tag_field="type"):
    """A `fault` keeps something from working. With a `warning` it works, but less well or not yet."""

    check: str
    status: Literal["ok", "warning", "fault", "skipped"]
    message: str
    hint: str = ""


def fault(check: str, error: PegboardError) -> Finding:
    return Finding(check, "fault", error.message, error.hint)
