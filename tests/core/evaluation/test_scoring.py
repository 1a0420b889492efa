import pytest

from pegboard.core.evaluation.figures import share_of
from pegboard.core.evaluation.scoring import ranking_scores, wrong_arguments
from pegboard.core.evaluation.suite import Case


def test_a_ranking_is_scored_on_gold_tools_and_apart_on_their_equivalents():
    scores = ranking_scores(Case("q", ("a", "b"), equivalents={"b": ("x",)}), [*"xayzwb"])
    assert scores.pop("ndcg@5") == pytest.approx(0.6309 / 1.6309, abs=1e-4)
    recalls = {"recall@1": 0, "recall@3": 0.5, "recall@5": 0.5, "recall@10": 1, "recall@20": 1}
    assert scores == {"first_hit": 0, "accepted@5": 1, **recalls}


def test_an_empty_ranking_scores_nothing():
    assert set(ranking_scores(Case("q", ("a",)), []).values()) == {0}


@pytest.mark.parametrize(
    ("wanted", "given", "right"),
    [
        ("San Francisco, CA", "san francisco CA", True),
        ("San Francisco, CA", "San Francisco", False),
        ("2024-03-04", "2024/03/04", True),
        ("-1.5", "1.5", False),
        ("1.5", "15", False),
        (4.0, 4, True),
        (4, "4", False),
        (1, True, False),
        ([1, 2], [2, 1], False),
        ([1, 2], [1, 2, 3], False),
        ({"who": ["Ann Lee"], "age": 3}, {"age": 3.0, "who": ["ann lee"]}, True),
        ({"min": 1}, {"min": 1, "max": 2}, False),
    ],
)
def test_values_are_compared_but_for_case_and_separators(wanted, given, right):
    assert wrong_arguments({"a": ["other", wanted]}, {"a": given}) == ([] if right else ["a"])


def test_only_an_optional_argument_may_be_left_out_and_none_added():
    assert wrong_arguments({"needed": [1], "optional": ["", 2]}, {"extra": 3}) == ["needed", "extra"]


def test_a_share_has_wilsons_interval():
    share = share_of([True] * 8 + [False] * 2 + [None])
    assert (share.count, share.of) == (8, 10)
    assert (share.low, share.high) == pytest.approx((0.490, 0.943), abs=1e-3)
    assert share_of([None]) is None
