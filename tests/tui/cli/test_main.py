import json
import os
from importlib.metadata import version

import pytest

from pegboard.tui.cli.main import SUBCOMMANDS
from support.command import run_pegboard
from support.plugins import write_settings
from support.suites import invoke, json_lines, scripted
from support.toolbox import entry, write_plugin

SLOW_LIBRARIES = {"asyncio", "httpx", "jsonschema", "llama_cpp", "mcp", "numpy", "rich", "textual"}


def test_help_lists_every_command_and_imports_nothing_slow():
    finished = run_pegboard("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "click" in imported
    assert not imported & SLOW_LIBRARIES
    assert all(f"\n  {name} " in finished.stdout for name in SUBCOMMANDS)


def test_version_and_help_work_with_broken_settings(home):
    write_settings(home, "[[")
    assert invoke("--version").stdout == f"pegboard {version('pegboard')}\n"
    assert invoke("ask", "--help").exit_code == 0
    failed = run_pegboard("search", "time")
    assert (failed.returncode, "settings.toml" in failed.stderr) == (1, True)


def test_the_chat_without_a_terminal_points_to_ask():
    finished = run_pegboard(piped="hello")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "pegboard ask" in finished.stderr


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["serch"], "'search'"),
        (["what time is it?"], "pegboard ask"),
        (["ask"], "standard input"),
        (["-c", "ask", "hi", "--chat", "abc"], "either"),
        (["ask", "hi", "--chat", ""], "chats list"),
    ],
)
def test_a_wrong_command_line_gets_its_remedy(words, remedy):
    result = invoke(*words)
    assert (result.exit_code, remedy in result.stderr) == (2, True)


def test_a_pipe_gets_utf8_whatever_the_system_prefers(tmp_path):
    write_plugin(tmp_path / "plugins", entry(description="Préviens 東京."))
    words = ["--plugins", tmp_path / "plugins", "call", "p.東京", "--json"]
    finished = run_pegboard(*words, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "p.東京" in json.loads(finished.stdout)["message"]


def test_ask_continues_a_chat_by_the_start_of_its_id(monkeypatch, tmp_path):
    model, folder = scripted(monkeypatch), write_plugin(tmp_path / "plugins", entry()).parent
    for text in ("I like plums", "I like figs"):
        assert invoke("ask", text, "--plugins", folder).exit_code == 0
    older = json_lines("chats", "list")[1]["id"]
    assert invoke("ask", "Thanks", "--chat", older[:8], "--plugins", folder).stdout == "Done.\n"
    assert ("plums" in model.prompts[-1], "figs" in model.prompts[-1]) == (True, False)
    unknown = invoke("--chat", "nothing", "ask", "Thanks", "--plugins", folder)
    assert (unknown.exit_code, "chats list" in unknown.stderr) == (1, True)
