"""The tools that the agent runs itself."""

from pegboard.core.tools import Tool

PLUGIN = "pegboard"

SEARCH = Tool(
    PLUGIN,
    "search_tools",
    "Find more tools. Say in the query what must be done, and to what.",
    {"type": "object", "properties": {"query": {"type": "string", "maxLength": 200}}, "required": ["query"]},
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
OWN_TOOLS = {tool.id: tool for tool in (SEARCH, READ_MORE, RECALL)}
