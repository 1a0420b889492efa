"""A few everyday tools, and an Assistant over them whose events are kept."""

import json
import sys
from contextlib import asynccontextmanager

from pegboard.core.assistant import Assistant
from pegboard.core.config import Config
from pegboard.core.events import Error

FUNCTIONS = """
import pathlib, time

def weather(city, units="metric"):
    return f"It is 4 degrees and raining in {city}."

def convert(amount, source, target):
    return f"{amount} {source} converted to {target}"

def add_note(text):
    with pathlib.Path(__file__).with_name("notes.log").open("a") as notes:
        notes.write(text + "\\n")
    return "Saved."

def server_log():
    return "".join(f"line {number:05} of the log, all quiet\\n" for number in range(7200))

def list_folder():
    return "a.txt b.txt"

def clear_print_queue(printer):
    return f"The queue of {printer} is empty now."

def order_part(code):
    return f"Ordered {code}."
"""


def _tool(name, description, required=(), *, examples=(), **properties):
    schemas = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()}
    return {
        "name": name,
        "description": description,
        "effect": "read",
        "python": f"everyday.py:{name}",
        "examples": list(examples),
        "parameters": {"type": "object", "properties": schemas, "required": list(required)},
    }


TOOLS = [
    _tool(
        "weather",
        "Get the current weather in a city.",
        ["city"],
        examples=[{"ask": "is it sunny in Lima?", "arguments": {"city": "Lima"}}],
        city="string",
        units={"enum": ["metric", "imperial"]},
    ),
    _tool(
        "convert",
        "Convert an amount from one unit of measurement to another, such as miles or pounds.",
        ["amount", "source", "target"],
        amount="number",
        source="string",
        target={"type": "string", "description": "The unit wanted"},
    ),
    _tool("add_note", "Add a note or reminder to the notebook.", ["text"], text="string"),
    _tool("server_log", "Show the server's log."),
    _tool("list_folder", "List the files in a folder."),
    _tool(
        "clear_print_queue", "Fix a printer by clearing its stuck print queue.", ["printer"], printer="string"
    ),
    _tool(
        "order_part",
        "Order a spare part by its code.",
        ["code"],
        code={"type": "string", "pattern": "^(?!tmp)"},
    ),
    {
        "name": "nap",
        "description": "Take a long nap.",
        "effect": "read",
        "command": [
            sys.executable,
            "-c",
            "import os, time; open('nap.pid', 'w').write(str(os.getpid())); time.sleep(60)",
        ],
        "timeout": 120,
    },
]


def write_everyday(folder, tools=TOOLS):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "everyday.py").write_text(FUNCTIONS)
    (folder / "everyday.json").write_text(json.dumps({"tools": tools}))
    return folder


class Events(list):
    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]


@asynccontextmanager
async def chatting(
    folder, *, resume=False, live=False, yes=True, approver=None, errors=False, offline=False, **settings
):
    """Gives an Assistant and its events."""
    config = Config.load(plugins=(folder,), yes=yes, offline=offline)
    config = config.with_settings(**{"self_test": False} | settings)
    events = Events()
    async with Assistant(config, events.append, approver) as assistant:
        await assistant.start(resume, live=live)
        yield assistant, events
    assert errors or not events.of(Error)
