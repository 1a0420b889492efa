"""A lending library's plugin, with a tree, live choices, unlocks and a sub-agent."""

import json

FUNCTIONS = """
import pathlib

HERE = pathlib.Path(__file__).parent
BOOKS = {"fiction": ["Emma", "Ulysses"], "science": ["Cosmos"]}

def shelves(since="", until=""):
    with (HERE / "shelves.log").open("a") as log:
        log.write(f"{since}..{until}\\n")
    if (HERE / "closed").exists():
        raise ValueError("The catalogue is closed.")
    return [{"name": name} for name in BOOKS]

def books(shelf):
    return {"titles": BOOKS.get(shelf, [])}

def borrow(shelf, title):
    return f"{title} is yours."

def poster(rows, colour="black"):
    return f"A {colour} poster of {' and '.join(rows['titles'])}."

def opening_hours():
    return "Nine to five."

def stamp(title):
    (HERE / "stamped").write_text(title)
    return f"Stamped {title}."
"""


def tool(name, description, *required, **keys):
    properties = {each: {"type": "string"} for each in required} | keys.pop("properties", {})
    action = {} if "agent" in keys else {"python": f"library.py:{name}"}
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return (
        {"name": name, "description": description, "effect": "read", "parameters": parameters} | action | keys
    )


_SHELF = {"from": "shelves", "select": "[].name", "arguments": {"since": "{since}", "until": "{until}"}}
_DAYS = {"since": {"type": "string"}, "until": {"type": "string"}}
TOOLS = [
    tool("shelves", "The shelves' names.", hidden=True, properties=_DAYS),
    tool(
        "books",
        "List the books on a shelf of the library.",
        "shelf",
        group="library/stock",
        examples=["print a poster of the books on a shelf"],
        choices={"shelf": _SHELF},
        unlocks=[{"tool": "poster", "when": "length(titles) > `1`"}],
    ),
    tool(
        "borrow",
        "Borrow a title.",
        "shelf",
        "title",
        group="library/loans",
        choices={
            "shelf": _SHELF,
            "title": {"from": "books", "select": "titles", "arguments": {"shelf": "{shelf}"}},
        },
    ),
    tool(
        "poster",
        "Make a poster.",
        "rows",
        hidden=True,
        properties={"rows": {"type": "string", "format": "result"}, "colour": {"enum": ["black", "red"]}},
    ),
    tool("opening_hours", "Tell the opening hours of the town hall.", group="town"),
    tool("stamp", "Stamp a title as returned.", "title", hidden=True, effect="write"),
    tool(
        "returns_desk",
        "Hand a returned volume to the returns desk.",
        "intent",
        agent={"instructions": "You work at the returns desk.", "tools": ["stamp"]},
    ),
]


def write_library(folder, tools=TOOLS):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "library.py").write_text(FUNCTIONS)
    (folder / "library.json").write_text(json.dumps({"tools": tools}))
    return folder
