"""What a plugin's author can mend, from how its held-out examples were ranked."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from pegboard.core.evaluation.retrieval import Found
from pegboard.core.evaluation.suite import Suite
from pegboard.core.retrieval.words import keywords
from pegboard.core.tools import Tool

LEAST_WORDS = 2


class Confusion(Struct, frozen=True):
    tool: str
    mistaken_for: str
    requests: list[str]


class Audit(Struct, frozen=True):
    confusions: list[Confusion]
    not_offered: dict[str, list[str]]  # by tool: its examples that were taken for small talk
    thin: dict[str, str]  # by tool: why its description says too little
    without_examples: list[str]


def audit(suite: Suite, found: Sequence[Found]) -> Audit:
    mistakes, not_offered, by_tool = defaultdict(list), defaultdict(list), defaultdict(list)
    for each in found:
        (tool,) = each.case.tools
        by_tool[tool].append(each)
        if each.ranked and each.ranked[0] != tool:
            mistakes[tool, each.ranked[0]].append(each.case.query)
        if each.verdict == "none":
            not_offered[tool].append(each.case.query)
    confusions = [Confusion(*pair, requests) for pair, requests in mistakes.items()]
    return Audit(
        sorted(confusions, key=lambda each: -len(each.requests)),
        dict(not_offered),
        {id: why for id, tool in suite.tools.items() if (why := _thinness(tool, by_tool[id]))},
        [id for id, tool in suite.tools.items() if not tool.examples],
    )


def _thinness(tool: Tool, found: Sequence[Found]) -> str | None:
    if len(set(keywords(tool.description)) - set(keywords(tool.name))) < LEAST_WORDS:
        return "it adds next to nothing to the name"
    missed = sum(tool.id not in each.plain[:5] for each in found)
    if 2 * missed > len(found):
        return f"by name and description alone, {missed} of {len(found)} examples miss the top five"
    return None
