import asyncio
import itertools
import json
import re

import pytest

from pegboard.core.errors import EngineError
from pegboard.core.events import (
    Error,
    Notice,
    Prompt,
    Text,
    ToolCall,
    ToolResult,
    ToolsAdded,
    ToolsOffered,
    TurnEnd,
)
from pegboard.core.messages import Reply, Result, User
from support.chat import TOOLS, chatting, write_everyday
from support.scripted import HANG, call, script_the_model
from support.toolbox import eventually, is_running

OSLO = "what's the weather in Oslo?"


def offered(events):
    return [tool.name for tool in events.of(ToolsOffered)[-1].tools]


async def test_a_request_is_answered_from_its_tools_result(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain."]
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask(OSLO) == "Rain."
    contract = (ToolsOffered, Prompt, ToolCall, ToolResult, Text, TurnEnd)
    kinds = [kind for kind, _ in itertools.groupby(type(e) for e in events if isinstance(e, contract))]
    assert kinds == [ToolsOffered, Prompt, ToolCall, ToolResult, Prompt, Text, TurnEnd]
    assert "4 degrees and raining in Oslo" in model.prompts[1]


async def test_each_prompt_extends_the_one_before(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain.", call("list_folder"), "Two files."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask(OSLO)
        await assistant.ask("list the files in my Downloads folder")
    for earlier, later in itertools.pairwise(model.jobs):
        assert later.tokens[: len(earlier.tokens)] == earlier.tokens
    for earlier, later in itertools.pairwise(events.of(Prompt)):
        assert later.reused >= earlier.tokens
        assert later.reused + later.evaluated == later.tokens


async def test_the_rehearsal_comes_before_the_chat_and_is_no_part_of_it(folder, native):
    async with chatting(folder) as (assistant, _):
        await assistant.ask("hello")
        assert [message.text for message in assistant.messages] == ["hello", "Done."]
    (prompt,) = native.prompts
    assert prompt.rindex("</tool_call>") < prompt.rindex("</tool_response>") < prompt.rindex("hello")
    assert native.reads[0] and prompt.startswith(native.reads[0]) and "</tool_response>" in native.reads[0]


async def test_a_definition_is_read_once(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain.", call("weather", city="Rome"), "Rain."]
    async with chatting(folder) as (assistant, _):
        await assistant.ask(OSLO)
        await assistant.ask("what's the weather in Rome?")
    assert model.prompts[-1].count("Get the current weather") == 1


async def test_an_edited_definition_is_appended(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain.", call("weather", city="Rome"), "Rain."]
    async with chatting(folder) as (assistant, _):
        await assistant.ask(OSLO)
    write_everyday(folder, [TOOLS[0] | {"description": "Get the weather forecast for a city."}, *TOOLS[1:]])
    async with chatting(folder, resume=True) as (assistant, _):
        await assistant.ask("what's the weather in Rome?")
    assert model.prompts[2].startswith(model.prompts[1])
    assert "weather forecast" in model.prompts[2]


async def test_small_talk_is_offered_nothing(folder, model):
    model.replies = ["Hi!", call("weather", city="Oslo"), "Rain.", "Welcome."]
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask("hello") == "Hi!"
        assert offered(events) == []
        await assistant.ask(OSLO)
        assert await assistant.ask("thanks") == "Welcome."
        assert offered(events) == []


async def test_the_right_tool_among_hundreds_is_there_without_a_search(folder, model):
    things = [
        "invoice",
        "ticket",
        "sensor",
        "album",
        "recipe",
        "flight",
        "parcel",
        "lesson",
        "patient",
        "vehicle",
    ]
    parts = ["owner", "status", "price", "history", "label"]
    crowd = [
        {
            "name": f"{verb}_{thing}_{part}",
            "description": f"{verb} the {part} of a {thing}.",
            "command": ["true"],
        }
        for verb, thing, part in itertools.product(["get", "set", "list", "clear"], things, parts)
    ]
    (folder / "crowd.json").write_text(json.dumps({"tools": crowd}))
    model.replies = [call("list_folder")]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("what's in this folder?")
    assert offered(events)[0] == "list_folder"
    assert "List the files in a folder" in model.prompts[0]


@pytest.mark.parametrize("target", [None, "kilometres"])
async def test_a_missing_value_is_asked_for_and_the_call_resumed(folder, small, target):
    small.replies = [
        call("convert", amount=12, source="miles", target=target),
        call("convert", amount=12, source="miles", target="km"),
    ]
    async with chatting(folder) as (assistant, events):
        question = await assistant.ask("convert 12 miles")
        assert "The unit wanted" in question
        assert not events.of(ToolCall)
        await assistant.ask("the metric one")
    assert offered(events)[0] == "convert"
    assert [event.arguments for event in events.of(ToolCall)] == [
        {"amount": 12, "source": "miles", "target": "km"}
    ]


async def test_a_waiting_call_can_be_dropped(folder, guided):
    guided.replies = [call("convert", amount=12, source="miles", target=None), "Fine."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("convert 12 miles")
        assert await assistant.ask("never mind") == "Fine."
    assert "convert" not in guided.jobs[-1].grammar
    assert not events.of(ToolCall)


async def test_an_optional_value_that_nobody_gave_is_left_out(folder, small):
    small.replies = [call("weather", city="Oslo", units="imperial"), "Rain."] * 2
    async with chatting(folder) as (assistant, events):
        await assistant.ask(OSLO)
        await assistant.ask("what's the weather in Oslo, in imperial units?")
    assert [event.arguments for event in events.of(ToolCall)] == [
        {"city": "Oslo"},
        {"city": "Oslo", "units": "imperial"},
    ]


async def test_a_vague_request_goes_through_search_to_a_call(folder, model):
    model.replies = [
        "That is annoying.",
        call("search_tools", query="clear a stuck print queue"),
        call("clear_print_queue", printer="LaserJet"),
        "Cleared.",
    ]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("Nothing comes out of the LaserJet since Monday, what a week.")
        assert await assistant.ask("Can you fix it?") == "Cleared."
    assert [event.name for event in events.of(ToolCall)] == ["search_tools", "clear_print_queue"]
    (added,) = events.of(ToolsAdded)
    assert (added.why, added.tools[0].name) == ("search", "clear_print_queue")


async def test_what_a_native_model_searches_for_is_callable_at_once(folder, native):
    native.replies = [call("search_tools", query="show the server log"), call("server_log"), "Quiet."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("hello")
    assert "server_log" not in native.jobs[0].grammar
    assert events.of(ToolResult)[1].content.startswith("line 00000")


async def test_a_repeated_call_runs_once(folder, assisted):
    assisted.otherwise = call("add_note", text="buy oats")
    async with chatting(folder) as (assistant, _):
        reply = await assistant.ask("add a note: buy oats")
    assert (folder / "notes.log").read_text() == "buy oats\n"
    assert "add_note" not in assisted.jobs[-1].grammar
    assert reply


async def test_a_model_that_never_stops_calling_is_stopped(folder, assisted):
    numbers = itertools.count()
    assisted.otherwise = lambda prompt: call("add_note", text=f"oats {next(numbers)}")
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask("add a note: buy oats")
    assert 2 < len(events.of(ToolCall)) < 10


async def test_parallel_calls_each_get_a_result(folder, native):
    calls = [{"name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Rome")]
    native.replies = [f"<tool_call>{json.dumps(calls)}</tool_call>"]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("what's the weather in Oslo and in Rome?")
    assert [event.content[-5:] for event in events.of(ToolResult)] == ["Oslo.", "Rome."]


async def test_invalid_arguments_go_back_to_the_model_once(folder, small):
    small.replies = [
        call("order_part", code="tmpfile"),
        call("order_part", code="tmpfile2"),
        "It was refused.",
    ]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("order the spare part with code tmpfile")
    assert [event.ok for event in events.of(ToolResult)] == [False, False]
    assert "Invalid arguments" in small.prompts[1]
    assert ["order_part" in job.grammar for job in small.jobs] == [True, True, False]


async def test_a_denied_call_gets_a_result(folder, model):
    async def deny(approval):
        return "deny"

    model.replies = [call("add_note", text="buy oats")]
    async with chatting(folder, yes=False, approver=deny) as (assistant, _):
        await assistant.ask("add a note: buy oats")
    assert "denied" in model.prompts[1]
    assert not (folder / "notes.log").exists()


async def test_a_tool_under_a_deny_rule_is_never_offered(folder, native):
    async with chatting(folder, deny=("everyday.weather",)) as (assistant, events):
        await assistant.ask(OSLO)
    assert "weather" not in offered(events)


async def test_a_huge_result_is_cut_and_can_be_paged(folder, small):
    small.replies = [call("server_log"), "Quiet.", "Still quiet.", "Welcome."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("show me the server's log")
        assert "read_more(start=" in small.prompts[1]
        assert events.of(Notice)
        await assistant.ask("show more")
        assert await assistant.ask("thanks") == "Welcome."
    whole, page = (event.content for event in events.of(ToolResult))
    assert len(whole) > 230_000
    start = events.of(ToolCall)[1].arguments["start"]
    assert whole[start - 40 : start] in small.prompts[1]
    assert page.startswith(whole[start : start + 500])


async def test_a_capable_model_reads_on_in_a_huge_result_by_itself(folder, native):
    def read_on(prompt):
        return call("read_more", start=int(re.findall(r"read_more\(start=(\d+)", prompt)[-1]))

    native.replies = [call("server_log"), "Quiet.", read_on, "Still quiet."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("show me the server's log")
        assert await assistant.ask("more") == "Still quiet."
    whole, page = (event.content for event in events.of(ToolResult))
    assert page.startswith(whole[events.of(ToolCall)[1].arguments["start"] :][:500])


async def test_a_huge_request_is_cut_with_a_notice_and_stored_whole(folder, native):
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask("hello", "word " * 100_000) is not None
        assert len(assistant.messages[0].attachment) > 499_000
        assert await assistant.ask("thanks " * 50_000) is not None
    assert len(events.of(Notice)) == 2


async def stopped(turn, when):
    task = asyncio.create_task(turn)
    await eventually(when)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_stopping_before_any_reply_withdraws_the_request(folder, native):
    native.replies = [HANG, "Hi!"]
    async with chatting(folder) as (assistant, _):
        await stopped(assistant.ask("good morning"), native.hanging.is_set)
        assert assistant.messages == []
        assert await assistant.ask("hello") == "Hi!"
    assert "good morning" not in native.prompts[-1]


async def test_stopping_keeps_a_partial_reply(folder, native):
    native.replies = [("Once upon", HANG)]
    async with chatting(folder) as (assistant, _):
        await stopped(assistant.ask("hello"), native.hanging.is_set)
        assert assistant.messages[-1] == Reply("Once upon")


async def test_stopping_a_tool_ends_it_and_gives_its_call_a_result(folder, model, tmp_path):
    model.replies = [call("nap"), "Hi!"]
    pid = tmp_path / "nap.pid"
    async with chatting(folder) as (assistant, events):
        await stopped(assistant.ask("take a long nap"), lambda: pid.exists() and pid.read_text())
        assert not is_running(int(pid.read_text()))
        assert [type(message) for message in assistant.messages] == [User, Reply, Result]
        assert await assistant.ask("hello") == "Hi!"
    assert not events.of(ToolResult)[0].ok


async def test_an_engine_failure_is_an_error_and_the_chat_goes_on(folder, native):
    native.replies = [EngineError("It stopped.", "Try again."), "Hi!"]
    async with chatting(folder, errors=True) as (assistant, events):
        assert await assistant.ask("hello") is None
        assert events.of(Error) == [Error("It stopped.", "Try again.")]
        assert await assistant.retry() == "Hi!"
        assert [message.text for message in assistant.messages] == ["hello", "Hi!"]


async def test_a_retry_through_search_replaces_the_turn(folder, model):
    model.replies = ["Hi!", call("search_tools", query="list files"), call("list_folder"), "Two files."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("hello")
        assert await assistant.retry(search=True) == "Two files."
    assert "Hi!" not in model.prompts[-1]
    assert events.of(ToolCall)[0].chosen_by == "user"


async def test_a_pick_is_learned_and_a_mark_counts_against_a_tool(folder, model):
    request = "anything odd happening on the box tonight?"
    async with chatting(folder) as (assistant, events):
        await assistant.ask(request)
        model.replies = [call("server_log")]
        await assistant.retry(tool="everyday.server_log")
        assert events.of(ToolCall)[-1].chosen_by == "user"
    async with chatting(folder) as (assistant, events):
        model.replies = [call("server_log")]
        await assistant.ask(request)
        assert offered(events)[0] == "server_log"
        await assistant.mark_wrong()
        await assistant.new_chat()
        await assistant.ask(request)
        assert offered(events)[:1] != ["server_log"]


async def test_a_pin_is_on_offer_in_later_chats(folder, native):
    async with chatting(folder) as (assistant, _):
        assistant.toggle_pin("everyday.nap")
    async with chatting(folder) as (assistant, events):
        await assistant.ask(OSLO)
    assert {tool.name: tool.why for tool in events.of(ToolsOffered)[0].tools}["nap"] == "pinned"
    assert "Take a long nap" in native.prompts[0]


async def test_tools_with_one_unwritable_name_get_names_of_their_own(folder, native):
    for plugin in ("north", "south"):
        tool = {
            "name": 'tide "now"',
            "description": f"Tide on the {plugin} coast.",
            "command": ["echo", plugin],
        }
        (folder / f"{plugin}.json").write_text(json.dumps({"tools": [tool]}))
    native.replies = [call("tide_now"), "High.", call("south_tide_now")]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("how is the tide on the north coast?")
        await assistant.ask("how is the tide on the south coast?")
    assert [event.content.strip() for event in events.of(ToolResult)] == ["north", "south"]


async def test_the_head_layout_swaps_the_tools_in_the_system_prompt(folder, monkeypatch):
    model = script_the_model(monkeypatch, "native", layout="head")
    model.replies = [call("weather", city="Oslo"), "Rain.", "Welcome."]
    async with chatting(folder) as (assistant, _):
        await assistant.ask(OSLO)
        await assistant.ask("thanks")
    assert "Get the current weather" in model.prompts[0].partition("<|im_end|>")[0]
    assert "Get the current weather" not in model.prompts[-1]
