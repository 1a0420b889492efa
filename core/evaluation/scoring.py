"""Whether a ranking is what a case asks for."""

import math
from collections.abc import Sequence

from pegboard.core.evaluation.suite import Case

DEPTHS = (1, 3, 5, 10, 20)


def recall(case: Case, found: Sequence[str]) -> float:
    return sum(gold in found for gold in case.tools) / len(case.tools)


def ranking_scores(case: Case, ranked: Sequence[str]) -> dict[str, float]:
    """All but `accepted@5` count the gold tools alone."""
    if not case.tools:
        return {}
    gains = [1 / math.log2(place + 2) for place in range(5)]
    gained = sum(gain for gain, tool in zip(gains, ranked, strict=False) if tool in case.tools)
    accepted = sum(reached(case, ranked[:5]))
    return {
        "first_hit": float(bool(ranked) and ranked[0] in case.tools),
        "ndcg@5": gained / sum(gains[: len(case.tools)]),
        "accepted@5": accepted / len(case.tools),
    } | {f"recall@{depth}": recall(case, ranked[:depth]) for depth in DEPTHS}


def is_accepted(case: Case, tool: str | None) -> bool:
    return any(tool in case.accepted_for(gold) for gold in case.tools)


def reached(case: Case, tools: Sequence[str]) -> list[bool]:
    """For each tool that the case needs, whether it or an accepted one is among `tools`."""
    return [not case.accepted_for(gold).isdisjoint(tools) for gold in case.tools]
