"""Reaching further tools: by name, by several queries, after a result, and in other languages."""

import itertools
import re

import pytest

from pegboard.core.agent.definer import LEAST_BUDGET, NAMES_SHARE
from pegboard.core.agent.policy import IN_ENGLISH, with_runners_up
from pegboard.core.config import PACKAGE
from pegboard.core.events import Prompt, ToolCall, ToolResult, ToolsAdded, ToolsLikely, ToolsOffered
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.tools import Tool
from support.chat import chatting
from support.scripted import call, script_the_model
from support.toolbox import eventually, write_plugin

REQUEST = "what is the status of invoice 12?"
TWO_STEPS = "get the current weather in Oslo and then add a note to the notebook about it"


def tool(name, description, *takes, **more):
    schema = {"type": "object", "properties": {each: {"type": "string"} for each in takes}}
    command = ["echo", name, *(f"{{{each}}}" for each in takes)]
    entry = {"name": name, "description": description, "effect": "read", "command": command}
    return entry | {"parameters": schema} | more


@pytest.fixture
def ledger(tmp_path):
    parts = ("status", "owner", "total", "history", "lines", "notes")
    tools = [tool(f"invoice_{part}", f"Get the {part} of an invoice.", "number") for part in parts]
    write_plugin(tmp_path / "ledger", *tools, tool("invoice_count", "Count the invoices."), name="ledger")
    return tmp_path / "ledger"


def names(tools):
    return [each.name for each in tools]


async def test_a_name_loads_its_definition_and_nothing_runs_until_it_is_called_again(ledger, either):
    either.script([("invoice_history", {})], [("invoice_history", {"number": "12"})], "Paid.")
    async with chatting(ledger, model=either.name, max_tools=1) as (assistant, events):
        assert await assistant.ask(REQUEST) == "Paid."
    (offer,), (added,) = events.of(ToolsOffered), events.of(ToolsAdded)
    assert names(offer.tools) == ["invoice_status"] and "invoice_history" in names(offer.named)
    assert ", ".join(names(offer.named)) in either.prompts[0] and "Get the history" not in either.prompts[0]
    assert (added.why, names(added.tools)) == ("name", ["invoice_history"])
    assert "Get the history" in either.prompts[1]
    made = [(each.plugin, each.name) for each in events.of(ToolCall)]
    assert made == [("pegboard", "load_tool"), ("ledger", "invoice_history")]
    assert events.of(ToolResult)[-1].content.split() == ["invoice_history", "12"]


async def test_loading_a_name_only_appends_to_the_prompt(ledger, native):
    native.replies = [call("invoice_owner"), call("invoice_owner", number="12")]
    async with chatting(ledger, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    assert len(events.of(Prompt)) == 3
    for earlier, later in itertools.pairwise(events.of(Prompt)):
        assert later.reused > earlier.tokens


async def test_a_named_tool_with_no_parameters_runs_at_once(ledger, either):
    either.script([("invoice_count", {})], "Seven.")
    async with chatting(ledger, model=either.name, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    assert "invoice_count" in names(events.of(ToolsOffered)[0].named)
    assert names(events.of(ToolCall)) == ["invoice_count"]


async def test_a_whole_call_to_a_named_tool_runs_as_it_was_written(ledger, served):
    served.script([("invoice_total", {"number": "12"})], "Ten.")
    async with chatting(ledger, model=served.name, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    assert [(each.name, each.arguments) for each in events.of(ToolCall)] == [
        ("invoice_total", {"number": "12"})
    ]


async def test_a_server_may_ask_for_a_definition_by_the_tools_id(ledger, served):
    served.script([("ledger.invoice_total", {})], "Ten.")
    async with chatting(ledger, model=served.name, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    assert events.of(ToolResult)[0].ok and names(events.of(ToolsAdded)[0].tools) == ["invoice_total"]


async def test_the_memorys_tools_are_never_listed_by_name(native):
    async with chatting(PACKAGE / "plugins") as (assistant, events):
        await assistant.ask("create clock.js that prints the time")
        ranked = await assistant._toolbox.rank("create clock.js that prints the time")
    assert "memory" in {hit.tool.plugin for hit in ranked.named}
    assert "memory" not in {each.plugin for each in events.of(ToolsOffered)[0].named}


async def test_a_name_written_as_bare_json_loads_too(ledger, native):
    native.replies = [
        '{"name": "invoice_owner", "arguments": {}}',
        call("invoice_owner", number="12"),
        "Ann.",
    ]
    async with chatting(ledger, max_tools=1) as (assistant, events):
        assert await assistant.ask(REQUEST) == "Ann."
    assert names(events.of(ToolCall)) == ["load_tool", "invoice_owner"]


async def test_a_name_can_be_called_in_a_later_turn_of_a_reopened_chat(ledger, native):
    async with chatting(ledger, max_tools=1) as (assistant, _):
        await assistant.ask(REQUEST)
    native.replies = [call("invoice_notes"), call("invoice_notes", number="12")]
    async with chatting(ledger, max_tools=1, resume=True) as (assistant, events):
        await assistant.ask("thanks")
    assert names(events.of(ToolCall)) == ["load_tool", "invoice_notes"]


async def test_two_tools_of_one_name_keep_their_aliases_when_one_is_loaded(ledger, native):
    write_plugin(ledger, tool("invoice_owner", "Get who owns an old invoice.", "number"), name="vault")

    def the_longer(prompt):
        return call(re.search(r"\w+_invoice_owner", prompt)[0])

    native.replies = [the_longer, the_longer]
    async with chatting(ledger, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    loaded = events.of(ToolsAdded)[0].tools[0]
    assert f"{loaded.plugin}_invoice_owner(" in native.prompts[1]
    assert events.of(ToolCall)[1].plugin == loaded.plugin


async def test_names_keep_to_their_share_of_the_budget_and_denied_tools_have_none(tmp_path, native):
    tools = [
        tool(f"invoice_status_in_the_{n}th_regional_office", "Get an invoice's status.") for n in range(20)
    ]
    write_plugin(tmp_path / "long", *tools)
    async with chatting(tmp_path / "long", deny=("p.invoice_status_in_the_1*",)) as (assistant, events):
        await assistant.ask(REQUEST)
    listed = names(events.of(ToolsOffered)[0].named)
    assert 0 < len(native.tokenize(", ".join(listed))) <= NAMES_SHARE * LEAST_BUDGET
    assert "invoice_status_in_the_1" not in native.prompts[0]


@pytest.mark.parametrize(
    ("request_", "priors", "most", "offered"),
    [
        (REQUEST, (0, -3, -4), 5, 1),
        (TWO_STEPS, (0, -3, -4), 5, 3),
        (TWO_STEPS, (0, -6, -7), 5, 1),
        (TWO_STEPS, (0, -3, -4), 1, 1),
    ],
)
def test_a_request_of_several_parts_gets_the_runners_up_that_are_not_remote(request_, priors, most, offered):
    hits = [Hit(Tool("p", f"t{at}", ""), 0.5, "", prior) for at, prior in enumerate(priors)]
    ranking = with_runners_up(request_, Ranking(hits, hits[:1], "sure", vague=False), most)
    assert (ranking.offered, ranking.named) == (hits[:offered], hits[offered:])


def test_a_deprecated_tool_is_not_listed_by_name():
    hits = [Hit(Tool("p", f"t{at}", about), 0.5, "", -at) for at, about in enumerate(["", "Deprecated.", ""])]
    assert Ranking(hits, hits[:1], "sure", vague=False).named == hits[2:]


async def test_small_talk_gets_no_names(ledger, native):
    async with chatting(ledger) as (assistant, events):
        await assistant.ask("good morning")
    assert events.of(ToolsOffered)[0].named == [] and "invoice" not in native.prompts[0]


async def test_a_request_that_names_a_real_file_is_offered_tools_however_faint(tmp_path, native, monkeypatch):
    tools = {"read_file": "Read a file.", "edit_file": "Make line-based edits to a text file."}
    write_plugin(tmp_path / "fs", *(tool(name, about, "path") for name, about in tools.items()))
    monkeypatch.chdir(tmp_path)
    async with chatting(tmp_path / "fs") as (assistant, events):
        await assistant.ask("sorry, ledger.kt is a shambles")
        (tmp_path / "ledger.kt").touch()
        await assistant.new_chat()
        await assistant.ask("sorry, ledger.kt is a shambles")
    assert [set(names(each.tools)) for each in events.of(ToolsOffered)] == [set(), set(tools)]


async def test_a_model_that_needs_help_gets_no_names(ledger, small):
    async with chatting(ledger, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    assert events.of(ToolsOffered)[0].named == [] and "invoice_owner" not in small.prompts[0]


async def test_names_that_were_read_ahead_stay_if_they_hold_the_likely_tools(ledger, native):
    request = f"{REQUEST[:-1]} from last year?"
    async with chatting(ledger, max_tools=1) as (assistant, events):
        await assistant.ask(request)
        pasted = names(events.of(ToolsOffered)[-1].named)
        await assistant.new_chat()
        await assistant._loaded()
        assistant.draft(REQUEST)
        await eventually(lambda: "invoice 12?" in native.reads[-1])
        await assistant.ask(request)
    typed = names(events.of(ToolsOffered)[-1].named)
    assert typed == names(events.of(ToolsLikely)[-1].named) != pasted


async def test_each_query_of_a_search_brings_its_own_tool(folder, either):
    queries = {"query": "weather in a city", "more_queries": ["add a note", "clear a print queue"]}
    either.script([("search_tools", queries)], "Done.")
    async with chatting(folder, model=either.name) as (assistant, events):
        await assistant.ask("find tools for my errands")
    (added,) = events.of(ToolsAdded)
    assert names(added.tools)[:3] == ["weather", "add_note", "clear_print_queue"]
    assert added.query == "weather in a city; add a note; clear a print queue"
    assert all(f"{name}(" in either.prompts[1] for name in names(added.tools)[:3])


@pytest.mark.parametrize("works", [True, False])
async def test_a_result_brings_the_tool_for_the_rest_of_the_request_and_a_failure_does_not(
    tmp_path, native, works
):
    failing = {} if works else {"command": ["false"]}
    tools = {"weather": "Get the current weather in a city.", "add_note": "Add a note to the notebook."}
    write_plugin(tmp_path / "two", *(tool(name, about, **failing) for name, about in tools.items()))
    native.replies = [lambda prompt: call("weather" if "weather(" in prompt else "add_note")]
    async with chatting(tmp_path / "two", max_tools=1) as (assistant, events):
        await assistant.ask(TWO_STEPS)
    (other,) = tools.keys() - {events.of(ToolCall)[0].name}
    assert [(each.why, names(each.tools)) for each in events.of(ToolsAdded)] == [("step", [other])] * works
    assert tools[other] not in native.prompts[0] and (tools[other] in native.prompts[1]) == works


async def test_a_request_of_one_step_brings_nothing_more(ledger, native):
    native.replies = [call("invoice_status", number="12")]
    async with chatting(ledger, max_tools=1) as (assistant, events):
        await assistant.ask(REQUEST)
    assert not events.of(ToolsAdded)


@pytest.mark.parametrize(
    ("request_", "is_foreign"),
    [
        ("Regnet es gerade draußen?", True),
        ("Покажи журнал сервера", True),
        ("打印机卡住了", True),
        ("Zet een herinnering klaar voor morgen", True),
        ("thanks, Wojciech", False),
        ("why do cats purr?", False),
        ("Explain eigenvalues and eigenvectors", False),
        ("what does ~/src/qx_v2.tar.gz hold?", False),
    ],
)
async def test_a_request_that_the_embedder_cannot_judge_is_sent_to_the_search(
    folder, monkeypatch, request_, is_foreign
):
    model = script_the_model(monkeypatch, "native", lean=1)
    async with chatting(folder) as (assistant, _):
        await assistant.ask(request_)
    assert (IN_ENGLISH in model.prompts[0]) == is_foreign
    assert ("Translate the request into English" in model.prompts[0]) == is_foreign
    assert not is_foreign or (model.jobs[0].preference.lean > 0 and not model.jobs[0].only_calls)


@pytest.mark.parametrize(("query", "found"), [("the weather in Ulm", ["weather"]), ("thank you so much", [])])
async def test_a_translated_request_is_judged_as_an_english_one_would_be(folder, either, query, found):
    either.script([("search_tools", {"query": query})], "Gut.")
    async with chatting(folder, model=either.name) as (assistant, events):
        await assistant.ask("Regnet es gerade draußen?")
    assert "into English" in either.prompts[0] and names(events.of(ToolsAdded)[0].tools)[:1] == found
    assert ("in its language" in either.prompts[1]) == (not found)
