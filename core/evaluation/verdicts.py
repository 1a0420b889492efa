"""Scoring what a model did with each case, and summing it up."""

from collections.abc import Sequence
from statistics import fmean, median

from msgspec import Struct

from pegboard.core.calibration.matching import wrong_arguments
from pegboard.core.evaluation.attempts import Attempt
from pegboard.core.evaluation.figures import Share, share_of
from pegboard.core.evaluation.scoring import is_accepted, reached
from pegboard.core.evaluation.suite import Case


class Trial(Struct, frozen=True, tag="case", tag_field="type"):
    """A measure is None where the case does not test it."""

    menu: str
    turn: int
    case: Case
    attempt: Attempt
    miss: str | None
    right_tool: bool | None
    right_arguments: bool | None  # the right tool was called, and with these
    wrong_arguments: list[str]
    invented: bool | None = None  # the right tool was called with a value that the request does not imply


class Result(Struct, frozen=True):
    menu: str
    turn: int
    cases: int
    right_tool: Share | None
    right_arguments: Share | None
    asked: Share | None
    no_call: Share | None
    not_needed: Share | None
    tokens_read: float  # means
    tokens_written: float
    seconds: float  # the median
    invented: Share | None = None
    estimated: bool = False  # some of the counts of tokens are
    reached: Share | None = None  # of the needed tools, those that the turn called in the end


def judged(menu: str, turn: int, case: Case, attempt: Attempt) -> Trial:
    if not case.tools:
        return Trial(menu, turn, case, attempt, "not needed" if attempt.tool else None, None, None, [])
    right_tool = is_accepted(case, attempt.tool)
    accepted = case.arguments if case.schema_exact else None
    wrong = wrong_arguments(accepted, attempt.arguments or {}) if right_tool and accepted is not None else []
    faults = {
        "no call": attempt.tool is None,
        "wrong tool": not right_tool,
        "asked": attempt.asked,
        "wrong arguments": bool(wrong),
    }
    miss = next((name for name, applies in faults.items() if applies), None)
    if accepted is None:
        return Trial(menu, turn, case, attempt, miss, right_tool, None, wrong)
    invented = any("" in accepted.get(name, [""]) for name in wrong) if right_tool else None
    return Trial(menu, turn, case, attempt, miss, right_tool, not miss, wrong, invented)


def results_of(trials: Sequence[Trial]) -> list[Result]:
    sittings = dict.fromkeys((each.menu, each.turn) for each in trials)
    return [_result([each for each in trials if (each.menu, each.turn) == key]) for key in sittings]


def _result(trials: Sequence[Trial]) -> Result:
    needing = [each.attempt for each in trials if each.case.tools]
    return Result(
        menu=trials[0].menu,
        turn=trials[0].turn,
        cases=len(trials),
        right_tool=share_of(each.right_tool for each in trials),
        right_arguments=share_of(each.right_arguments for each in trials),
        asked=share_of(each.asked for each in needing),
        no_call=share_of(each.tool is None for each in needing),
        not_needed=share_of(each.attempt.tool is not None for each in trials if not each.case.tools),
        tokens_read=fmean(each.attempt.tokens_read for each in trials),
        tokens_written=fmean(each.attempt.tokens_written for each in trials),
        seconds=median(each.attempt.seconds for each in trials),
        invented=share_of(each.invented for each in trials),
        estimated=any(each.attempt.estimated for each in trials),
        reached=share_of(tool for each in trials for tool in reached(each.case, each.attempt.called)),
    )
