import pytest

from pegboard.core.calibration.matching import wrong_arguments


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


def test_a_star_accepts_any_value_but_not_its_absence():
    accepted = {"title": ["*"], "note": ["", "*"]}
    assert wrong_arguments(accepted, {"title": 7, "note": "x"}) == []
    assert wrong_arguments(accepted, {}) == ["title"]
