import json

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from pegboard.core.chats.store import ChatStore
from pegboard.core.errors import PegboardError
from pegboard.core.messages import Call, Reply, Result, User
from pegboard.tui.cli.chats import chats


@pytest.fixture
def run(config):
    store, call = ChatStore.of(config.folders), Call("files", "read", "read", {"path": "é"})
    store.add("old", User("plant the \x1b[31m tulips"))
    for message in (
        User("show it"),
        Reply(calls=(call,)),
        Result(call, True, "```\n# no"),
        Reply("```py\nx"),
    ):
        store.add("recent", message)
    store.add("recent", User("thanks"))
    return lambda *words: CliRunner().invoke(chats, words, catch_exceptions=False).stdout


def test_listing_searching_renaming_and_deleting(run):
    assert [json.loads(line)["id"] for line in run("list", "--json").splitlines()] == ["recent", "old"]
    assert "plant the \\x1b[31m tulips" in run("search", "tulip")
    run("rename", "OL", "The", "garden")
    assert json.loads(run("search", "garden", "--json"))["title"] == "The garden"
    with pytest.raises(PegboardError, match="No chat"):
        run("delete", "old", "absent")
    assert run("delete", "old") == "Deleted 1 chat.\n"
    assert len(run("list").splitlines()) == 1


def test_no_result_or_cut_reply_breaks_the_markdown(run):
    tokens = MarkdownIt().parse(run("export"))
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    assert headings == ["show it", "You", "Pegboard", "You"]


def test_json_is_versioned_and_exact(run):
    exported = json.loads(run("export", "old", "--json"))
    assert exported["version"] == 1
    assert exported["messages"] == [{"role": "user", "text": "plant the \x1b[31m tulips"}]
