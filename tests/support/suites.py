"""A small suite over the everyday tools, and running the measuring commands in the test's process."""

import json

from click.testing import CliRunner

from pegboard.core.models import choice
from pegboard.tui.cli.main import pegboard
from support.chat import TOOLS
from support.scripted import script_the_model


def case(id, query, tool=None, **accepted):
    scored = {"arguments": accepted, "schema_exact": True} if accepted else {}
    return {"id": id, "query": query, "tools": [tool] if tool else [], **scored}


WEATHER = case("rain", "What is the weather in Oslo?", "weather", city=["Oslo"], units=["", "metric"])
LOG = case("log", "Show the server's log", "server_log")
FILES = case("files", "List the files in this folder", "list_folder")
GREETING = case("hello", "Hello there!")


def write_suite(folder, cases=(WEATHER, LOG, FILES, GREETING)):
    folder.mkdir(exist_ok=True)
    tools = [{key: tool[key] for key in ("name", "description")} for tool in TOOLS]
    for listed, tool in zip(tools, TOOLS, strict=True):
        listed["inputSchema"] = tool.get("parameters")
    (folder / "tools.json").write_text(json.dumps({"tools": tools}))
    (folder / "cases.jsonl").write_text("".join(json.dumps(each) + "\n" for each in cases))
    return folder


def scripted(monkeypatch, **profile):
    from pegboard.core.engine import starting

    process = script_the_model(monkeypatch, **profile)
    monkeypatch.setattr(choice, "chat_model", starting.chat_model)
    return process


def invoke(*words):
    return CliRunner().invoke(pegboard, [str(word) for word in words], catch_exceptions=False)


def json_lines(*words):
    result = invoke(*words, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]
