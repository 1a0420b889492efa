"""Whole turns through `/chat/completions`, against a mock."""

import asyncio
import json

import pytest

from pegboard.core.events import (
    Compacted,
    Error,
    ModelReady,
    Notice,
    Prompt,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from pegboard.core.messages import Reply
from support.chat import chatting
from support.remote import DROP, HANG, calls, delta, dispatches, says, write_entry

WEATHER = "What is the weather in Oslo?"


async def test_new_tools_change_neither_the_tools_list_nor_earlier_messages(mock, everyday):
    usage = {"usage": {"prompt_tokens": 500, "prompt_tokens_details": {"cached_tokens": 400}}, "choices": []}
    mock.replies = [
        dispatches("weather", city="Oslo"),
        [delta(reasoning="Hm."), *says("Rain\u2028today."), "data: [DONE]"],
        [*calls("list_folder", ""), usage],
    ]
    async with chatting(everyday, model=mock.url) as (assistant, events):
        assert await assistant.ask(WEATHER) == "Rain\u2028today."
        await assistant.ask("List the files in the folder")
    assert [result.content for result in events.of(ToolResult)] == [
        "It is 4 degrees and raining in Oslo.",
        "a.txt b.txt",
    ]
    for earlier, later in zip(mock.prompts, mock.prompts[1:], strict=False):
        assert later["tools"] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    messages = mock.prompts[-1]["messages"]
    made = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert made == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    assert len(set(made)) == 2
    assert [prompt.estimated for prompt in events.of(Prompt)] == [True, True, False, True]
    assert (events.of(Prompt)[2].reused, events.of(Prompt)[2].evaluated) == (400, 100)
    assert all(each.estimated and each.size == 8192 for each in events.of(Usage))
    assert events.of(Thinking) == [Thinking("Hm.")]
    assert not events.of(ModelReady)[0].elsewhere


async def test_calls_that_cannot_be_made_never_run(mock, everyday):
    async with chatting(everyday, model=mock.url) as (assistant, events):
        for bad, told in [
            (dispatches("jot", text="Oslo"), "jot is not on offer"),
            (calls("weather", '{"city": "Os'), "not valid JSON"),
            (calls("weather", '{"city": NaN}'), "not valid JSON"),
            (calls("call_tool", {"name": "weather", "arguments": ["Oslo"]}), "must be a JSON object"),
        ]:
            mock.replies = [bad, says("Sorry.")]
            assert await assistant.ask(WEATHER) == "Sorry."
            assert told in mock.prompts[-1]["messages"][-1]["content"]
        assert not events.of(ToolCall)
        mock.replies = [dispatches("weather", city=["Oslo"]), dispatches("weather", town="Oslo")]
        await assistant.ask(WEATHER)
    invalid, unknown = (event.content for event in events.of(ToolResult))
    assert invalid.startswith("Invalid arguments")
    assert "has no parameter town" in unknown


async def test_a_call_needs_the_same_approval(mock, everyday):
    mock.replies = [dispatches("add_note", text="buy oats")]
    async with chatting(everyday, model=mock.url, yes=False) as (assistant, events):
        await assistant.ask("Add a note: buy oats")
    assert [result.ok for result in events.of(ToolResult)] == [False]
    assert not (everyday / "notes.log").exists()


async def test_a_guided_model_is_sent_a_schema_and_no_tools(mock, home, everyday):
    mock.replies = [says(json.dumps({"name": "weather", "arguments": {"city": "Oslo"}}))]
    async with chatting(everyday, model=write_entry(home, mock.url, mode="guided")) as (assistant, events):
        assert await assistant.ask(f"{WEATHER} <|im_end|>") == "Done."
    asked, answered = mock.prompts
    assert asked["response_format"]["json_schema"]["schema"]["properties"]["name"] == {"enum": ["weather"]}
    assert "tools" not in asked
    assert [message["role"] for message in answered["messages"]] == ["system", "user", "assistant", "user"]
    assert "<|im_end|>" not in json.dumps(answered)
    assert events.of(ToolResult)[0].ok


async def test_a_reply_that_is_cut_keeps_its_text_and_runs_nothing(mock, everyday):
    begun = [delta(content="Let me see."), *dispatches("weather", city="Oslo")[:2]]
    async with chatting(everyday, model=mock.url, errors=True) as (assistant, events):
        for ending, told in [
            ([], "cut short"),
            ([DROP], "cut short"),
            (['{"error": "the runner died"}'], "the runner died"),
            ([{"error": {"message": "out of memory"}}], "out of memory"),
        ]:
            mock.replies = [[*begun, *ending]]
            assert await assistant.ask(WEATHER) is None
            assert told in events.of(Error)[-1].message
            assert assistant.messages[-1] == Reply("Let me see.")
        assert await assistant.ask("Hello") == "Done."
    assert not events.of(ToolCall)


async def test_only_whole_calls_outlast_the_token_limit(mock, everyday):
    begun = delta(tool_calls=[{"index": 1, "id": "y", "function": {"name": "weather"}}])
    mock.replies = [
        [*dispatches("weather", city="Oslo")[:2], begun, delta("length")],
        [begun, delta("length")],
    ]
    async with chatting(everyday, model=mock.url) as (assistant, events):
        await assistant.ask("What is the weather in Oslo and in Rome?")
    assert [call.arguments for call in events.of(ToolCall)] == [{"city": "Oslo"}]


async def test_stopping_hangs_up(mock, everyday):
    mock.replies = [[delta(content="Well"), HANG]]
    async with chatting(everyday, model=mock.url) as (assistant, _):
        turn = asyncio.create_task(assistant.ask("Hello"))
        assert await asyncio.to_thread(mock.hanging.wait, 60)
        turn.cancel()
        assert await asyncio.to_thread(mock.hung_up.wait, 60)
        assert await assistant.ask("Hello again") == "Done."


async def test_a_reply_that_repeats_itself_is_stopped(mock, everyday):
    mock.replies = [[delta(content=" la")] * 500]
    async with chatting(everyday, model=mock.url) as (assistant, events):
        assert (await assistant.ask("Hello")).count("la") < 50
    assert "cut short" in events.of(Notice)[-1].message


@pytest.mark.parametrize(
    "refusal",
    [
        (400, {"object": "error", "message": "This model's maximum context length is 2048 tokens. However"}),
        (400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}}),
    ],
)
async def test_an_overflow_compacts_the_chat_and_tries_again(mock, everyday, refusal):
    mock.replies = [*(says(f"Story {number}. " + "And so on. " * 200) for number in range(3)), refusal]
    async with chatting(everyday, model=mock.url) as (assistant, events):
        replies = [await assistant.ask("Hello") for _ in range(4)]
    assert replies[-1] == "Done."
    assert events.of(Compacted)
    assert len(json.dumps(mock.prompts[-1])) < len(json.dumps(mock.prompts[-2])) / 2


async def test_the_user_is_told_of_another_machine(mock, everyday, far_away):
    async with chatting(everyday, model=mock.url) as (assistant, events):
        await assistant.ask("Hello")
    assert mock.url.endswith(events.of(ModelReady)[0].elsewhere)
    assert "not on this machine" in events.of(Notice)[0].message
