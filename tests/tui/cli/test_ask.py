import json
import subprocess
import sys

import pytest

from support.chat import write_everyday

MODEL = "smollm2-360m"


@pytest.fixture
def ask(tmp_path):
    folder = write_everyday(tmp_path / "plugins")

    def run(*words, piped="", model=MODEL):
        main = "from pegboard.tui.cli.main import main; main()"
        command = [sys.executable, "-c", main, "ask", *words, "--plugins", folder, "--model", model]
        return subprocess.run(command, capture_output=True, text=True, input=piped)

    return run


def events_of(finished):
    assert finished.returncode == 0, finished.stderr
    return [json.loads(line) for line in finished.stdout.splitlines()]


def first(events, kind):
    return next(event for event in events if event["type"] == kind)


def test_a_turn_gives_the_events_of_the_contract_and_a_new_process_reads_none_of_it_again(ask, tmp_path):
    (tmp_path / "plugins" / "broken.toml").write_text("[[tools")
    finished = ask("what's the weather in Oslo?", "--json", "--yes")
    events = events_of(finished)
    assert "broken.toml" in finished.stderr
    assert first(events, "tools_offered")["tools"][0].keys() >= {"plugin", "name", "score", "why"}
    assert first(events, "tool_call")["arguments"] == {"city": "Oslo"}
    assert first(events, "tool_result")["ok"]
    assert events[-1]["type"] == "turn_end"
    assert events[-1]["text"] == "".join(event["delta"] for event in events if event["type"] == "text")

    last_prompt = first(events[::-1], "prompt")
    assert (
        first(events_of(ask("thanks", "-c", "--json", "--offline")), "prompt")["reused"]
        > last_prompt["tokens"]
    )


def test_with_nobody_to_ask_a_new_plugin_does_not_run(ask, tmp_path):
    finished = ask(piped="add a note: buy oats")
    assert "--yes" in finished.stderr
    assert not (tmp_path / "plugins" / "notes.log").exists()


@pytest.mark.parametrize("content", [None, b"GGUF and then nonsense"])
def test_a_missing_or_corrupt_model_is_one_message_with_a_remedy(ask, tmp_path, content):
    model = tmp_path / "model.gguf"
    if content:
        model.write_bytes(content)
    finished = ask("hello", "--json", model=str(model))
    (error,) = [
        event for line in finished.stdout.splitlines() if (event := json.loads(line))["type"] == "error"
    ]
    assert finished.returncode == 1
    assert "model.gguf" in error["message"]
    assert error["hint"]
    assert "Traceback" not in finished.stderr
