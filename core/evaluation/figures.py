"""Summing up a sample."""

import math
from collections.abc import Iterable

from msgspec import Struct

_Z = 1.96


class Share(Struct, frozen=True):
    """`count` of `of`, with Wilson's 95% interval."""

    count: int
    of: int
    share: float
    low: float
    high: float


def share_of(outcomes: Iterable[bool | None]) -> Share | None:
    """None stands for a case that the measure does not apply to."""
    if not (known := [outcome for outcome in outcomes if outcome is not None]):
        return None
    count, of = sum(known), len(known)
    centre = (count + _Z**2 / 2) / (of + _Z**2)
    spread = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return Share(count, of, count / of, max(0.0, centre - spread), min(1.0, centre + spread))
