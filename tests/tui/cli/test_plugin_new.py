import contextlib
import json
import shlex
import subprocess
import tomllib

import jsonschema
import pytest
from click.testing import CliRunner

from pegboard.core.errors import PegboardError
from pegboard.core.events import ToolResult
from pegboard.tui.cli.main import pegboard
from pegboard.tui.cli.plugin_check import check
from pegboard.tui.cli.plugin_new import KINDS, new
from support.chat import chatting
from support.plugins import write_files
from support.scripted import call, script_the_model
from support.toolbox import scanned


def run(command, *words):
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize("kind", KINDS)
def test_the_printed_lines_try_a_plugin_that_works(tmp_path, kind):
    (folder := tmp_path / "my plugins").mkdir()
    printed = run(new, "tally", "--kind", kind, "--plugins", folder).stdout.splitlines()
    with contextlib.ExitStack() as stack:
        for words in (shlex.split(line) for line in printed if line.startswith("  ")):
            if words[:2] == ["pegboard", "call"]:
                done = run(pegboard, *words[1:], "--yes")
            elif words[0] != "pegboard":
                server = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE))
                stack.callback(server.kill)
                server.stdout.readline()
    assert done.stdout.strip() in ("The text has 3 words.", '{"words": 3}'), done.output
    assert run(check, "--plugins", folder).exit_code == 0


@pytest.mark.parametrize("kind", ["python", "command", "http", "agent"])
def test_a_manifest_refers_to_a_schema_that_accepts_it(home, kind):
    run(new, "tally", "--kind", kind)
    manifest = home / "plugins/tally/plugin.toml"
    schema = manifest.parent / manifest.read_text().splitlines()[0].removeprefix("#:schema ")
    jsonschema.validate(tomllib.loads(manifest.read_text()), json.loads(schema.read_text()))


async def test_the_sub_agent_uses_its_tool(tmp_path, monkeypatch):
    (folder := tmp_path / "plugins").mkdir()
    run(new, "tally", "--kind", "agent", "--plugins", folder)
    model = script_the_model(monkeypatch)
    model.replies = [
        call("measure_text", text="one two"),
        call("count_words", text="one two"),
        "Two.",
        "Two.",
    ]
    async with chatting(folder) as (assistant, events):
        await assistant.ask('how many words is "one two"?')
    assert [event.content for event in events.of(ToolResult)] == ["The text has 2 words.", "Two."]


def test_the_schema_follows_an_edit_of_the_script(tmp_path):
    run(new, "tally", "--plugins", tmp_path)
    catalogue, script = scanned(tmp_path), tmp_path / "tally/tools.py"
    script.write_text(
        script.read_text().replace("text: str", "lines: list[str]").replace("Count the", "Tally")
    )
    assert catalogue.scan()
    tool = catalogue.tools["tally.count_words"]
    assert (tool.description, tool.parameters["required"]) == ("Tally words in a text.", ["lines"])


@pytest.mark.parametrize("name", ["Mine", "broken", "clock", "pegboard", "../up", "", "a.b", "x" * 65])
def test_nothing_is_overwritten_or_hidden(home, name):
    folder = write_files(home / "plugins", {"mine/notes.txt": "kept", "broken.toml": "["})
    with pytest.raises(PegboardError, match=r"exists already|cannot be named"):
        run(new, name)
    assert sorted(path.name for path in folder.rglob("*")) == ["broken.toml", "mine", "notes.txt"]
