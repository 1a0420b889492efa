"""What the plain policy tells the model of its offer, and how far it leans."""

import pytest

from pegboard.core.engine.local import LocalConversation
from pegboard.core.events import ToolsAdded, ToolsOffered
from support.chat import chatting
from support.library import TOOLS, write_library
from support.scripted import call, script_the_model

OSLO = "what's the weather in Oslo?"
BOOKS = "list the books on the fiction shelf"


@pytest.fixture
def model(monkeypatch):
    return script_the_model(monkeypatch, "native", lean=1)


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Its poster is hidden, and the model's reading takes time."""
    monkeypatch.setattr(LocalConversation, "reading_speed", 25.0)
    tools = [each | {"hidden": True} if each["name"] == "poster" else each for each in TOOLS]
    return write_library(tmp_path / "library", tools)


def added_by(model, number):
    return model.prompts[number].removeprefix(model.prompts[number - 1])


async def test_a_clear_match_is_cued_and_leaned_on_and_small_talk_is_neither(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain.", call("weather", city="Oslo"), "Rain.", "Welcome."]
    async with chatting(folder) as (assistant, _):
        for request in (OSLO, OSLO, "thanks"):
            await assistant.ask(request)
    assert [job.preference.lean for job in model.jobs] == [2.5, 0, 2.5, 0, 0]
    assert "weather: as listed above" in added_by(model, 2)
    assert "<tools>" not in added_by(model, 4)


async def test_the_shape_of_a_call_is_shown_unless_the_last_turn_made_one(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain.", "Still rain.", "Rain again."]
    async with chatting(folder) as (assistant, _):
        for _ in range(3):
            await assistant.ask(OSLO)
    first, after_a_call, after_talk = model.prompts[0], added_by(model, 2), added_by(model, 3)
    assert "function_name" in first and "function_name" in after_talk
    assert "Reply with a function call." in after_a_call and "function_name" not in after_a_call


async def test_a_request_for_a_search_is_offered_only_that_and_is_read_again_after_it(folder, model):
    request = "find a tool that shows the server's log"
    model.replies = [call("search_tools", query="show the server log"), call("server_log")]
    async with chatting(folder) as (assistant, events):
        await assistant.ask(request)
    assert events.of(ToolsOffered)[0].tools == []
    assert not model.jobs[0].only_calls
    after_the_result = added_by(model, 1).partition("</tool_response>")[2]
    assert after_the_result.index("server_log(") < after_the_result.index(request)


async def test_a_hidden_follow_up_is_read_with_the_request_that_is_about_it(library, model):
    model.replies = [call("books", shelf="fiction"), "Two."]
    async with chatting(library) as (assistant, events):
        await assistant.ask(BOOKS)
        await assistant.ask("make it a poster")
    assert "poster" in [tool.name for tool in events.of(ToolsAdded)[0].tools]
    assert "poster(" not in model.prompts[1]
    assert "poster(" in added_by(model, 2)


async def test_a_follow_up_that_the_request_names_is_read_at_once(library, model):
    model.replies = [call("books", shelf="fiction")]
    async with chatting(library) as (assistant, _):
        await assistant.ask(f"{BOOKS}, then print a poster")
    assert "poster(" in added_by(model, 1)
    assert model.jobs[1].preference.lean == 2
