import asyncio
import sys

import pytest

from pegboard.core.executors.functions import MAX_HOSTS
from pegboard.core.executors.templates import MAX_OUTPUT
from support.toolbox import SHOW_ARGV, call_once, calling, entry, eventually, is_running, write_plugin

SCRIPT = """
import asyncio, os, pathlib, subprocess, sys, time
print("loading")
def noisy(x):
    print("[false]"); os.write(1, b"junk"); sys.stdin.read()
    return {"x": x, "folder": os.getcwd()}
async def later():
    await asyncio.sleep(0)
    return "late \\ud800"
def pid(): return os.getpid()
def fail(): raise KeyError("k")
def crash(): os._exit(3)
def huge(): return "é" * 3_000_000
def sleep(apart=True):
    child = subprocess.Popen(["sleep", "60"], start_new_session=apart)
    pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid}")
    os.rename("draft", "pids")
    time.sleep(60)
if __name__ == "__main__":
    sleep(apart=len(sys.argv) == 1)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    functions = [
        entry(name, python=f"s.py:{name}")
        for name in ["noisy", "later", "pid", "fail", "crash", "huge", "sleep", "absent"]
    ]
    script = entry("script", takes="x", command=[sys.executable, "s.py", "{x}"])
    write_plugin(tmp_path / "plugins", *functions, script)
    (tmp_path / "plugins" / "s.py").write_text(SCRIPT)
    return tmp_path / "plugins"


async def started(folder):
    await eventually((folder.parent / "pids").exists)
    return [int(pid) for pid in (folder.parent / "pids").read_text().split()]


async def test_arguments_stay_text(folder, monkeypatch):
    monkeypatch.setenv("ZONE", "")
    words = ["{a}", "--b={b}", "--c={c}", "{other}", "{ x }", "${ZONE:-UTC}"]
    text = "$(id); ${HOME} {b}"
    outcome = await call_once(folder, entry(takes="abc", command=SHOW_ARGV + words), a=text, b=True)
    assert outcome.data == [text, "--b=true", "{other}", "{ x }", "UTC"]


@pytest.mark.parametrize(
    ("words", "value", "allowed"),
    [
        (["{a}"], "-v", False),
        (["${UNSET:-}{a}"], "-v", False),
        (["--", "{a}"], "-v", True),
        (["{a}"], -5, True),
    ],
)
async def test_an_argument_cannot_become_an_option(folder, words, value, allowed):
    outcome = await call_once(folder, entry(takes="a", command=SHOW_ARGV + words), a=value)
    assert (outcome.ok, "option" in outcome.content) == (allowed, not allowed)


async def test_a_child_gets_only_named_variables_and_secrets_stay_hidden(folder, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "open sesame")
    monkeypatch.setenv("UNRELATED", "value")
    outcome = await call_once(folder, entry(command=["env"], env={"GIVEN": "${SHOP_TOKEN}"}))
    assert {"GIVEN=${SHOP_TOKEN}"} == {
        line for line in outcome.content.splitlines() if line.startswith(("GIVEN", "UNRELATED", "SHOP"))
    }


async def test_cutting_output_leaves_no_half_of_a_secret(folder, monkeypatch):
    monkeypatch.setenv("KEY", "sesame-sesame")
    code = f"import sys; print('x' * {MAX_OUTPUT - 8} + sys.argv[1])"
    outcome = await call_once(folder, entry(command=[sys.executable, "-c", code, "${KEY}"]))
    assert outcome.content.endswith("xx\n[Cut: the output passed 1 MB.]")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"command": ["no-such-program-here"]}, "Could not start no-such-program-here"),
        ({"command": ["echo", "${NOT_SET}"]}, "NOT_SET is not set"),
        ({"command": ["sh", "-c", "echo bad >&2; exit 4"]}, "exit code 4.\nbad"),
        ({"command": ["sleep", "60"], "timeout": 0.2}, "timed out after 0.2 s"),
        ({"command": ["yes"]}, "writing without end"),
        ({"python": "s.py:sleep", "timeout": 0.2}, "timed out"),
    ],
)
async def test_a_failure_is_an_outcome(folder, fields, reason):
    outcome = await call_once(folder, entry(**fields))
    assert not outcome.ok
    assert reason in outcome.content


async def test_a_program_left_in_the_background_does_not_hold_the_call(folder):
    outcome = await call_once(folder, entry(command=["sh", "-c", "sleep 5 & echo done"], timeout=4))
    assert (outcome.ok, outcome.content) == (True, "done")


async def test_a_host_stays_warm_through_prints_and_errors_and_is_replaced_after_a_crash(folder):
    async with calling(folder) as call:
        pid = (await call("p.pid")).data
        assert (await call("p.noisy", x="é\n")).data == {"x": "é\n", "folder": str(folder.parent)}
        assert (await call("p.later")).content == "late ?"
        assert (await call("p.fail")).content == "KeyError: 'k'"
        assert (await call("p.absent")).content == "s.py has no function absent."
        assert (await call("p.huge")).content.endswith("éé\n[Cut: the output passed 1 MB.]")
        assert (await call("p.pid")).data == pid
        assert "crashed with exit code 3" in (await call("p.crash")).content
        assert (pid := (await call("p.pid")).data)
    assert not is_running(pid)


async def test_hosts_are_bounded(folder):
    count = MAX_HOSTS + 2
    write_plugin(folder, *(entry(f"t{n}", python="s.py:pid", env={"N": n}) for n in range(count)))
    async with calling(folder) as call:
        pids = {outcome.data for outcome in await asyncio.gather(*(call(f"p.t{n}") for n in range(count)))}
        assert len(pids) == count
        assert sum(map(is_running, pids)) <= MAX_HOSTS


@pytest.mark.parametrize("tool", ["p.sleep", "p.script"])
async def test_cancelling_ends_the_child_and_its_descendants(folder, tool):
    async with calling(folder) as call:
        task = asyncio.create_task(call(tool))
        pids = await started(folder)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await eventually(lambda: not any(map(is_running, pids)))
        assert (await call("p.pid")).ok


@pytest.mark.parametrize(("tool", "arguments"), [("p.sleep", '{"apart": false}'), ("p.script", '{"x": 1}')])
async def test_no_child_outlives_a_killed_pegboard(folder, tool, arguments):
    main = "from pegboard.tui.cli.main import main; main()"
    options = ["--args", arguments, "--yes", "--plugins", folder]
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", main, "call", tool, *options)
    pids = await started(folder)
    process.kill()
    await process.wait()
    await eventually(lambda: not any(map(is_running, pids)))
