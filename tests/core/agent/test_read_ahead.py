import asyncio

from pegboard.core.agent.definer import STALE_TOKENS
from pegboard.core.events import ModelReady, Prompt, ReadAhead, ToolCall, ToolsLikely, Usage
from support.chat import chatting
from support.scripted import call
from support.toolbox import eventually


async def typed(assistant, events, draft):
    seen = len(events.of(ToolsLikely))
    assistant.draft(draft)
    await eventually(lambda: len(events.of(ToolsLikely)) > seen)
    return [tool.name for tool in events.of(ToolsLikely)[-1].tools]


async def test_enter_finds_the_whole_prompt_read(folder, model):
    request = "what's the weather in Oslo"
    async with chatting(folder) as (assistant, events):
        await assistant.ask("hello")
        for end in range(1, len(request) + 1):
            likely = await typed(assistant, events, request[:end])
        assert likely[0] == "weather"
        await eventually(lambda: model.reads[-1].endswith("Oslo<|im_end|>\n<|im_start|>assistant\n"))
        assert events.of(ReadAhead)
        assert not events.of(ToolCall)
        assert len(assistant.messages) == 2
        model.replies = [call("weather", city="Oslo")]
        await assistant.ask(request)
    assert events.of(Prompt)[1].evaluated == 0


async def test_wrong_guesses_leave_few_tokens_behind(folder, model):
    request = "list the files in this folder"

    async def tool_tokens(drafts):
        async with chatting(folder) as (assistant, events):
            await assistant.ask("hello")
            for draft in drafts:
                await typed(assistant, events, draft)
                await asyncio.sleep(0.02)
            await assistant.ask(request)
        return events.of(Usage)[-1].tools

    guesses = ["weather in Oslo", "convert miles to pounds", "add a note", "order a spare part", "take a nap"]
    assert await tool_tokens(guesses) - await tool_tokens([]) <= STALE_TOKENS
    assert "Oslo" not in model.prompts[-1]


async def test_the_setting_stops_the_reading_and_keeps_the_live_panel(folder, native):
    async with chatting(folder, read_ahead=False) as (assistant, events):
        await assistant.ask("hello")
        assert "weather" in await typed(assistant, events, "what's the weather in Oslo?")
        assert await typed(assistant, events, "") == []
    assert events.of(ModelReady)
    assert not any("Oslo" in text for text in native.reads)
