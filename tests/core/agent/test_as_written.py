"""A capable model's calls reach their tools as it wrote them."""

import json
from pathlib import Path

import pytest

from pegboard.core.events import Notice, ToolCall, ToolResult
from support.chat import chatting
from support.plugins import write_files

SUITE = Path(__file__).parents[2] / "suites" / "everyday"
RECORDER = """
def {name}(**arguments):
    with pathlib.Path(__file__).with_name("ran.jsonl").open("a") as log:
        print(json.dumps(["{name}", arguments]), file=log)
    return "It is done."
"""


def listed(name, description, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "inputSchema": schema}


TOOLS = [
    *json.loads((SUITE / "tools.json").read_text("utf-8"))["tools"],
    listed("run_command", "Run the tests, or any other command.", command={"type": "string"}),
    listed("light_status", "Tell whether the lights of a room are on.", room={"type": "string"}),
]
ROOMS = ["attic", "cellar", "garage", "hall", "kitchen", "porch", "study"]
STATUS = ("light_status", {"room": "porch"})
LETTER = " ".join(f"Point {number} of the agenda stands." for number in range(12))
SCENES = {
    "a flag that is implied": (
        "Which old files would you delete from /srv/scans? Leave them all where they are",
        [("clean_folder", {"path": "/srv/scans", "dry_run": True})],
    ),
    "an option that is implied": (
        "Publish a post saying hello, for my eyes alone",
        [("publish_post", {"text": "hello", "visibility": "private"})],
    ),
    "false": ("Kill the lights in the study", [("set_light", {"room": "study", "on": False})]),
    "a number worked out": ("Start a timer for a third of an hour", [("set_timer", {"seconds": 1200})]),
    "a name worked out": (
        "What is the weather forecast for the Peruvian capital?",
        [("get_forecast", {"city": "Lima"})],
    ),
    "null": ("Task 12 of my to-do list needs no deadline", [("update_task", {"task_id": 12, "due": None})]),
    "a command worked out": ("Run the tests", [("run_command", {"command": "pytest -q"})]),
    "seven at once": (
        "Switch off the lights all over the house",
        [("set_light", {"room": room, "on": False}) for room in ROOMS],
    ),
    "a status, a change and the status again": (
        "Are the porch lights on? Switch them on, and check again",
        [STATUS, ("set_light", {"room": "porch", "on": True}), STATUS],
    ),
    "thirty-two at once": (
        "Start a countdown timer for each lap",
        [("set_timer", {"seconds": 60 * lap}) for lap in range(1, 33)],
    ),
    "a long one": (
        "Send an email with the agenda to the board",
        [("send_email", {"to": "board@example.org", "body": LETTER * 20})],
    ),
}


@pytest.fixture
def folder(tmp_path):
    tools = [
        {"name": t["name"], "description": t["description"], "parameters": t["inputSchema"]}
        | {"python": f"home.py:{t['name']}"}
        for t in TOOLS
    ]
    code = "import json, pathlib\n" + "".join(RECORDER.format(name=each["name"]) for each in TOOLS)
    return write_files(tmp_path / "plugins", {"home.json": json.dumps({"tools": tools}), "home.py": code})


def ran(folder):
    log = folder / "ran.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [tuple(json.loads(line)) for line in lines]


def accepted_call(case):
    """With as many of its optional values as are accepted."""
    name, given = case["tools"][0], {key: values[-1] for key, values in case["arguments"].items()}
    schemas = next(each for each in TOOLS if each["name"] == name)["inputSchema"]["properties"]
    free = {
        key: {"string": "any words", "integer": 40}[schemas[key]["type"]]
        for key in given
        if given[key] == "*"
    }
    return name, {key: value for key, value in (given | free).items() if value != ""}


async def test_every_call_of_a_flawless_server_runs_as_written(folder, served):
    cases = map(json.loads, (SUITE / "cases.jsonl").read_text("utf-8").splitlines())
    wanted = {case["query"]: [accepted_call(case)] for case in cases if case["tools"]}
    assert len(wanted) >= 60
    made = {}
    async with chatting(folder, model=served.name) as (assistant, events):
        for request, calls in wanted.items():
            served.script(calls, "That is done.")
            assert await assistant.ask(request) == "That is done."
            made[request] = ran(folder)
    assert made == wanted
    assert not events.of(Notice)
    assert {event.chosen_by for event in events.of(ToolCall)} == {"model"}


async def test_inferred_values_and_many_calls_run_as_written(folder, either):
    made = {}
    async with chatting(folder, model=either.name, context_size=8192) as (assistant, events):
        for name, (request, calls) in SCENES.items():
            await assistant.new_chat()
            either.script(calls, "That is done.")
            assert await assistant.ask(request) == "That is done."
            made[name] = ran(folder)
    assert made == {name: calls for name, (_, calls) in SCENES.items()}
    assert all(event.ok for event in events.of(ToolResult))


async def test_a_status_may_be_asked_again_in_a_later_reply(folder, either):
    request, calls = SCENES["a status, a change and the status again"]
    either.script(*([each] for each in calls))
    async with chatting(folder, model=either.name) as (assistant, _):
        await assistant.ask(request)
    assert ran(folder) == calls


@pytest.mark.parametrize("first", [[("get_forecast", {"city": "Braga"})], "It is mild in Braga."])
async def test_a_vague_request_reaches_the_model_with_no_search(folder, either, first):
    async with chatting(folder, model=either.name) as (assistant, events):
        either.script(first)
        await assistant.ask("What is the weather forecast for Braga?")
        either.script("Shall I look it up?")
        assert await assistant.ask("And Porto?") == "Shall I look it up?"
        either.script([("get_forecast", {"city": "Faro"})])
        await assistant.ask("And Faro?")
    assert ran(folder)[-1] == ("get_forecast", {"city": "Faro"})
    assert {event.name for event in events.of(ToolCall)} == {"get_forecast"}
