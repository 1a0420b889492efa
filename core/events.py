"""The one stream of events that the TUI, `--json` and the evaluation consume."""

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct

from pegboard.core.images import ImageFacts
from pegboard.core.text import printable_json
from pegboard.core.tools import Arguments, Problem


class OfferedTool(Struct, frozen=True):
    plugin: str
    name: str
    score: float  # 0 to 1
    why: str
    group: str = ""
    away: str = ""  # "offline" or "unreachable", where it would fit but for that


class _Event(Struct, frozen=True, tag_field="type"):
    pass


class ToolsOffered(_Event, frozen=True, tag="tools_offered"):
    """Opens each turn. `tools` is empty for small talk."""

    tools: list[OfferedTool]
    near_misses: list[OfferedTool] = []
    seconds: float = 0
    named: list[OfferedTool] = []  # of which the model reads only the names


class ToolsLikely(_Event, frozen=True, tag="tools_likely"):
    """What would be offered if the draft were sent now."""

    tools: list[OfferedTool]
    near_misses: list[OfferedTool] = []
    named: list[OfferedTool] = []


class ReadAhead(_Event, frozen=True, tag="read_ahead"):
    """How many tokens of the draft and its tools the model has already read."""

    tokens: int


class ToolsAdded(_Event, frozen=True, tag="tools_added"):
    tools: list[OfferedTool]
    why: Literal["search", "tree", "unlock", "name", "step"]
    query: str = ""
    branches: list[str] = []  # those opened


class MemoryUsed(_Event, frozen=True, tag="memory_used"):
    """The remembered facts that the model reads with this request, and what they cost."""

    facts: list[str]
    tokens: int


class Briefed(_Event, frozen=True, tag="briefed"):
    """What the prompt's head holds of the user's own. It is sent when that changes."""

    tokens: dict[str, int]  # of the persona and of each AGENTS.md, by name


class ChoicesLoaded(_Event, frozen=True, tag="choices"):
    """A parameter's live choices. With a `problem` there are none, and it takes any text."""

    plugin: str
    name: str
    parameter: str
    offered: int
    total: int
    problem: str = ""


class Prompt(_Event, frozen=True, tag="prompt"):
    """Sent once for each model call, when the prompt has been read or a server tells its counts."""

    tokens: int
    reused: int
    evaluated: int
    seconds: float = 0
    estimated: bool = False  # the server did not give these counts


class Text(_Event, frozen=True, tag="text"):
    delta: str


class Thinking(_Event, frozen=True, tag="thinking"):
    delta: str


class ToolCall(_Event, frozen=True, tag="tool_call"):
    """The agent's own tools, such as `search_tools`, have the plugin `pegboard`."""

    plugin: str
    name: str
    arguments: Arguments
    chosen_by: Literal["model", "retrieval", "user"] = "user"
    depth: int = 0  # how many sub-agents deep
    left_out: Arguments = {}  # with `assist`: values that the model wrote and the request does not hold
    unfounded: tuple[str, ...] = ()  # with `assist`: the names of such values that stay, as the tool writes


class ToolProgress(_Event, frozen=True, tag="tool_progress"):
    """What a running tool says of its work, in units of its own."""

    plugin: str
    name: str
    done: float
    total: float | None = None
    message: str = ""


class ToolOutput(_Event, frozen=True, tag="tool_output"):
    """What a running shell has just written. Of a flood, only the latest part is sent."""

    plugin: str
    name: str
    delta: str


class ToolResult(_Event, frozen=True, tag="tool_result"):
    """Follows every `tool_call`."""

    plugin: str
    name: str
    ok: bool
    content: str
    seconds: float = 0
    depth: int = 0
    id: str = ""  # by which a later call can take it
    summary: str = ""  # what the model reads instead of the content
    display: str = ""  # preformatted text for the user, such as a table or a chart
    images: tuple[ImageFacts, ...] = ()


class Usage(_Event, frozen=True, tag="usage"):
    """What fills the context, in the model's own tokens."""

    system: int
    tools: int
    chat: int
    size: int
    estimated: bool = False  # counted without the model's tokenizer


class Compacted(_Event, frozen=True, tag="compacted"):
    """The context's tokens before and after, and how many turns moved to the store."""

    before: int
    after: int
    turns: int


class TurnEnd(_Event, frozen=True, tag="turn_end"):
    text: str
    first_token_s: float | None = None
    tokens_per_s: float | None = None


class Error(_Event, frozen=True, tag="error"):
    message: str
    hint: str = ""


class Notice(_Event, frozen=True, tag="notice"):
    """Something that the user should know, and that stops nothing."""

    message: str
    hint: str = ""


class Progress(_Event, frozen=True, tag="progress"):
    """Slow work. `total` is None where it is unknown; the last event of a task has `finished`."""

    task: Literal["download", "convert", "load", "index", "read", "measure", "write", "summarise"]
    subject: str
    done: int = 0  # bytes for a download, tools for the index, tokens for reading, parts of a summary
    total: int | None = None
    finished: bool = False


class CatalogueChanged(_Event, frozen=True, tag="catalogue"):
    tools: int
    plugins: int
    problems: list[Problem]
    folders: list[str]  # where the user's manifests go
    branches: dict[str, int] = {}  # the largest at the top of the tree, with their numbers of tools
    hidden: int = 0  # how many of the tools are hidden, and so in no branch


ServerState = Literal["untrusted", "off", "idle", "starting", "running", "sign_in", "failed"]


class ServerChanged(_Event, frozen=True, tag="server"):
    """An MCP server's new state."""

    plugin: str
    state: ServerState
    message: str = ""
    hint: str = ""


class CatalogueCost(_Event, frozen=True, tag="catalogue_cost"):
    """What sending every tool as JSON would cost, in the model's own tokens."""

    tokens: int
    estimated: bool = False  # counted without the model's tokenizer


class ModelReady(_Event, frozen=True, tag="model_ready"):
    name: str
    mode: Literal["native", "guided"]
    context: int
    elsewhere: str = ""  # the host that the model runs on, unless it is this machine


Event = (
    ToolsOffered
    | ToolsLikely
    | ReadAhead
    | ToolsAdded
    | MemoryUsed
    | Briefed
    | ChoicesLoaded
    | Prompt
    | Text
    | Thinking
    | ToolCall
    | ToolProgress
    | ToolOutput
    | ToolResult
    | Usage
    | Compacted
    | TurnEnd
    | Error
    | Notice
    | Progress
    | CatalogueChanged
    | ServerChanged
    | CatalogueCost
    | ModelReady
)
Emit = Callable[[Event], None]


def to_json(event: Event) -> str:
    return printable_json(msgspec.json.encode(event).decode())
