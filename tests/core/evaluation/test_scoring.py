import pytest

from pegboard.core.evaluation.figures import share_of
from pegboard.core.evaluation.scoring import ranking_scores
from pegboard.core.evaluation.suite import Case


def test_a_ranking_is_scored_on_gold_tools_and_apart_on_their_equivalents():
    scores = ranking_scores(Case("q", ("a", "b"), equivalents={"b": ("x",)}), [*"xayzwb"])
    assert scores.pop("ndcg@5") == pytest.approx(0.6309 / 1.6309, abs=1e-4)
    recalls = {"recall@1": 0, "recall@3": 0.5, "recall@5": 0.5, "recall@10": 1, "recall@20": 1}
    assert scores == {"first_hit": 0, "accepted@5": 1, **recalls}


def test_an_empty_ranking_scores_nothing():
    assert set(ranking_scores(Case("q", ("a",)), []).values()) == {0}


def test_a_share_has_wilsons_interval():
    share = share_of([True] * 8 + [False] * 2 + [None])
    assert (share.count, share.of) == (8, 10)
    assert (share.low, share.high) == pytest.approx((0.490, 0.943), abs=1e-3)
    assert share_of([None]) is None
