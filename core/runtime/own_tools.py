"""The tools that every chat has, which the agent answers itself."""

from pegboard.core.tools import Tool

PLUGIN = "pegboard"
_QUERY = {"type": "string", "maxLength": 200}

SEARCH = Tool(
    PLUGIN,
    "search_tools",
    "Find more tools. Say in the query what must be done, and to what.",
    {
        "type": "object",
        "properties": {"query": _QUERY, "more_queries": {"type": "array", "items": _QUERY, "maxItems": 4}},
        "required": ["query"],
    },
    effect="read",
)
# No model is shown this one. It stands for a call to a tool that the model knows only by name.
LOAD = Tool(PLUGIN, "load_tool", "Read the definition of a tool that was named.", effect="read")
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
    "Read on in the last text that was cut.",
    {"type": "object", "properties": {"start": {"type": "integer", "minimum": 0}}, "required": ["start"]},
    effect="read",
)
SEARCH_TEXT = Tool(
    PLUGIN,
    "search_text",
    "Find other passages in the long text that was cut.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
    effect="read",
)
SUMMARISE = Tool(
    PLUGIN,
    "summarise_all",
    "Read all of that text. Only for a summary, an overview or its main points.",
    {"type": "object", "properties": {}},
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
OWN_TOOLS = {tool.id: tool for tool in (SEARCH, LOAD, OPEN, READ_MORE, SEARCH_TEXT, SUMMARISE, RECALL)}
