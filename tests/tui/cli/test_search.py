"""`pegboard search`, and the same answer from `serve`."""

import json

import pytest
from click.testing import CliRunner

from pegboard.tui.cli.main import pegboard
from support.plugins import write_settings
from support.serving import api
from support.suites import invoke
from support.toolbox import entry, write_plugin

pytestmark = pytest.mark.embedder
REQUEST = "what is the status of invoice 12?"


@pytest.fixture
def ledger(tmp_path, home):
    write_settings(home, "max_tools = 2")
    parts = ("status", "owner", "total", "history", "lines")
    tools = [entry(f"invoice_{part}", description=f"Get the {part} of an invoice.") for part in parts]
    return write_plugin(tmp_path / "ledger", *tools).parent


def tiers_of(reply):
    return [[each["name"] for each in reply[tier]] for tier in ("ranked", "offered", "named")]


def test_the_names_follow_the_offer_and_small_talk_has_neither(ledger):
    lines = "".join(json.dumps({"query": query}) + "\n" for query in (REQUEST, "good morning"))
    result = CliRunner().invoke(pegboard, ["search", "--jsonl", "--plugins", str(ledger)], input=lines)
    asked, greeted = (tiers_of(json.loads(line)) for line in result.stdout.splitlines())
    ranked, offered, named = asked
    assert offered[0] == "invoice_status" and named and offered + named == ranked
    assert greeted[1:] == [[], []]
    marks = [line[0] for line in invoke("search", REQUEST, "--plugins", ledger).stdout.splitlines()]
    assert marks == ["*"] * len(offered) + ["+"] * len(named)
    with api(ledger) as client:
        assert tiers_of(client.get("/search", params={"q": REQUEST}).json()) == asked
