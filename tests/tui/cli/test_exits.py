import asyncio
import os
import pty
import signal
import subprocess
import termios
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.chat import write_everyday
from support.command import PEGBOARD
from support.toolbox import eventually, is_running

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
MODEL = ("--model", "smollm2-135m")


@pytest.fixture
def start(tmp_path):
    options, started = ["--yes", "--plugins", write_everyday(tmp_path / "plugins")], []

    def start(*words, ignoring=None, **streams):
        def set_signals():  # the test runner may itself be in the background, or under nohup
            for number in (signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN if number == ignoring else signal.SIG_DFL)

        command = [PEGBOARD, *options, *words]
        started.append(subprocess.Popen(command, cwd=tmp_path, preexec_fn=set_signals, **PIPES | streams))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def children_of(process):
    return [child.pid for child in psutil.Process(process.pid).children(recursive=True)]


@pytest.mark.parametrize(
    ("number", "ignoring"),
    [(signal.SIGINT, None), (signal.SIGHUP, None), (signal.SIGTERM, None), (signal.SIGTERM, signal.SIGINT)],
)
async def test_a_signal_ends_a_tool_quietly_and_leaves_no_child(start, tmp_path, number, ignoring):
    process = start("call", "everyday.nap", ignoring=ignoring)
    await eventually((tmp_path / "nap.pid").exists)
    children = children_of(process)
    process.send_signal(number)
    assert (*process.communicate(), process.returncode) == ("", "", 128 + number)
    assert children
    assert not any(map(is_running, children))


@pytest.mark.embedder
def test_ctrl_c_ends_a_search_that_waits_for_input_and_nohup_is_respected(start):
    process = start("search", "--jsonl", ignoring=signal.SIGHUP)
    for number in (signal.SIGHUP, signal.SIGINT):
        print('{"query": "weather"}', file=process.stdin, flush=True)
        assert "ranked" in process.stdout.readline()
        process.send_signal(number)
    assert process.wait(60) == 130
    assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    "words", [["--help"], ["plugins", "list", "--json"], ["ask", "hi", "--json", *MODEL]]
)
def test_a_closed_pipe_ends_a_command_quietly(start, words):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*words, stdout=writer)
    os.close(writer)
    problems = process.communicate()[1]
    assert process.returncode == 141
    assert "Error" not in problems


def test_output_that_cannot_be_written_is_a_failure_with_its_cause(start):
    with Path(os.devnull).open() as read_only:
        process = start("plugins", "list", stdout=read_only)
    assert process.communicate()[1].startswith("Could not write the output: ")
    assert process.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_ends_the_chat_with_its_model_and_restores_the_terminal(start, number):
    screen, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)

    def drain():
        with suppress(OSError):
            while os.read(screen, 65536):
                pass

    threading.Thread(target=drain, daemon=True).start()
    process = start(*MODEL, stdin=terminal, stdout=terminal, stderr=terminal)
    await eventually(lambda: children_of(process) and termios.tcgetattr(terminal) != before)
    children = children_of(process)
    process.send_signal(number)
    assert await asyncio.to_thread(process.wait) == 128 + number
    assert termios.tcgetattr(terminal) == before
    await eventually(lambda: not any(map(is_running, children)))
    os.close(terminal)
