"""The self-test on the screen."""

import pytest

from pegboard.core.config import Config
from pegboard.tui.app import PegboardApp
from support.chat import write_everyday
from support.sample_requests import right_reply
from support.scripted import HANG
from support.tui import say, sees, words


@pytest.fixture
def app(tmp_path, model):
    folder = write_everyday(tmp_path / "plugins")
    return lambda: PegboardApp(Config.load(plugins=(folder,), model="smollm2-135m")).run_test(size=(120, 36))


async def test_a_new_model_is_tested_before_its_first_turn(app, model):
    model.otherwise = right_reply
    async with app() as pilot:
        await sees(pilot, "scripted passed its self-test", seconds=120)
        await say(pilot, pilot.app.screen, "hello")
        await sees(pilot, "Gladly.")


async def test_escape_skips_it_for_good(app, model):
    model.replies = [HANG]
    async with app() as pilot:
        await sees(pilot, "esc skips", seconds=120)
        await model.hanging.wait()
        await pilot.press("escape")
        await sees(pilot, "The self-test was skipped")
        await say(pilot, pilot.app.screen, "hello")
        await sees(pilot, "Done.")
    async with app() as pilot:
        await sees(pilot, "every tool", seconds=120)
        assert "self-test" not in words(pilot.app)
    assert len(model.prompts) == 2
