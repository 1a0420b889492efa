"""Whether a ranking, or a call's arguments, are what a case asks for."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pegboard.core.evaluation.suite import Case
from pegboard.core.tools import Arguments

DEPTHS = (1, 3, 5, 10, 20)
_SEPARATORS = re.compile(r"[\s,/_*^]|(?<!\d)\.|\.(?!\d)|(?<=\w)-|-(?!\d)")  # not a sign or a decimal point


def recall(case: Case, found: Sequence[str]) -> float:
    return sum(gold in found for gold in case.tools) / len(case.tools)


def ranking_scores(case: Case, ranked: Sequence[str]) -> dict[str, float]:
    """All but `accepted@5` count the gold tools alone."""
    if not case.tools:
        return {}
    gains = [1 / math.log2(place + 2) for place in range(5)]
    gained = sum(gain for gain, tool in zip(gains, ranked, strict=False) if tool in case.tools)
    accepted = sum(not case.accepted_for(gold).isdisjoint(ranked[:5]) for gold in case.tools)
    return {
        "first_hit": float(bool(ranked) and ranked[0] in case.tools),
        "ndcg@5": gained / sum(gains[: len(case.tools)]),
        "accepted@5": accepted / len(case.tools),
    } | {f"recall@{depth}": recall(case, ranked[:depth]) for depth in DEPTHS}


def is_accepted(case: Case, tool: str | None) -> bool:
    return any(tool in case.accepted_for(gold) for gold in case.tools)


def wrong_arguments(accepted: Mapping[str, Sequence[Any]], given: Arguments) -> list[str]:
    """The names that are wrong, missing or not wanted. `""` accepts none, and `"*"` any value."""
    return [
        name
        for name in dict.fromkeys([*accepted, *given])
        if not (
            any(_same(given[name], value) for value in accepted.get(name, ()))
            if name in given
            else "" in accepted[name]
        )
    ]


def _same(given: Any, wanted: Any) -> bool:
    match given, wanted:
        case _, "*":
            return True
        case str(), str():
            return _SEPARATORS.sub("", given.casefold()) == _SEPARATORS.sub("", wanted.casefold())
        case list(), list():
            return len(given) == len(wanted) and all(map(_same, given, wanted))
        case dict(), dict():
            return given.keys() == wanted.keys() and all(_same(given[key], wanted[key]) for key in given)
        case _:
            return isinstance(given, bool) == isinstance(wanted, bool) and bool(given == wanted)
