"""Whole turns, with a real model and the real tools."""

import asyncio
import itertools
import os
import signal

import psutil
import pytest

from pegboard.core.events import Error, Progress, Prompt, ToolCall, ToolResult, ToolsAdded, ToolsOffered
from support.chat import chatting, write_everyday
from support.toolbox import eventually

MODEL = "smollm2-360m"


@pytest.fixture
def folder(tmp_path):
    return write_everyday(tmp_path / "plugins")


def calls(events):
    return [(event.name, event.arguments) for event in events.of(ToolCall)]


async def test_a_chat_greets_calls_asks_and_reads_nothing_twice(folder):
    async with chatting(folder, model=MODEL) as (assistant, events):
        assert await assistant.ask("hello")
        assert events.of(ToolsOffered)[0].tools == []
        assert "rain" in (await assistant.ask("what's the weather in Oslo?")).lower()
        assert (await assistant.ask("convert 12 miles")).endswith("?")
        await assistant.ask("to kilometres")
    assert calls(events) == [
        ("weather", {"city": "Oslo"}),
        ("convert", {"amount": 12, "source": "miles", "target": "kilometres"}),
    ]
    for earlier, later in itertools.pairwise(events.of(Prompt)):
        assert later.reused >= earlier.tokens


async def test_a_vague_request_ends_in_the_right_call(folder):
    async with chatting(folder, model=MODEL) as (assistant, events):
        await assistant.ask("Nothing comes out of the LaserJet since Monday, what a week.")
        events.clear()
        await assistant.ask("Can you fix it?")
    assert [name for name, _ in calls(events)] == ["search_tools", "clear_print_queue"]
    assert events.of(ToolsAdded)[0].why == "search"
    assert "LaserJet" in events.of(ToolResult)[-1].content


async def test_stopping_a_long_read_and_a_crash_each_leave_the_next_turn_right(folder):
    async with chatting(folder, model=MODEL, errors=True) as (assistant, events):

        async def reading():
            events.clear()
            turn = asyncio.create_task(assistant.ask("hello", "so it goes on and on, " * 300))
            await eventually(lambda: any(event.task == "read" for event in events.of(Progress)))
            return turn

        await assistant.ask("hello")
        (turn := await reading()).cancel()
        await asyncio.wait([turn])
        assert len(assistant.messages) == 2

        await assistant.new_chat()
        turn = await reading()
        (engine,) = [p for p in psutil.Process().children() if "pegboard.core.engine.worker" in p.cmdline()]
        os.kill(engine.pid, signal.SIGKILL)
        assert await turn is None
        assert "process stopped" in events.of(Error)[0].message
        assert len(assistant.messages) == 1

        await assistant.new_chat()
        await assistant.ask("what's the weather in Oslo?")
    assert calls(events) == [("weather", {"city": "Oslo"})]
