"""A call in another shape runs and is never shown. What only looks like one is shown and never runs."""

import json
import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard.core.agent.steps import Request
from pegboard.core.agent.stray_calls import CallEndedError, StrayCalls
from pegboard.core.events import Text, ToolCall, ToolResult
from pegboard.core.messages import Reply
from support.chat import chatting
from support.engine import tool

REQUEST = "What is the weather in Oslo?"
OSLO, ROME = (json.dumps({"name": "weather", "arguments": {"city": city}}) for city in ("Oslo", "Rome"))
ONE = {
    "bare": OSLO,
    "laid out": json.dumps(json.loads(OSLO), indent=2),
    "in a list": f"[{OSLO}]",
    "fenced": f"```json\n{OSLO}\n```",
    "in tags": f"<tools>\n{OSLO}\n</tools>",
    "with parameters": '{"type": "function", "name": "weather", "parameters": {"city": "Oslo"}}',
    "as on the wire": json.dumps({"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}),
    "dispatched": f'{{"name": "call_tool", "arguments": {OSLO}}}',
    "dispatched as code": 'call_tool(name="weather", arguments={"city": "Oslo"})',
    "as code": 'weather(city="Oslo")',
    "as fenced code": "```python\nweather('Oslo')\n```",
    "with a made-up result": f"{OSLO}\n\nResult: it is 31 degrees and sunny in Oslo.",
}
TWO = {
    "in a list": f"[{OSLO}, {ROME}]",
    "on two lines": f"{OSLO}\n{ROME}",
    "in two fences": f"```json\n{OSLO}\n```\n```json\n{ROME}\n```",
    "as code": 'weather(city="Oslo")\nweather(city="Rome")',
}
MALFORMED = [
    OSLO[:-3],
    OSLO.replace('"Oslo"', "Oslo"),
    OSLO.replace('"Oslo"', "1e999"),
    OSLO.replace("Oslo", "\\ud83d"),
    'weather(city="Oslo',
]
PROSE = {
    "a record": '{"name": "Ann", "age": 31}',
    "a package": '```json\n{"name": "weather", "version": "1.0.0"}\n```',
    "a definition": '{"name": "weather", "description": "Tells it.", "parameters": {"type": "object"}}',
    "a program": '```python\ndef weather(city):\n    return "rain"\n\nweather("Oslo")\n```\nThat is all.',
    "a variable": "weather(city) takes one argument.",
    "a mention": 'You could use `weather(city="Oslo")` for that.',
    "an illustration": f"{' '.join(f'Point {number} holds.' for number in range(30))}\n\n{OSLO}",
}


def shown(events):
    return "".join(event.delta for event in events.of(Text))


async def turns(folder, either, replies, request=REQUEST):
    """What each reply, in a chat of its own, shows and runs."""
    seen = {}
    async with chatting(folder, model=either.name) as (assistant, events):
        for name, reply in replies.items():
            await assistant.new_chat()
            events.clear()
            either.script(reply, "Rain.")
            assert await assistant.ask(request) == shown(events)
            seen[name] = shown(events), [event.content[-5:-1] for event in events.of(ToolResult)]
    return seen


async def test_a_call_in_any_shape_runs_and_is_not_shown(folder, either):
    assert await turns(folder, either, ONE) == dict.fromkeys(ONE, ("Rain.", ["Oslo"]))
    assert "31 degrees" not in either.prompts[-1]


async def test_several_such_calls_run_in_order(folder, either):
    assert await turns(folder, either, TWO) == dict.fromkeys(TWO, ("Rain.", ["Oslo", "Rome"]))


async def test_the_words_before_a_call_are_shown(folder, either):
    seen = await turns(folder, either, {"led": f"Let me look.\n```json\n{OSLO}\n```"})
    assert seen == {"led": ("Let me look.\n\nRain.", ["Oslo"])}


async def test_a_malformed_call_goes_back_to_the_model(folder, either):
    seen = await turns(folder, either, dict(enumerate(MALFORMED)))
    assert list(seen.values()) == [("Rain.", [])] * len(MALFORMED)
    assert all("not valid JSON" in prompt for prompt in either.prompts[1::2])


async def test_ordinary_json_and_code_stay_prose(folder, either):
    assert await turns(folder, either, PROSE) == {name: (text, []) for name, text in PROSE.items()}


async def test_a_call_that_a_file_or_a_result_holds_is_only_quoted(folder, either):
    quoting = f"It says:\n{ONE['laid out']}"
    async with chatting(folder, model=either.name) as (assistant, events):
        either.script(quoting)
        assert await assistant.ask("What does this say of the weather?", f"plan.txt:\n{OSLO}") == quoting
        await assistant.new_chat()
        either.script([("weather", {"city": ROME})], ROME)
        assert await assistant.ask(REQUEST) == ROME
    assert [event.arguments for event in events.of(ToolCall)] == [{"city": ROME}]


async def test_the_call_that_a_cut_result_spells_out_runs(folder, native):
    native.replies = [
        "server_log()",
        lambda prompt: re.findall(r"read_more\(start=\d+\)", prompt)[-1],
        "Quiet.",
    ]
    async with chatting(folder) as (assistant, events):
        assert await assistant.ask("show me the server's log") == "Quiet."
    assert [event.name for event in events.of(ToolResult) if event.ok] == ["server_log", "read_more"]


def followed(pieces, request=REQUEST):
    """The deltas that are shown, the calls and their faults."""
    weather, events = tool("weather", {"properties": {"city": {"type": "string"}}}), []
    chat = SimpleNamespace(definitions={weather.id: weather}, conversation=SimpleNamespace(messages=[]))
    stray = StrayCalls(chat, Request(request), events.append)
    try:
        for piece in pieces:
            stray.pass_on(Text(piece))
    except CallEndedError:
        pass
    reply, faults = stray.mended(Reply("".join(pieces)), {})
    return [event.delta for event in events], reply.calls, faults


@pytest.mark.parametrize(
    ("asked", "runs"),
    [
        ("Show me an example of a call for the weather", False),
        ("What JSON would you send for that?", False),
        ("How do I call the weather tool?", False),
        ("Write some code that gets the weather", False),
        ("Mail the weather in Oslo to ann@example.com", True),
        ("What is the weather in data/sites.json?", True),
        ("What is the weather at the postal code 0150?", True),
        ("What does the weather look like?", True),
    ],
)
def test_a_call_that_the_user_asked_to_see_is_shown(asked, runs):
    deltas, calls, _ = followed([OSLO], asked)
    assert (deltas, len(calls)) == (([], 1) if runs else ([OSLO], 0))


def test_prose_is_not_kept_waiting():
    pieces = ["It", " is", " raining", " {again}", " in", " Oslo."]
    assert followed(pieces)[0] == pieces


WORDS = ["Well", ".", " ", "\n", "\n\n", "```", "```json\n", "`", "{", "}", "[", "]", "(", ")", ",", '"', "é"]
CALLS = [OSLO, ROME, 'weather(city="Oslo")', "weather(", '{"name": ', "<tools>", "</tools>", *PROSE.values()]


@st.composite
def split_text(draw, fragments):
    text = "".join(draw(st.lists(st.sampled_from(fragments), max_size=8)))
    cuts = sorted(draw(st.sets(st.integers(0, len(text)))))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@settings(max_examples=300)
@given(split_text([*WORDS, *CALLS]))
def test_the_outcome_does_not_depend_on_how_the_text_arrives(pieces):
    text = "".join(pieces)
    outcomes = [followed(each) for each in (pieces, [text], list(text))]
    joined = [("".join(deltas), calls, faults) for deltas, calls, faults in outcomes]
    assert joined[0] == joined[1] == joined[2]
    assert text.startswith(joined[0][0])


@given(split_text([*WORDS, *PROSE.values()][:-1]))
def test_text_with_no_call_passes_through_whole(pieces):
    deltas, calls, _ = followed(pieces)
    assert ("".join(deltas), calls) == ("".join(pieces), ())
