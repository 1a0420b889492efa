"""Resources and prompts, from the `everything` server and from one that lists what it should not."""

import base64
import json

import pytest

from pegboard.core.errors import PegboardError
from pegboard.core.events import Notice, ToolResult, ToolsOffered
from pegboard.core.mcp import contents
from support.chat import chatting, write_everyday
from support.pictures import picture
from support.plugins import write_settings
from support.scripted import call, script_the_model
from support.servers import Answers, Awkward, Filler, reference, served, write_servers

MENU = {"name": "Menu", "uri": "shop://menu"}
STOCK = {"name": "Stock", "uriTemplate": "shop://stock/{item}{?size}"}
TEXT = {"contents": [{"uri": "shop://menu", "text": "Tea"}]}


@pytest.fixture
def shop(tmp_path):
    shop = Awkward(tmp_path / "shop")
    shop.holds([MENU], [STOCK], resources_read=TEXT)
    shop.plugins = write_servers(tmp_path / "plugins", s=shop.entry())
    return shop


async def test_a_servers_instructions_count_for_retrieval_and_never_reach_the_model(shop, monkeypatch):
    said = "Sells loose leaves from Assam."
    shop.holds(initialize={"instructions": said})
    model = script_the_model(monkeypatch)
    for _ in range(2):  # the second launch has them from the cache
        async with served(shop.plugins) as launch:
            assert launch.catalogue.tools["s.echo"].about == said
    async with chatting(shop.plugins, yes=True) as (assistant, events):
        await assistant.ask("who sells loose leaves from Darjeeling?")
    assert [each.name for each in events.of(ToolsOffered)[0].tools] == ["echo"]
    assert "Assam" not in model.prompts[0]


async def test_everythings_resources_and_prompts(tmp_path):
    async with served(write_servers(tmp_path, e={"command": reference("everything")})) as launch:
        content = launch.manager.content
        assert not launch.problems
        assert "# Everything Server" in (await launch.call("e.read_architecture_md")).content
        assert "Resource 7" in (await launch.call("e.read_dynamic_blob_resource", resourceId="7")).content
        assert (await launch.call("e.prompt_args_prompt", city="Oslo")).content == "What's weather in Oslo?"

        text, attachment, _ = await content.attach(
            "Ask ann@e:x of (@e:demo://resource/dynamic/text/3), @no:x"
        )
        assert text == "Ask ann@e:x of (e:demo://resource/dynamic/text/3), @no:x"
        assert attachment.startswith("e:demo://resource/dynamic/text/3:\nResource 3")
        for typed in ('"New York" NY', 'state=NY "New York"', 'state=NY city="New York"'):
            assert (await content.prompt(f"/e:args-prompt {typed}")).text == "What's weather in New York, NY?"
        filled = await content.prompt("/e:resource-prompt Text 2")
        assert ("id: 2" in filled.text, "Resource 2" in filled.attachment) == (True, True)
        assert await content.prompt("/no:such thing") is None

        mistakes = {
            "/e:args-prompt": "needs values for: city",
            "/e:args-prompt a b c": "more values",
            "/e:args-prompt town=a": "cannot take town=a",
            '/e:args-prompt "a': "double quote",
            "/e:arg-prompt": "has no prompt",
            "/e:resource-prompt Neither 1": "Invalid resourceType",
        }
        for typed, reason in mistakes.items():
            with pytest.raises(PegboardError, match=reason):
                await content.prompt(typed)
        with pytest.raises(PegboardError, match=r"e:demo://nothing cannot be read: .*not found"):
            await content.attach("@e:demo://nothing")

        launch.runner.servers.questions.filler = forms = Filler(
            {"department": "Sales", "name": "Eve"}, {"resourceId": "5"}
        )
        assert "promote Eve" in (await content.prompt("/e:completable-prompt Sales")).text
        assert [each.default for each in forms[0].fields] == ["Sales", None]
        assert await forms[0].suggest("name", {"department": "Sales"}) == ["David", "Eve", "Frank"]
        assert (
            "Resource 5" in (await content.attach("@e:demo://resource/dynamic/text/{resourceId}")).attachment
        )


async def test_the_lists_are_cached_and_an_untrusted_server_is_not_started_for_them(shop):
    async with served(shop.plugins):
        pass
    async with served(shop.plugins, answers := Answers()) as launch:
        names = [each.name for each in launch.manager.content.resources()]
        assert (names, answers) == (["s:shop://stock/{item}{?size}", "s:shop://menu"], [])
        with pytest.raises(PegboardError, match="not trusted"):
            await launch.manager.content.attach("@s:shop://menu")
        assert not (await launch.call("s.read_menu")).ok
    assert ([each.kind for each in answers], len(shop.happened("start"))) == (["trust", "trust"], 1)


async def test_only_the_models_values_need_approval_and_a_new_resource_needs_none(shop):
    async with served(shop.plugins, Answers("always")):
        pass
    shop.holds([MENU, {"name": "Hours", "uri": "shop://hours"}], [STOCK], resources_read=TEXT)
    async with served(shop.plugins, answers := Answers("once")) as launch:
        assert (await launch.call("s.read_menu")).content == "Tea"
        assert (await launch.call("s.read_hours")).ok
        assert (await launch.manager.content.attach("@s:shop://stock/tea")).attachment
        assert (answers, launch.events.of(Notice)) == ([], [])
        assert (await launch.call("s.read_stock", item="../a b?")).ok
    assert (len(answers), json.loads(shop.happened("resources/read")[-1])["uri"]) == (
        *(1, "shop://stock/..%2Fa%20b%3F"),
    )


async def test_a_deny_rule_holds_for_a_mention(shop, home):
    write_settings(home, 'deny = ["s.read_stock", "s.read_menu"]')
    async with served(shop.plugins) as launch:
        assert not list(launch.manager.content.resources())
        for uri in ("shop://menu", "shop://stock/tea?size=2"):
            with pytest.raises(PegboardError, match="denied by a rule"):
                await launch.manager.content.attach(f"@s:{uri}")
    assert not shop.happened("resources/read")


async def test_bad_entries_cost_only_themselves_and_namesakes_are_told_apart(shop, monkeypatch):
    bad = [{"name": "x"}, {"name": "x", "uri": "a:\x1b[2J"}, "x"]
    shop.holds([MENU, *bad, {"name": "menu", "uri": "shop://old"}], [{"name": "x", "uriTemplate": "a:{"}])
    async with served(shop.plugins) as launch:
        assert "4 cannot be used" in launch.problems
        assert [name[:12] for name in launch.catalogue.tools] == ["s.echo", "s.read_menu_", "s.read_menu_"]
        monkeypatch.setattr(contents, "LIST_SECONDS", 0.1)
        shop.holds([MENU], resources_list=None)  # which is never answered
        await launch.manager.restart("s")
        assert ("took more than" in launch.problems, (await launch.call("s.echo")).ok) == (True, True)


async def test_images_and_roles_reach_the_request(shop):
    data = base64.b64encode(picture()).decode()
    said = [("user", {"type": "image", "data": data, "mimeType": "image/png"}), ("assistant", None)]
    messages = [{"role": role, "content": what or {"type": "text", "text": "A cat."}} for role, what in said]
    shop.holds(
        prompts=[{"name": "look at", "arguments": [{"name": "topic"}]}],
        resources_read={"contents": [{"uri": "a:b", "mimeType": "image/png", "blob": data}]},
        prompts_get={"messages": messages},
    )
    async with served(shop.plugins) as launch:
        (image,) = (await launch.manager.content.attach("@s:a:b")).images
        filled = await launch.manager.content.prompt("/s:look-at what's x=1 here")
    assert (image.name, image.width, len(filled.images)) == ("s:a:b", 40, 1)
    assert filled.text.endswith("\n\nAssistant: A cat.")
    assert json.loads(shop.happened("prompts/get")[0])["arguments"] == {"topic": "what's x=1 here"}


async def test_a_resource_is_retrieved_and_many_do_not_crowd_out_a_tool(shop, monkeypatch):
    model = script_the_model(monkeypatch)
    logs = [{"name": f"Print queue log {n}", "uri": f"shop://printer/{n}"} for n in range(40)]
    shop.holds([*logs, MENU | {"description": "The teas and cakes that we sell"}], resources_read=TEXT)
    model.replies = [call("read_menu"), "Tea."]
    async with chatting(write_everyday(shop.plugins)) as (assistant, events):
        await assistant.ask("Which teas and cakes are on the menu?")
        await assistant.ask("Clear the stuck print queue of the printer")
    first, second = ([each.name for each in event.tools] for event in events.of(ToolsOffered))
    assert (first[0], events.of(ToolResult)[0].content) == ("read_menu", "Tea")
    assert ("clear_print_queue" in second, sum("_log_" in name for name in second) <= 2) == (True, True)
