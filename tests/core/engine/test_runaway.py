import pytest

from pegboard.core.engine.runaway import Repeats

PASSAGE = list(range(40))


@pytest.mark.parametrize(
    ("tokens", "in_prose", "in_a_call"),
    [
        (PASSAGE * 4, False, False),
        (PASSAGE * 6, True, True),
        ([7] * 40, True, True),
        ([token for number in range(100, 132) for token in (number, *PASSAGE)], True, False),
    ],
)
def test_a_call_is_stuck_only_once_nothing_new_comes_between_its_repeats(tokens, in_prose, in_a_call):
    repeats, stuck = Repeats(), []
    for token in tokens:
        repeats.add([token])
        stuck.append((repeats.is_looping(in_call=False), repeats.is_looping(in_call=True)))
    assert tuple(map(any, zip(*stuck, strict=True))) == (in_prose, in_a_call)
