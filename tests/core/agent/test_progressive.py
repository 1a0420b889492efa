"""The tree, live choices, unlocks and sub-agents."""

import asyncio
import itertools
from datetime import date

import pytest

from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.catalogue.links import link_problems
from pegboard.core.catalogue.tree import MAX_BRANCHES
from pegboard.core.config import Config
from pegboard.core.dates import period_in
from pegboard.core.events import ChoicesLoaded, Text, ToolCall, ToolResult, ToolsAdded, ToolsLikely
from support.chat import chatting
from support.library import TOOLS, tool, write_library
from support.scripted import HANG, call
from support.toolbox import eventually

FICTION = "list the books on the fiction shelf"
POSTER = "print a poster of the books on the fiction shelf"
RETURN = "hand Emma to the returns desk"


@pytest.fixture
def folder(tmp_path):
    return write_library(tmp_path / "plugins")


def added(events):
    return [(event.why, [tool.name for tool in event.tools]) for event in events.of(ToolsAdded)]


def results(events):
    return [event.content for event in events.of(ToolResult)]


def only_appends(jobs):
    return all(later.tokens[: len(early.tokens)] == early.tokens for early, later in itertools.pairwise(jobs))


async def test_one_call_opens_several_branches_for_a_period(folder, native):
    opening = call("open_tools", kinds=["library", "town"], purpose="see the books", period="2024")
    native.replies = [opening, call("books", shelf="science"), "Cosmos."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("hello")
    assert events.of(ToolsAdded)[0].branches == ["library", "town"]
    assert added(events)[0][0] == "tree"
    assert {"books", "opening_hours"} <= set(added(events)[0][1])
    assert (folder / "shelves.log").read_text() == "2024-01-01..2024-12-31\n"
    assert "Cosmos" in results(events)[-1]
    assert only_appends(native.jobs)


async def test_the_head_and_a_large_branch_stay_small(folder, native):
    crowd = [tool(f"till_{n}", f"Count the coins of till {n}.", group=f"shop{n}") for n in range(40)]
    crowd += [tool(f"lamp_{n}", f"Dust lamp {n}.", group="town/lamps") for n in range(40)]
    native.replies = [call("open_tools", kinds=["town"], purpose="when does the hall open")]
    async with chatting(write_library(folder, [*TOOLS, *crowd])) as (assistant, events):
        await assistant.ask("hello")
    assert native.prompts[0].count("shop") < MAX_BRANCHES
    ((_, found),) = added(events)
    assert found[0] == "opening_hours"
    assert len(found) <= 5
    assert "town/lamps" in results(events)[0]


async def test_the_grammar_holds_the_live_choices_which_are_read_once(folder, small):
    small.replies = [call("books", shelf="fiction"), "Two.", call("books", shelf="science"), "One."]
    async with chatting(folder) as (assistant, events):
        await assistant.ask(FICTION)
        await assistant.ask("list the books on the science shelf")
    assert "science" in small.jobs[0].grammar
    assert ChoicesLoaded("library", "books", "shelf", 2, 2) in events
    assert (folder / "shelves.log").read_text() == "..\n"


async def test_a_failed_source_leaves_free_text_and_says_why(folder, model):
    (folder / "closed").touch()
    model.replies = [call("books", shelf="fiction")]
    async with chatting(folder) as (assistant, events):
        await assistant.ask(FICTION)
    assert events.of(ChoicesLoaded)[0].problem == "The catalogue is closed."
    assert "Emma" in results(events)[0]


@pytest.mark.parametrize(
    ("yes", "effect", "reason"), [(False, "read", "not trusted"), (True, "write", '"read"')]
)
async def test_choices_come_only_from_a_trusted_read_tool(folder, native, yes, effect, reason):
    write_library(folder, [TOOLS[0] | {"effect": effect}, *TOOLS[1:]])
    async with chatting(folder, yes=yes) as (assistant, events):
        await assistant.ask(FICTION)
    assert reason in events.of(ChoicesLoaded)[0].problem
    assert not (folder / "shelves.log").exists()


async def test_a_draft_runs_no_source(folder, native):
    async with chatting(folder) as (assistant, events):
        await assistant.ask("hello")
        assistant.draft(FICTION)
        await eventually(lambda: events.of(ToolsLikely))
    assert events.of(ToolsLikely)[0].tools[0].name == "books"
    assert not (folder / "shelves.log").exists()


async def test_a_choice_must_go_with_the_one_that_it_depends_on(folder, model):
    model.replies = [call("borrow", shelf=shelf, title="Cosmos") for shelf in ("fiction", "science")]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("borrow the title Cosmos, from fiction or science")
    assert "title cannot be Cosmos with fiction" in results(events)[0]
    assert results(events)[1] == "Cosmos is yours."


async def test_a_result_unlocks_a_tool_that_takes_it_by_reference(folder, model):
    model.replies = [call("books", shelf="fiction"), call("poster", rows="books#1"), "There."]
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask(POSTER) == "There."
    assert "Make a poster" not in model.prompts[0]
    assert added(events) == [("unlock", ["poster"])]
    assert results(events)[-1] == "A black poster of Emma and Ulysses."
    assert only_appends(model.jobs)


async def test_an_unmet_condition_unlocks_nothing(folder, model):
    model.replies = [call("books", shelf="science")]
    async with chatting(folder) as (assistant, events):
        await assistant.ask("print a poster of the books on the science shelf")
    assert added(events) == []
    assert "Make a poster" not in model.prompts[-1]


async def test_guided_mode_stops_when_the_request_is_met(folder, guided):
    guided.replies = [call("books", shelf="fiction")]
    async with chatting(folder) as (assistant, _):
        await assistant.ask(FICTION)
    assert "poster" not in guided.jobs[-1].grammar


async def test_unlocks_and_references_last_into_a_continued_chat(folder, model):
    model.replies = [call("books", shelf="fiction"), "Two.", call("poster", rows="books#1", colour="red")]
    async with chatting(folder) as (assistant, _):
        await assistant.ask(FICTION)
    async with chatting(folder, resume=True) as (assistant, events):
        await assistant.ask("make it a red poster")
    assert results(events) == ["A red poster of Emma and Ulysses."]


async def test_a_sub_agent_works_in_its_own_context_and_asks_for_approval(folder, model):
    asked = []

    async def approver(approval):
        asked.append((approval.kind, approval.tool.name))
        return "once"

    model.replies = [
        call("returns_desk", intent="return Emma"),
        call("stamp", title="Emma"),
        "Filed.",
        "Done.",
    ]
    async with chatting(folder, yes=False, approver=approver) as (assistant, events):
        await assistant.ask(RETURN)
    assert asked == [("trust", "returns_desk"), ("call", "stamp")]
    assert [(e.name, e.depth) for e in events.of(ToolCall)] == [("returns_desk", 0), ("stamp", 1)]
    assert results(events) == ["Stamped Emma.", "Filed."]
    assert "".join(event.delta for event in events.of(Text)) == "Done."
    assert "You work at the returns desk" in model.prompts[1]
    assert "Stamp" not in model.prompts[-1]
    assert only_appends([model.jobs[0], model.jobs[-1]])


async def test_a_sub_agent_keeps_to_the_values_that_it_was_given(folder, either):
    desk = tool("returns_desk", TOOLS[-1]["description"], "title", agent={"tools": ["stamp"]})
    stamps = [f'stamp(title="{title}")' for title in ("Ulysses", "Emma")]
    either.script([("returns_desk", {"title": "Emma"})], *stamps)
    async with chatting(write_library(folder, [*TOOLS[:-1], desk]), model=either.name) as (assistant, events):
        await assistant.ask(RETURN)
    assert results(events)[:2] == ['Invalid arguments: title must be "Emma" in this task.', "Stamped Emma."]


async def test_stopping_reaches_into_a_sub_agent(folder, model):
    model.replies = [call("returns_desk", intent="return Emma"), HANG]
    async with chatting(folder) as (assistant, events):
        turn = asyncio.create_task(assistant.ask(RETURN))
        await model.hanging.wait()
        turn.cancel()
        await asyncio.wait([turn])
        assert await assistant.ask("hello") == "Done."
    assert results(events) == ["Cancelled."]
    assert not (folder / "stamped").exists()


async def test_a_sub_agent_that_keeps_calling_is_stopped(folder, native):
    numbers = itertools.count()
    native.replies = [call("returns_desk", intent="return Emma")]
    native.otherwise = lambda prompt: (
        call("stamp", title=f"Emma {next(numbers)}") if "Stamp" in prompt else "Done."
    )
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask(RETURN) == "Done."
    assert sum(event.depth for event in events.of(ToolCall)) == 4


CIRCULAR = [
    tool(
        "returns_desk",
        "Hand a returned volume to the returns desk.",
        "intent",
        agent={"tools": ["back_room"]},
    ),
    tool("back_room", "Sort volumes.", "intent", hidden=True, agent={"tools": ["returns_desk"]}),
    tool("books", "List books.", unlocks=["borrow", "postre"]),
    tool("borrow", "Borrow a title.", unlocks=["books"]),
]


def test_cycles_and_unknown_tools_are_named(folder):
    catalogue = Catalogue(Config.load(plugins=(write_library(folder, CIRCULAR),)))
    catalogue.scan()
    unknown, *cycles = [problem.message for problem in link_problems(catalogue.tools, catalogue.plugins)]
    assert '"postre", which is no tool' in unknown
    assert sorted(("back_room" in each, "borrow" in each) for each in cycles) == [
        (False, True),
        (True, False),
    ]


async def test_a_cycle_of_agents_ends(folder, native):
    native.replies = [
        call(name, intent="return Emma") for name in ("returns_desk", "back_room", "returns_desk")
    ]
    async with chatting(write_library(folder, CIRCULAR)) as (assistant, events):
        assert await assistant.ask(RETURN) == "Done."
    assert "none runs within itself" in results(events)[0]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("last month", "2024-02-01 2024-02-29"),
        ("the past 3 days", "2024-03-13 2024-03-15"),
        ("Q4", "2023-10-01 2023-12-31"),
        ("since January", "2024-01-01 2024-03-15"),
        ("you may go", ""),
        ("2024-02-30", ""),
    ],
)
def test_a_period_is_read_from_its_phrase(text, days):
    assert " ".join(map(str, period_in(text, date(2024, 3, 15)) or ())) == days
