"""The tools that the agent runs itself."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.formats.schema import simplify
from pegboard.core.messages import Definition
from pegboard.core.text import one_line
from pegboard.core.tools import Tool

PLUGIN = "pegboard"

SEARCH = Tool(
    PLUGIN,
    "search_tools",
    "Find more tools. Say in the query what must be done, and to what.",
    {"type": "object", "properties": {"query": {"type": "string", "maxLength": 200}}, "required": ["query"]},
    effect="read",
)
OPEN = Tool(
    PLUGIN,
    "open_tools",
    "Get the tools of these kinds.",
    {
        "type": "object",
        "properties": {
            "kinds": {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 3},
            "purpose": {"type": "string", "maxLength": 200},
            "period": {"type": "string", "maxLength": 40},
        },
        "required": ["kinds", "purpose"],
    },
    effect="read",
)
READ_MORE = Tool(
    PLUGIN,
    "read_more",
    "Read on in the last result that was cut.",
    {"type": "object", "properties": {"start": {"type": "integer", "minimum": 0}}, "required": ["start"]},
    effect="read",
)
RECALL = Tool(
    PLUGIN,
    "recall",
    "Look up what was said earlier and is no longer shown. Set earlier_chats only if the user asks.",
    {
        "type": "object",
        "properties": {"query": {"type": "string"}, "earlier_chats": {"type": "boolean"}},
        "required": ["query"],
    },
    effect="read",
)
OWN_TOOLS = {tool.id: tool for tool in (SEARCH, OPEN, READ_MORE, RECALL)}


def definition_of(tool: Tool, alias: str | None = None) -> Definition:
    description = one_line(tool.description, 1000)
    return Definition(tool.plugin, tool.name, alias or tool.name, description, simplify(tool.parameters))


def opener_of(branches: Sequence[str]) -> Definition:
    """`open_tools`, for these branches of the tree."""
    properties = OPEN.parameters["properties"]
    kinds = properties["kinds"] | {"items": {"enum": list(branches)}}
    return definition_of(
        replace(OPEN, parameters=OPEN.parameters | {"properties": properties | {"kinds": kinds}})
    )
