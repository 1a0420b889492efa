"""Examples that an idle model writes."""

import asyncio
from types import SimpleNamespace

import psutil
import pytest

from pegboard.core.agent import agent
from pegboard.core.config import Config
from pegboard.core.events import Progress, ToolsOffered
from pegboard.core.retrieval import retriever
from pegboard.core.retrieval.written import WrittenExamples
from support.chat import TOOLS, chatting, write_everyday
from support.scripted import HANG
from support.suites import invoke, json_lines
from support.toolbox import eventually

JAMMED = "The printer shows error 49 and my thesis is trapped"
PRINTER = next(each for each in TOOLS if each["name"] == "clear_print_queue")


@pytest.fixture
def idle(native, monkeypatch):
    monkeypatch.setattr(agent, "SECONDS_BEFORE_A_NEW_HEAD", 0)
    monkeypatch.setattr(psutil, "sensors_battery", lambda: None)
    monkeypatch.setattr(retriever, "FOUND", 1)  # of so few tools, any is among the first five
    native.pid = 1
    native.otherwise = f'1. {JAMMED}\n2. Is it sunny in Lima?\n3. "Unstick the office printer"'
    return native


@pytest.fixture
def two(tmp_path):
    return write_everyday(tmp_path / "plugins", [TOOLS[0], PRINTER])


def written():
    return [(each.tool_id, each.request) for each in WrittenExamples.of(Config.load()).all()]


def cards(model):
    return [prompt.rpartition("Tool: ")[2] for prompt in model.prompts if "Takes: " in prompt]


async def until_written(folder, **settings):
    async with chatting(folder, live=True, **settings) as (assistant, events):
        await assistant._loaded()
        assistant.draft("")
        await eventually(lambda: any(each.task == "write" and each.finished for each in events.of(Progress)))
        await assistant.ask("my thesis is trapped")
    return events


async def stays_idle(folder, **settings):
    async with chatting(folder, **{"live": True} | settings) as (assistant, _):
        await assistant.ask("hello")
        await asyncio.sleep(0.3)


@pytest.fixture(autouse=True)
def _looking_often(monkeypatch):
    monkeypatch.setattr("pegboard.core.agent.authoring.SECONDS_BETWEEN_LOOKS", 0.02)
    monkeypatch.setattr(agent, "SECONDS_BEFORE_SAVING", 0)


async def test_requests_that_find_their_tool_are_kept_and_used_at_once(two, idle):
    events = await until_written(two)
    assert [ask for _, ask in written()] == [JAMMED, "Unstick the office printer"]
    assert [card.splitlines()[0] for card in cards(idle)] == ["clear print queue"]
    assert events.of(ToolsOffered)[0].tools[0].name == "clear_print_queue"
    async with chatting(two, write_examples=False) as (assistant, without):
        await assistant.ask("my thesis is trapped")
    assert without.of(ToolsOffered)[0].tools == []


async def test_they_are_written_again_only_when_the_tool_changes(two, idle):
    await until_written(two)
    await stays_idle(two)
    assert len(cards(idle)) == 1
    write_everyday(two, [TOOLS[0], PRINTER | {"description": "Restart a printer."}])
    idle.otherwise = "Reboot the printer\nTurn my printer off and on\nThe printer needs a fresh start"
    await until_written(two)
    assert len(written()) == 3 and JAMMED not in dict(written()).values()


async def test_the_most_confusable_tools_come_first(tmp_path, idle):
    twin = PRINTER | {"name": "flush_printer", "description": "Empty the queue of a printer that is stuck."}
    await until_written(write_everyday(tmp_path / "plugins", [TOOLS[2], twin, TOOLS[3], PRINTER]))
    assert {card.splitlines()[0] for card in cards(idle)[:2]} == {"flush printer", "clear print queue"}


async def test_a_turn_takes_over_at_once_and_the_chat_was_set_aside_for_it(two, idle):
    idle.replies = [HANG, "Hi."]
    async with chatting(two, live=True) as (assistant, events):
        await idle.hanging.wait()
        assert await assistant.ask("hello") == "Hi."
        assert [each.finished for each in events.of(Progress) if each.task == "write"][:2] == [False, True]


@pytest.mark.parametrize("why", ["battery", "setting", "script", "server"])
async def test_nothing_is_written_unless_all_is_right_for_it(two, idle, monkeypatch, why):
    monkeypatch.setattr(psutil, "sensors_battery", lambda: SimpleNamespace(power_plugged=why != "battery"))
    idle.pid = None if why == "server" else 1
    await stays_idle(two, write_examples=why != "setting", live=why != "script")
    assert cards(idle) == []


def test_they_are_listed_as_a_models_and_what_is_deleted_is_not_written_again(two, idle):
    asyncio.run(until_written(two))
    listed = json_lines("learned", "list")
    assert [each["kind"] for each in listed] == ["written"] * 2
    invoke("learned", "delete", listed[0]["id"])
    assert [ask for _, ask in written()] == ["Unstick the office printer"]
    invoke("learned", "delete", "--written")
    asyncio.run(stays_idle(two))
    assert written() == [] and len(cards(idle)) == 1


async def test_a_damaged_cache_is_made_again(two, idle):
    path = WrittenExamples.of(Config.load()).path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"not a database" * 100)
    await until_written(two)
    assert len(written()) == 2
