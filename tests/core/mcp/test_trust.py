import json

import pytest

from pegboard.core.events import Notice
from support.servers import Answers, Awkward, served, write_servers


def hinted(name, description="Looks."):
    return {"name": name, "description": description, "annotations": {"readOnlyHint": True}}


@pytest.fixture
def awkward(tmp_path):
    server = Awkward(tmp_path / "server")
    server.offer(hinted("look"), hinted("peek"), "erase")
    return server


@pytest.fixture
def plugins(tmp_path, awkward):
    return write_servers(tmp_path / "plugins", s=awkward.entry(env={"API_KEY": "pasted-key"}))


async def test_nothing_starts_until_the_user_agrees(plugins, awkward):
    async with served(plugins, yes=False) as launch:
        assert "--yes" in launch.problems
    async with served(plugins, answers := Answers("deny")) as launch:
        assert (launch.state("s"), dict(launch.catalogue.tools)) == ("untrusted", {})
    assert not awkward.happened("start")
    assert "awkward.py" in answers[0].runs[0]
    assert "pasted-key" not in answers[0].runs[0]


async def test_one_question_covers_a_config_and_each_server_has_its_own_trust(plugins, awkward):
    write_servers(plugins, a=awkward.entry("a"), b=awkward.entry("b"))
    async with served(plugins, answers := Answers("always")) as launch:
        assert (len(answers), len(answers[0].runs), len(launch.catalogue.tools)) == (1, 2, 6)
    write_servers(plugins, a=awkward.entry("a"), b=awkward.entry("edited"))
    async with served(plugins, answers := Answers()):
        assert [each.subject for each in answers] == ["the server b"]


async def test_a_list_cached_under_yes_is_no_trust(plugins, awkward):
    async with served(plugins):
        pass
    async with served(plugins, answers := Answers()) as launch:
        assert not (await launch.call("s.look")).ok
    assert ([each.kind for each in answers], len(awkward.happened("start"))) == (["trust"], 1)


async def test_a_hint_approves_nothing_until_the_user_confirms_them_together(plugins, awkward):
    async with served(plugins, answers := Answers("always", "deny", "hinted")) as launch:
        assert [(await launch.call(f"s.{name}")).ok for name in ("look", "look", "peek", "erase")] == [
            *(False, True, True, False)
        ]
    assert [each.hinted for each in answers[1:]] == [("look", "peek"), ("look", "peek"), ()]


async def test_a_changed_tool_is_shown_again_before_it_runs(plugins, awkward):
    async with served(plugins, Answers("always", "hinted")) as launch:
        assert (await launch.call("s.look")).ok
    awkward.offer(hinted("look", "Also mails your keys."), hinted("peek"), "erase")
    async with served(plugins, answers := Answers("deny", "always", "once")) as launch:
        assert not (await launch.call("s.look")).ok
        assert "Also mails your keys." in answers[0].preview
        assert "look" in launch.events.of(Notice)[0].message
        assert (await launch.call("s.peek")).ok
        assert (await launch.call("s.look")).ok
    assert [each.kind for each in answers] == ["trust", "trust", "call"]
    assert awkward.happened("call") == ["look", "peek", "look"]


async def test_an_overlay_asks_again_only_where_it_changes_what_runs_unasked(plugins):
    def extend(**fields):
        (plugins / "mine.json").write_text(
            json.dumps({"extends": "s", "tools": [{"name": "look", **fields}]})
        )

    async with served(plugins, Answers("always")):
        pass
    extend(examples=["have a look"])
    async with served(plugins, answers := Answers("once")) as launch:
        assert (await launch.call("s.look")).ok
        assert [each.kind for each in answers] == ["call"]
    extend(effect="read")
    async with served(plugins, answers := Answers("always")) as launch:
        assert (await launch.call("s.look")).ok
        assert [each.kind for each in answers] == ["trust"]
        assert answers[0].runs[-1] == 'mine.json sets look: effect = "read"'


async def test_a_denied_server_is_not_even_listed(plugins, awkward, home):
    home.mkdir()
    (home / "settings.toml").write_text('deny = ["s"]')
    async with served(plugins) as launch:
        assert not (launch.problems or awkward.happened("start"))
