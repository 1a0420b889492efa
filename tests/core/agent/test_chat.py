from pegboard.core.chats.store import ChatStore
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
