"""Tools, plugins and results, as every layer sees them."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

Schema = dict[str, Any]
Arguments = dict[str, Any]


class Example(Struct, frozen=True):
    """A request that a tool answers. With arguments it is a worked example."""

    ask: str
    arguments: Arguments | None = None


class Http(Struct, frozen=True):
    url: str
    method: str = "GET"
    headers: dict[str, str] = {}


class Command(Struct, frozen=True):
    argv: tuple[str, ...]
    env: dict[str, str] = {}


class Python(Struct, frozen=True):
    script: Path
    function: str
    env: dict[str, str] = {}


Action = Http | Command | Python


class Tool(Struct, frozen=True):
    plugin: str
    name: str
    description: str
    parameters: Schema = field(default_factory=lambda: {"type": "object", "properties": {}})
    action: Action | None = None  # None for the agent's own tools and an evaluation suite's
    effect: Literal["read", "write"] = "write"
    tags: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    group: str = ""
    hidden: bool = False
    timeout: float = 30

    @property
    def id(self) -> str:
        return f"{self.plugin}.{self.name}"


class Plugin(Struct, frozen=True):
    name: str
    path: Path  # of the manifest
    tools: tuple[Tool, ...]
    digest: str  # of the manifest and its scripts: what the user's trust is tied to
    description: str = ""
    bundled: bool = False
    manifest_digest: str = ""  # of the manifest alone


class Problem(Struct, frozen=True):
    """Why a manifest, or one of its tools, cannot be used."""

    path: str
    message: str
    hint: str = ""
    line: int | None = None


class Outcome(Struct, frozen=True):
    """What a call gave. A failure, a refusal and a timeout are outcomes too."""

    ok: bool
    content: str
    data: Any = None  # the content parsed, where it is JSON


class Approval(Struct, frozen=True):
    """A question to the user: whether to trust a plugin, or to run one `write` call."""

    kind: Literal["trust", "call"]
    tool: Tool
    arguments: Arguments
    path: str  # of the manifest
    runs: tuple[str, ...]  # what would be started or contacted, with secrets unexpanded


Answer = Literal["once", "always", "deny"]
Approver = Callable[[Approval], Awaitable[Answer]]
