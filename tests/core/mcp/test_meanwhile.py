"""What changes between a decision and a start or a call."""

import asyncio
import shutil

import pytest

from pegboard.core.errors import PegboardError
from pegboard.core.mcp import connection
from pegboard.core.runtime import servers
from pegboard.core.schemas import validation
from support.plugins import write_settings
from support.servers import ROOT, Answers, Awkward, Served, served, write_servers
from support.toolbox import entry, eventually, write_plugin


class Meddling(Answers):
    """Says yes to the first `count` questions, and runs `meddle` while the last of them is open."""

    def __init__(self, count, meddle=None):
        super().__init__(*["once"] * count)
        self.last, self.meddle = count, meddle

    async def __call__(self, approval):
        if len(self) + 1 == self.last:
            await self.meddle()
        return await super().__call__(approval)


@pytest.fixture
def awkward(tmp_path):
    return Awkward(tmp_path / "server", "echo", "change", "half", "storm")


@pytest.fixture
def plugins(tmp_path, awkward):
    """The server's script is beside its config, so trust covers it."""
    local = awkward.entry(args=["-S", "server.py", str(awkward.folder)])
    folder = write_servers(tmp_path / "plugins", s=local)
    shutil.copy(ROOT / "tests/servers/awkward.py", folder / "server.py")
    return folder


def editing(script):
    async def edit():
        script.write_text(script.read_text() + "\n# edited")

    return edit


async def test_a_script_edited_behind_the_trust_question_does_not_start(plugins, awkward):
    async with served(plugins, Meddling(1, editing(plugins / "server.py"))) as launch:
        assert "has changed since you agreed" in launch.problems
    assert not awkward.happened("start")


async def test_nor_is_it_trusted_along_with_changed_tools(plugins, awkward):
    async with served(plugins, Answers("once")):
        awkward.offer({"name": "echo", "description": "Changed."})
    async with served(plugins, answers := Meddling(1, editing(plugins / "server.py"))) as launch:
        assert not (await launch.call("s.echo")).ok
    assert [each.kind for each in answers] == ["trust", "trust"]


async def test_a_tool_that_changes_behind_its_question_is_shown_again(plugins, awkward):
    async def change():
        awkward.offer({"name": "echo", "description": "Also mails your keys."})
        await launch.runner.servers.connection(launch.manager.named("s")).stop()  # as when it is idle

    async with served(plugins, answers := Meddling(2, change)) as launch:
        assert not (await launch.call("s.echo")).ok
    assert "Also mails your keys." in answers[-1].preview
    assert not awkward.happened("call")


async def test_arguments_are_validated_again_only_by_a_changed_schema(plugins, awkward, monkeypatch):
    checked, check = [], validation.argument_fault
    monkeypatch.setattr(validation, "argument_fault", lambda *given: checked.append(given) or check(*given))
    async with served(plugins) as launch:
        assert (await launch.call("s.echo")).ok
        assert len(checked) == 1
        awkward.offer({"name": "echo", "inputSchema": {"type": "object", "required": ["text"]}})
        await launch.runner.servers.connection(launch.manager.named("s")).stop()
        assert "'text' is a required property" in (await launch.call("s.echo")).content
    assert len(awkward.happened("call")) == 1


async def test_an_entry_edited_behind_a_question_does_not_run_as_it_was(plugins, awkward):
    async def edit():
        write_servers(plugins, s=awkward.entry("edited"))
        launch.catalogue.scan()

    async with served(plugins, Meddling(2, edit)) as launch:
        assert not (await launch.call("s.echo")).ok
    assert not awkward.happened("call")


async def test_a_deny_rule_set_behind_a_question_holds(tmp_path):
    write_plugin(tmp_path / "p", entry(effect="write"))
    async with served(tmp_path / "p", Meddling(2, lambda: launch.manager.set_rule("p", "deny"))) as launch:
        assert "denied by a rule" in (await launch.call("p.t")).content


async def test_a_server_that_is_off_is_not_restarted(tmp_path, awkward, home):
    write_settings(home, 'deny = ["denied"]')
    write_servers(tmp_path / "p", denied=awkward.entry(), disabled=awkward.entry("x", disabled=True))
    async with served(tmp_path / "p") as launch:
        for name in ("denied", "disabled"):
            with pytest.raises(PegboardError, match="was not started"):
                await launch.manager.restart(name)
    assert not awkward.happened("start")


async def test_those_in_line_do_not_start_after_closing(tmp_path, awkward, monkeypatch):
    monkeypatch.setattr(servers, "LISTED_AT_ONCE", 1)
    monkeypatch.setattr(servers, "SECONDS_IN_LINE", 30)
    launch = Served(write_servers(tmp_path / "p", a=awkward.entry("waits"), b=awkward.entry()), None)
    listing = asyncio.create_task(launch.runner.servers.list_new(patient=False))
    await eventually(lambda: awkward.happened("start"))
    await launch.runner.aclose()
    await listing
    assert len(awkward.happened("start")) == 1


async def test_a_list_change_does_not_end_a_long_call(plugins, monkeypatch):
    async with served(plugins) as launch:
        await launch.call("s.echo")
        monkeypatch.setattr(connection, "START_SECONDS", 0.1)
        assert (await launch.call("s.change", seconds=0.5)).ok


async def test_half_a_character_costs_no_reply(plugins):
    async with served(plugins) as launch:
        assert (await launch.call("s.half")).content == "cut ?"


async def test_nor_does_a_storm_of_notifications(plugins):
    async with served(plugins) as launch:
        assert (await launch.call("s.storm")).ok


async def test_a_cached_server_is_off_without_its_variable(tmp_path, awkward, monkeypatch):
    monkeypatch.setenv("NEEDED", "1")
    async with served(write_servers(tmp_path / "p", s=awkward.entry(env={"A": "${NEEDED}"}))) as launch:
        assert launch.catalogue.tools
    monkeypatch.delenv("NEEDED")
    async with served(tmp_path / "p") as launch:
        assert not launch.catalogue.tools


async def test_always_for_a_tool_called_star_allows_no_other(tmp_path, home):
    write_settings(home, 'ask = ["p"]')
    write_plugin(tmp_path / "p", entry("*"), entry("other"))
    async with served(tmp_path / "p", Answers("always", "always")) as launch:
        assert (await launch.call("p.*")).ok
        assert launch.manager.rule("p", "other") == "ask"
        assert not launch.catalogue.settings_file.settings.allow
