"""Limits stop a runaway and not a task, and a call that does not run goes back with the reason."""

import pytest
from llguidance import LLMatcher, LLTokenizer

from pegboard.core.agent.calls import REPEATED
from pegboard.core.events import Notice, ToolCall, ToolResult
from support.chat import TOOLS, chatting, write_everyday
from support.grammars import admits
from support.library import write_library
from support.scripted import calls

NOTE = "add a note: buy oats"


def note(text):
    return ("add_note", {"text": text})


def notes(folder):
    return (folder / "notes.log").read_text().splitlines()


async def test_after_25_steps_the_user_is_asked_and_the_task_can_go_on(folder, either):
    either.script(*([note(f"oats {number}")] for number in range(27)), "All are noted.")
    async with chatting(folder, model=either.name, context_size=8192) as (assistant, _):
        assert (await assistant.ask(NOTE)).endswith("Shall I go on?")
        assert len(notes(folder)) == 25
        assert await assistant.ask("go on") == "All are noted."
    assert notes(folder) == [f"oats {number}" for number in range(27)]


async def test_the_grammar_admits_32_calls_and_leaves_their_length_to_the_context(folder, native):
    async with chatting(folder) as (assistant, _):
        await assistant.ask(NOTE)
    matcher = LLMatcher(LLTokenizer("byte"), native.jobs[0].grammar)
    assert [admits(matcher, calls(*[note("oats")] * count)) for count in (32, 33)] == [True, False]
    assert native.jobs[0].max_tokens == 4096


async def test_a_repeat_is_held_back_only_if_nothing_else_has_run_since(folder, either):
    either.script(*([note(text)] for text in ("oats", "oats", "rye", "oats")), "Noted.", [note("oats")])
    async with chatting(folder, model=either.name) as (assistant, _):
        assert await assistant.ask(NOTE) == "Noted."
        await assistant.ask(NOTE)
    assert notes(folder) == ["oats", "rye", "oats", "oats"]
    assert [prompt.count(REPEATED) for prompt in either.prompts[:5]] == [0, 0, 1, 1, 1]


async def test_a_model_that_only_repeats_itself_is_soon_made_to_answer(folder, served):
    served.script(*[[note("oats")]] * 25)
    async with chatting(folder, model=served.name) as (assistant, _):
        assert await assistant.ask(NOTE)
    assert notes(folder) == ["oats"]
    assert len(served.prompts) < 8


async def test_a_failed_or_invalid_call_goes_back_with_the_reason_and_may_be_corrected(folder, either):
    failing = TOOLS[6] | {"name": "order_gasket", "python": "gaskets.py:order"}
    (folder / "gaskets.py").write_text("def order(code):\n    raise ValueError('the depot is shut')")
    write_everyday(folder, [failing, TOOLS[6]])
    tries = [("order_gasket", "g7"), ("order_part", "tmp1"), ("order_part", "tmp2"), ("order_part", "g7")]
    either.script(*([(name, {"code": code})] for name, code in tries), "Ordered.")
    async with chatting(folder, model=either.name) as (assistant, events):
        assert await assistant.ask("order a spare part by its code") == "Ordered."
    assert [event.ok for event in events.of(ToolResult)] == [False, False, False, True]
    assert "the depot is shut" in either.prompts[1]
    assert "'tmp1' does not match" in either.prompts[2]


async def test_a_call_to_no_known_tool_goes_back_with_those_that_there_are(folder, either):
    either.script('{"name": "jot", "arguments": {"text": "oats"}}', [note("oats")], "Noted.")
    async with chatting(folder, model=either.name) as (assistant, events):
        assert await assistant.ask(NOTE) == "Noted."
    told = either.prompts[1].removeprefix(either.prompts[0])
    assert "jot is not on offer" in told and "add_note" in told
    assert "jot" in events.of(Notice)[0].hint
    assert [event.name for event in events.of(ToolCall)] == ["add_note"]


async def test_a_denied_tool_is_out_of_reach_by_its_name_too(folder, either):
    either.script('{"name": "add_note", "arguments": {"text": "oats"}}')
    async with chatting(folder, model=either.name, deny=("everyday.add_note",)) as (assistant, _):
        await assistant.ask(NOTE)
    assert "add_note is not on offer" in either.prompts[1]
    assert not (folder / "notes.log").exists()


@pytest.mark.parametrize(
    ("shelf", "told"), [("science", "Cosmos is yours."), ("fiction", "cannot be Cosmos")]
)
async def test_the_likeliest_choices_come_first_and_the_whole_list_decides(tmp_path, either, shelf, told):
    either.script([("borrow", {"shelf": shelf, "title": "Cosmos"})])
    async with chatting(write_library(tmp_path / "library"), model=either.name) as (assistant, events):
        await assistant.ask("borrow a title from the fiction shelf")
    assert 'shelf: "fiction"|"science", title: "Emma"|"Ulysses"|"Cosmos"' in either.prompts[0]
    assert told in events.of(ToolResult)[0].content


@pytest.mark.parametrize(("shelf", "told"), [("science", "Cosmos is yours."), ("poetry", "cannot be poetry")])
async def test_a_list_that_was_cut_is_a_suggestion(tmp_path, either, monkeypatch, shelf, told):
    monkeypatch.setattr("pegboard.core.agent.choices.MAX_OFFERED", 1)
    either.script([("borrow", {"shelf": shelf, "title": "Cosmos"})])
    async with chatting(write_library(tmp_path / "library"), model=either.name) as (assistant, events):
        await assistant.ask("borrow a title from the fiction shelf")
    assert 'borrow(shelf: "fiction"|string' in either.prompts[0]
    assert told in events.of(ToolResult)[0].content
