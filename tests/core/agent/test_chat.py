from contextlib import closing

from pegboard.core.chats.store import ChatStore, Context
from pegboard.core.events import CatalogueChanged, CatalogueCost, Notice, ToolsOffered
from pegboard.core.messages import Call, Reply, Result, User
from support.chat import TOOLS, chatting
from support.scripted import call, script_the_model
from support.toolbox import entry, eventually, write_plugin


async def test_a_continued_chat_keeps_its_very_tokens(folder, model):
    model.replies = [call("weather", city="Oslo"), "Rain."]
    async with chatting(folder) as (assistant, _):
        await assistant.ask("what's the weather in Oslo?")
    async with chatting(folder, resume=True) as (assistant, _):
        assert len(assistant.messages) == 4
        await assistant.ask("thanks")
    before, after = model.jobs[1].tokens, model.jobs[2].tokens
    assert after[: len(before)] == before
    async with chatting(folder) as (assistant, _):
        assert assistant.messages == []


async def test_another_model_continues_a_chat_in_its_own_format(folder, monkeypatch):
    script_the_model(monkeypatch).replies = [call("weather", city="Oslo"), "Rain."]
    async with chatting(folder) as (assistant, _):
        await assistant.ask("what's the weather in Oslo?")
    other = script_the_model(monkeypatch, format="qwen3.5")
    async with chatting(folder, resume=True) as (assistant, _):
        await assistant.ask("thanks")
    assert "<function=weather>\n<parameter=city>\nOslo\n</parameter>" in other.prompts[0]


async def test_a_chat_that_was_killed_in_a_call_goes_on(folder, native, home):
    store = ChatStore(home / "chats.sqlite")
    store.add("killed", User("take a nap"))
    store.add("killed", Reply(calls=(Call("everyday", "nap", "nap", {}),)))
    async with chatting(folder, resume=True) as (assistant, _):
        assert await assistant.ask("hello") == "Done."
        assert [type(message) for message in assistant.messages] == [User, Reply, Result, User, Reply]
    assert "Interrupted" in native.prompts[0]


async def test_a_damaged_store_costs_a_live_chat_only_its_saving(folder, native, home):
    home.mkdir()
    (home / "chats.sqlite").write_bytes(b"not a database" * 100)
    async with chatting(folder, live=True) as (assistant, events):
        assert await assistant.ask("hello") == "Done."
    assert "not saved" in events.of(Notice)[0].hint


async def test_a_dropped_manifest_is_offered_and_a_broken_one_is_named(folder, native):
    async with chatting(folder, live=True) as (assistant, events):
        await eventually(lambda: events.of(CatalogueCost))
        cost = events.of(CatalogueCost)[-1].tokens
        (folder / "broken.toml").write_text("[[tools]\n")
        write_plugin(folder, entry("tide", description="Tell when high tide is at a harbour."))
        await eventually(lambda: events.of(CatalogueCost)[-1].tokens > cost)
        await assistant.ask("when is high tide in Dover?")
    catalogue = events.of(CatalogueChanged)[-1]
    assert (catalogue.tools, len(catalogue.problems)) == (len(TOOLS) + 1, 1)
    assert events.of(ToolsOffered)[0].tools[0].name == "tide"


async def test_a_guided_head_with_the_full_prompt_says_nothing_of_tools(folder, monkeypatch):
    model = script_the_model(monkeypatch, "guided", format="plain", prompt="example")
    async with chatting(folder) as (assistant, _):
        await assistant.ask("hello")
    assert "tool" not in model.prompts[0].lower() and "Call:" not in model.prompts[0]


async def test_a_chat_from_before_heads_had_a_prompts_name_opens_whole_and_goes_on(folder, model, home):
    search = {"plugin": "pegboard", "name": "search_tools", "alias": "search_tools", "description": "Finds."}
    head = {
        "role": "system",
        "text": "An old head.",
        "definitions": [search | {"parameters": {"properties": {}}}],
    }
    weather = Call("everyday", "weather", "weather", {"city": "Oslo"})
    turn = [User("weather in Oslo?"), Reply(calls=(weather,)), Result(weather, True, "Sleet."), Reply("Wet.")]
    with closing(ChatStore(home / "chats.sqlite")) as store:
        numbers = [store.add("old", message) for message in turn]
        store.save_context("old", Context(numbers[-1], [head, *turn]), b"{}")
    model.replies = [call("weather", city="Rome"), "Rain."]
    async with chatting(folder, resume=True) as (assistant, _):
        assert assistant.messages == turn
        assert await assistant.ask("what's the weather in Rome?") == "Rain."
    assert all(text in model.prompts[0] for text in ("weather in Oslo?", "Sleet.", "Wet."))
    assert ("An old head." in model.prompts[0]) == bool(model.jobs[0].preference.steering)
