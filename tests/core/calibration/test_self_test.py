"""Which ways of prompting are tried, and which of them wins."""

from contextlib import aclosing

import pytest

from pegboard.core.calibration import advice
from pegboard.core.calibration.self_test import LEAN_STEP, Trial, best_of, change_from, self_test
from pegboard.core.calibration.speed import Speed
from pegboard.core.config import ModelSettings
from pegboard.core.engine.starting import chosen_model, start_engine
from support.chat import Events
from support.sample_requests import right_reply
from support.scripted import script_the_model


def trials(*rows):
    way = {"prompt": "example", "lean": 0, "total": 6, "first_token_s": 1.0}
    return [
        Trial(mode=mode, assist=mode == "guided", layout=layout, right=right, **way)
        for mode, layout, right in rows
    ]


@pytest.mark.parametrize(
    ("rows", "best"),
    [
        ([("native", "append", 4), ("guided", "append", 5), ("native", "head", 5)], 0),
        ([("native", "append", 3), ("guided", "append", 5), ("guided", "head", 6)], 1),
        ([("native", "append", 3), ("guided", "append", 3), ("native", "head", 5)], 2),
        ([("native", "head", 5), ("guided", "head", 5), ("native", "append", 4)], 2),
        ([("native", "head", 6), ("guided", "head", 5), ("native", "append", 4)], 0),
    ],
)
def test_only_a_clear_lead_changes_the_mode_or_pays_for_the_head_layout(rows, best):
    tried = trials(*rows)
    assert best_of(tried) is tried[best]


@pytest.fixture
def tried(config, monkeypatch):
    async def run(reply, kind="native", **options):
        model = script_the_model(monkeypatch, kind, lean=1)
        model.otherwise = lambda prompt: reply(prompt, model.jobs[-1])
        started = await start_engine(await chosen_model(config, Events().append), config, Events().append)
        async with aclosing(started.engine):
            return await self_test(started.engine, config, Events().append, **options)

    return run


def ways(found):
    return [(each.lean, each.prompt, each.mode, each.layout) for each in found]


async def test_a_model_that_is_right_at_once_is_tried_once(tried):
    (only,) = await tried(lambda prompt, job: right_reply(prompt))
    assert only.right == only.total


async def test_the_lean_is_tried_first_and_the_tools_in_the_head_last(tried):
    found = await tried(lambda prompt, job: "No idea.")
    assert ways(found) == [
        (1, "example", "native", "append"),
        (1 + LEAN_STEP, "example", "native", "append"),
        (1, "instructed", "native", "append"),
        (1, "example", "guided", "append"),
        (1, "example", "native", "head"),
    ]
    assert not best_of(found).passes
    assert change_from(found) == {}


async def test_a_model_that_calls_needlessly_is_tried_with_less_lean(tried):
    found = await tried(
        lambda prompt, job: right_reply(prompt, otherwise='{"name": "cancel_timer", "arguments": {}}')
    )
    assert (found[0].needless, found[0].missing, found[1].lean) == (3, 0, 1 - LEAN_STEP)


async def test_a_lean_that_makes_the_model_call_is_kept(tried):
    found = await tried(lambda prompt, job: right_reply(prompt) if job.preference.lean > 3 else "No idea.")
    assert change_from(found) == {"lean": 1 + LEAN_STEP}
    assert len(found) == 2


async def test_no_way_departs_from_the_settings(tried):
    found = await tried(lambda prompt, job: "No idea.", fixed=ModelSettings(prompt="example", mode="native"))
    assert {(each.prompt, each.mode) for each in found} == {("example", "native")}
    assert len(found) == 3


async def test_a_small_model_keeps_its_prompt_and_its_help(tried):
    found = await tried(lambda prompt, job: "No idea.", "guided")
    assert [(each.mode, each.prompt, each.assist) for each in found] == [
        ("guided", "brief", True),
        ("native", "brief", True),
    ]


@pytest.mark.parametrize(
    ("speed", "offered"),
    [
        (Speed(25, 6), None),
        (Speed(20, 5), "smollm3-3b"),
        (Speed(16, 4), "minicpm5-2b"),
        (Speed(2, 1), "smollm2-360m"),
    ],
)
def test_the_slower_the_machine_the_smaller_the_model_offered(config, speed, offered):
    entry = advice.quicker_model(speed, 2700, config)
    assert (entry and entry.name) == offered
