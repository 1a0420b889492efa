"""Trusting a server, and looking after it, by keyboard in a small terminal."""

import pytest

from pegboard.core.config import Config, Settings
from support.scripted import script_the_model
from support.servers import Awkward, write_servers
from support.toolbox import entry, write_plugin
from support.tui import HOSTILE, HOSTILE_SHOWN, click_text, sees, untested_app, until, words


@pytest.fixture
def app(tmp_path, monkeypatch):
    script_the_model(monkeypatch)
    schema = {"properties": {"count": {"type": "integer"}, "word": {"type": "string"}}, "required": ["count"]}
    say = entry("say", description=HOSTILE, parameters=schema, command=["echo", "said {count} {word}"])
    folder = write_plugin(tmp_path / "plugins", say, name="talk").parent
    write_servers(folder, shed=Awkward(tmp_path / "server", "die").entry("greets"))
    return lambda **options: untested_app(Config.load(plugins=(folder,), model="smollm2-135m", **options))


async def test_a_new_server_is_asked_about_and_its_failure_and_log_are_shown(app):
    async with app().run_test(size=(120, 36)) as pilot:
        await sees(pilot, "Trust the server shed?")
        await pilot.press("tab", "tab", "enter")
        await sees(pilot, "2 tools")
        await pilot.press("f3")
        await sees(pilot, "It starts on first use")
        await pilot.press("enter", "down", "t", "enter")
        await click_text(pilot, "Run once")
        await sees(pilot, "exited with code 1")
        await pilot.press("escape", "up")
        await sees(pilot, "shed 1 · failed")
        await sees(pilot, "out of cheese")
        await pilot.press("r")
        await sees(pilot, "shed 1 · running")


async def test_searching_trying_ruling_and_switching_off(app, home):
    def settings():
        return Settings.read(home / "settings.toml")

    async with app(yes=True).run_test(size=(80, 24)) as pilot:
        await sees(pilot, "2 tools")
        await pilot.press("f3", "slash", *"say", "enter")
        await sees(pilot, "count")
        assert HOSTILE_SHOWN in words(pilot.app, pilot.app.screen.facts)
        await pilot.press("t", "x", "enter")
        await sees(pilot, "Invalid arguments")
        await pilot.press("backspace", "3", "tab", "7", "enter")
        await sees(pilot, "said 3 7")
        await pilot.press("escape", "escape", "k")
        await sees(pilot, "talk.say ask")
        await pilot.press("a")
        await until(pilot, lambda: (settings().ask, settings().allow) == ((), ("talk.say",)))
        await pilot.press("escape")
        await sees(pilot, "It starts on first use")
        await pilot.press("space")
        await sees(pilot, "shed off")
        assert settings().deny == ("shed",)
