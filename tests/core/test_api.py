import enum
import json

import pytest

from pegboard.core.api import Assistant, Config, PegboardError, events, tool
from support.chat import Events
from support.plugins import write_settings
from support.scripted import call, script_the_model


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


async def order_pizza(topping: str, size: Size = Size.SMALL) -> dict:
    """Order a pizza.

    Args:
        topping: What goes on it.
    """
    if topping == "pineapple":
        raise ValueError("We have none.")
    return {"topping": topping, "size": size.name}


async def results(tmp_path, monkeypatch, given, **arguments):
    model, seen = script_the_model(monkeypatch), Events()
    model.replies.append(call("order_pizza", **arguments))
    async with Assistant(Config.load(plugins=(tmp_path,)), seen.append, tools=[given]) as assistant:
        await assistant.start(live=False)
        await assistant.ask(f"Order a pizza: {' '.join(arguments.values())}")
    return model, seen.of(events.ToolResult)[0]


async def test_a_function_is_found_shown_and_called_with_its_own_types(tmp_path, monkeypatch, home):
    write_settings(home, 'system_prompt = "You take orders."')
    model, result = await results(tmp_path, monkeypatch, order_pizza, topping="basil", size="large")
    assert (result.plugin, json.loads(result.content)) == ("app", {"topping": "basil", "size": "LARGE"})
    assert all(text in model.prompts[0] for text in ("You take orders.", "What goes on it.", '"small"'))


async def test_an_exception_is_a_failed_call(tmp_path, monkeypatch):
    _, result = await results(tmp_path, monkeypatch, order_pizza, topping="pineapple")
    assert (result.ok, result.content) == (False, "We have none.")


async def test_one_that_writes_needs_an_approver(tmp_path, monkeypatch):
    _, result = await results(tmp_path, monkeypatch, tool(order_pizza, effect="write"), topping="basil")
    assert "needs approval" in result.content


def test_a_type_with_no_json_form_is_refused():
    def watch(thing: Events):
        return thing

    with pytest.raises(PegboardError, match="watch cannot be a tool"):
        tool(watch)
