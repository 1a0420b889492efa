"""From a manifest to a result: the tool stays usable, others too, and the original schema decides."""

import json
import socket

import pytest
from llguidance import LLMatcher, LLTokenizer

from pegboard.core.events import ToolResult
from support.chat import TOOLS, chatting, write_everyday
from support.grammars import admits
from support.scripted import call

TEXT = {"type": "string"}
FROM = {"anyOf": [{"type": "integer", "minimum": 1}, TEXT]}

# The schema of `part`, a value that it admits, and one that it refuses with a reason.
CASES = {
    "long string": (
        {"type": "object", "properties": {"note": TEXT | {"maxLength": 50_000}}},
        {"note": "spare " * 50},
        ({"note": 5}, "part.note: 5 is not of type"),
    ),
    "large enum": ({"enum": [f"gear {n}" for n in range(5000)]}, "gear 4999", ("gear 5000", "is not one of")),
    "open pattern": (TEXT | {"pattern": "SKU-[0-9]+"}, "the SKU-12", ("SKU-", "SKU-[0-9]+")),
    "closed pattern": (TEXT | {"pattern": r"^\d{4}-\w+$"}, "2024-a_b", ("24-a", "does not match")),
    "lookahead": (
        TEXT | {"pattern": "^(?!tmp)[a-z]+$"},
        "gear",
        ("tmpfile", "'tmpfile' does not match the pattern ^(?!tmp)[a-z]+$"),
    ),
    "true": (True, [1], None),
    "only a description": ({"description": "anything"}, {"a": 1}, None),
    "impossible option": ({"anyOf": [{"not": {}}, TEXT]}, "gear", (5, "part: 5")),
    "reference to an option": ({"$ref": "#/properties/from/anyOf/0"}, 4, (0, "less than the minimum")),
    "reference to the root": ({"items": {"$ref": "#"}}, [{"part": []}], ([{}], "'part' is a required")),
}


@pytest.fixture
def order(folder, native):
    """Gives the results of one turn, in which the model makes the given calls and then asks the weather."""

    async def run(parameters, *calls):
        tool = {"name": "restock", "description": "Restock a spare part.", "effect": "read"}
        tool |= {"parameters": parameters, "command": ["echo", "ran"]}
        write_everyday(folder, [TOOLS[0], tool])
        native.replies = [*(call("restock", **each) for each in calls), call("weather", city="Oslo")]
        async with chatting(folder) as (assistant, events):
            await assistant.ask(
                f"restock the spare part {json.dumps(calls)}, and tell me the weather in Oslo"
            )
        *results, weather = events.of(ToolResult)
        matcher = LLMatcher(LLTokenizer("byte"), native.jobs[0].grammar)
        assert admits(matcher, call("restock", **calls[-1]))
        assert admits(matcher, call("weather", city="Oslo"))
        assert weather.ok
        return [result.content.strip() if result.ok else None for result in results]

    return run


def taking(part):
    return {"type": "object", "properties": {"part": part, "from": FROM}, "required": ["part"]}


@pytest.mark.parametrize("case", CASES)
async def test_a_refused_value_is_explained_and_a_valid_one_runs(order, native, case):
    schema, good, refused = CASES[case]
    calls = [{"part": value} for value in ([refused[0]] if refused else []) + [good]]
    assert await order(taking(schema), *calls) == [None, "ran"][-len(calls) :]
    assert not refused or refused[1] in native.prompts[1].removeprefix(native.prompts[0])


async def test_a_tool_with_no_properties_runs(order):
    assert await order({"type": "object"}, {}) == ["ran"]


async def test_a_reference_to_a_url_is_never_fetched(order):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        reference = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/part.json"}
        assert await order(taking(reference), {"part": "gear"}) == ["ran"]
        with pytest.raises(BlockingIOError):
            server.accept()
