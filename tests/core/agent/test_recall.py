import asyncio
import random

from pegboard.core.events import Compacted, ToolResult, Usage
from support.chat import chatting
from support.scripted import call
from support.toolbox import eventually

CITIES = ["Oslo", "Rome", "Lima", "Cairo", "Perth", "Quito", "Hanoi"]
FACT = "By the way, my sister's cat is called Pumpernickel."


async def test_a_long_chat_never_overflows_and_an_early_fact_comes_back(folder, model):
    chance = random.Random(7)
    async with chatting(folder) as (assistant, events):
        for turn in range(1, 200):
            city = chance.choice(CITIES)
            request, model.replies = chance.choice(
                [
                    (f"what's the weather in {city}?", [call("weather", city=city), "Rain. " * 20]),
                    (
                        f"convert {turn} miles to km",
                        [call("convert", amount=turn, source="miles", target="km")],
                    ),
                    ("hello", ["Hello to you too. " * 30]),
                    ("show me the server's log", [call("server_log")]) if turn % 5 == 0 else ("thanks", []),
                ]
            )
            if turn == 3:
                request, model.replies = FACT, []
            assert await assistant.ask(request) is not None
            await asyncio.sleep(0.005 * (turn % 2))  # idle time, in some turns
        assert "Pumpernickel" not in model.prompts[-1]
        model.replies = []
        await assistant.ask("What is the name of my sister's pet?")
    assert "Pumpernickel" in model.prompts[-1]
    assert all(usage.system + usage.tools + usage.chat < 4096 for usage in events.of(Usage))
    assert 5 < len(events.of(Compacted)) < 60


async def test_compaction_waits_for_idle_time_and_keeps_a_digest(folder, native):
    async with chatting(folder, context_size=1024) as (assistant, events):
        native.replies = [call("weather", city="Oslo"), "Rain. " * 120, "Well. " * 180]
        await assistant.ask("what's the weather in Oslo?")
        await assistant.ask("hello")
        assert not events.of(Compacted)
        await eventually(lambda: events.of(Compacted))
        await eventually(lambda: "Earlier turns" in native.reads[-1])
        await assistant.ask("thanks")
        assert len(assistant.messages) == 8
    (compacted,) = events.of(Compacted)
    assert compacted.after < compacted.before
    assert "weather in Oslo" in native.prompts[-1]
    assert "Get the current weather" not in native.prompts[-1]
    assert any("Earlier turns" in read and native.prompts[-1].startswith(read) for read in native.reads)


async def test_a_native_model_can_recall_a_moved_result(folder, native):
    async with chatting(folder, context_size=1024) as (assistant, events):
        native.replies = [call("weather", city="Oslo"), "Rain. " * 120, "Well. " * 180]
        await assistant.ask("what's the weather in Oslo?")
        await assistant.ask("hello")
        await eventually(lambda: events.of(Compacted))
        native.replies = [call("recall", query="degrees in Oslo")]
        await assistant.ask("hello again")
    assert "4 degrees and raining" in events.of(ToolResult)[-1].content


async def test_other_chats_are_searched_only_when_asked(folder, model):
    async with chatting(folder) as (assistant, _):
        await assistant.ask(FACT)
        await assistant.new_chat()
        await assistant.ask("What is my sister's cat called?")
        assert "Pumpernickel" not in model.prompts[-1]
        await assistant.ask("In an earlier chat I told you what my sister's cat is called.")
        assert "Pumpernickel" in model.prompts[-1]
