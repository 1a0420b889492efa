import os
import subprocess
from contextlib import closing

import pytest
from click.shell_completion import BashComplete

from pegboard.core.chats.store import ChatStore
from pegboard.core.messages import User
from pegboard.tui.cli.completion import ARGUMENTS
from pegboard.tui.cli.main import pegboard
from support.command import COMMANDS
from support.plugins import write_settings
from support.suites import invoke
from support.toolbox import entry, write_plugin


def offered(*words):
    return BashComplete(pegboard, {}, "pegboard", "_").get_completions(list(map(str, words[:-1])), words[-1])


def names(*words):
    return [item.value for item in offered(*words)]


def test_bash_completes_a_tool_through_the_printed_script():
    script = """
        eval "$(pegboard completion bash)"
        COMP_WORDS=(pegboard call units.c) COMP_CWORD=2
        _pegboard_completion pegboard
        echo "${COMPREPLY[@]}"
    """
    variables = os.environ | {"PATH": f"{COMMANDS}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=variables) == b"units.convert_units\n"


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_other_shells_get_a_script(shell):
    assert "_PEGBOARD_COMPLETE" in invoke("completion", shell).stdout


def test_names_come_from_the_given_folder_and_none_needs_quoting(tmp_path):
    folder = write_plugin(tmp_path / "plugins", entry("safe"), entry("$(not safe)")).parent
    assert names("call", "--plugins", folder, "") == ["p.safe"]
    assert names("--plugins", folder, "plugins", "rule", "deny", "p") == ["p", "p.safe"]
    assert names("--plugins", folder, "plugins", "remove", "") == ["p"]


def test_commands_and_models_are_completed_and_a_path_is_left_to_the_shell():
    assert names("sea") == ["search"]
    assert "smollm2-360m" in names("models", "pull", "smol")
    assert "smollm2-360m" in names("ask", "--model", "")
    assert [item.type for item in offered("--model", "./")] == ["file"]


def test_chats_are_offered_with_their_titles(config):
    with closing(ChatStore.of(config.folders)) as store:
        store.add("abc123", User("Plan the\ntrip"))
    assert [(item.value, item.help) for item in offered("ask", "--chat", "a")] == [
        ("abc123", "Plan the trip")
    ]
    assert names("chats", "export", "") == ["abc123"]
    assert names("chats", "rename", "abc123", "") == []


def test_broken_settings_offer_nothing(home):
    write_settings(home, "[[")
    assert names("call", "") == []


@pytest.mark.parametrize("path", ARGUMENTS)
def test_each_completed_command_exists(path):
    assert invoke(*path.split(), "--help").exit_code == 0
