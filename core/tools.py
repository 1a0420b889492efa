"""Tools, plugins and results, as every layer sees them."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from pegboard.core.images import Image
from pegboard.core.operations import Operation

SKILLS = "skills"  # the plugin that holds them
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
    hinted: tuple[str, ...] = ()  # the tool's keys that the manifest leaves to the function


class Shell(Struct, frozen=True):
    parameter: str  # that holds the command line


class Sandbox(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a program may do besides reading the system and changing the folders in reach."""

    network: bool = False
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    def describe(self) -> str:
        extras = ["the network"] * self.network
        extras += [f"reading {path}" for path in self.read] + [f"writing {path}" for path in self.write]
        return "in the sandbox" + (f", which allows {', '.join(extras)}" if extras else "")


class SubAgent(Struct, frozen=True):
    instructions: str
    tools: tuple[str, ...]
    finish: str = ""  # called with the last result, once the sub-agent is done


class Server(Struct, frozen=True):
    """An MCP server, as its config has it: variables are unexpanded."""

    transport: Literal["stdio", "http", "sse"]
    argv: tuple[str, ...] = ()
    env: dict[str, str] = {}
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    client_id: str = ""  # for OAuth, where the server does not register clients
    client_secret: str = ""
    callback_port: int = 0
    scopes: tuple[str, ...] = ()
    timeout: float = 60  # of a call
    sandbox: Sandbox | None = None
    optional: tuple[str, ...] = ()  # the names in `env` and `headers` that are left out when empty
    tool_rules: tuple[tuple[str, ...], ...] = ()  # lists of "-NAME" and "+NAME"; each must admit a tool


class Served(Struct, frozen=True):
    """A tool of an MCP server."""

    server: Server
    name: str
    read_only: bool = False  # the server's own word, which approves nothing
    fingerprint: str = ""  # changes with what the server says of it
    kind: Literal["tool", "resource", "template", "prompt"] = "tool"  # a resource's `name` is its URI


class Function(Struct, frozen=True):
    """A function of the program that Pegboard is part of."""

    call: Callable[..., Any]
    takes: type[Struct]


class Skill(Struct, frozen=True):
    """Instructions that the model loads and follows."""

    path: Path  # of its SKILL.md
    digest: str  # of that file, as last scanned


Action = Http | Command | Python | Shell | SubAgent | Operation | Served | Function | Skill


class Feed(Struct, frozen=True):
    """Values taken from another tool's result."""

    tool: str
    select: str = "@"  # JMESPath
    arguments: Arguments = {}


class Unlock(Struct, frozen=True):
    tool: str
    when: str = ""  # JMESPath; empty for any result
    given: str = ""  # JMESPath on the call's arguments
    failed: bool = False  # it follows a failure instead of a success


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
    choices: dict[str, Feed] = {}
    unlocks: tuple[Unlock, ...] = ()
    needs: str = ""  # the tool that is found with this one, and before it
    only_for: tuple[str, ...] = ()  # it is retrieved only for a request with one of these words
    terms: Feed | None = None  # phrases that it is found by
    summary: str = ""  # JMESPath for what the model reads of a result
    display: str = ""  # JMESPath for what the user is shown
    preview: str = ""  # the tool that says what a call would change
    always_ask: bool = False
    origins: tuple[str, ...] = ()  # that it may be redirected to, besides its own
    online: bool = False  # a program that sends its arguments off this machine
    sandbox: Sandbox | None = None
    about: str = ""  # what its server, API or plugin says of itself
    model_written: tuple[str, ...] = ()  # example requests that nobody has checked

    @property
    def id(self) -> str:
        return f"{self.plugin}.{self.name}"

    @property
    def references(self) -> list[str]:
        """The parameters that take an earlier result."""
        schemas = self.parameters.get("properties", {}).items()
        return [name for name, each in schemas if isinstance(each, dict) and each.get("format") == "result"]

    def find(self, name: str, tools: Mapping[str, "Tool"]) -> "Tool | None":
        """The tool that this one's manifest means by `name`: its plugin's, or else the one with that id."""
        return tools.get(f"{self.plugin}.{name}") or tools.get(name)


class Plugin(Struct, frozen=True):
    name: str
    path: Path  # of the manifest
    tools: tuple[Tool, ...]
    digest: str  # of the manifest and its scripts, as last scanned
    description: str = ""
    bundled: bool = False
    manifest_digest: str = ""  # of the manifest alone
    enabled: bool = True  # else the user's settings must name it
    server: Server | None = None
    listed: bool = False  # the server's tools are known
    amended: tuple[str, ...] = ()  # what overlays change that the user must agree to
    is_skill: bool = False  # it stands for one skill, whose trust covers its whole folder


class Problem(Struct, frozen=True):
    """Why a manifest, or one of its tools, cannot be used."""

    path: str
    message: str
    hint: str = ""
    line: int | None = None
    place: tuple[str | int, ...] = ()  # keys that lead to it, from which a line can be found


class Outcome(Struct, frozen=True):
    """What a call gave. A failure, a refusal and a timeout are outcomes too."""

    ok: bool
    content: str
    data: Any = None  # the content parsed, where it is JSON
    summary: str = ""  # what the model reads instead of the content
    display: str = ""  # preformatted text for the user
    sources: tuple[str, ...] = ()  # the plugins whose output it may hold
    images: tuple[Image, ...] = ()
    blocked: str = ""  # the line of it which suggests that the sandbox stopped it


class Approval(Struct, frozen=True):
    """A question to the user: whether to trust a plugin, to run one call, or to follow an `AGENTS.md`."""

    kind: Literal["trust", "call", "instructions"]
    tool: Tool
    arguments: Arguments
    path: str  # of the manifest
    runs: tuple[str, ...]  # what would be started or contacted, with secrets unexpanded
    preview: str = ""  # what the call would change
    reason: str = ""  # why it is asked, in a sentence
    subject: str = ""  # what is to be trusted
    hinted: tuple[str, ...] = ()  # the tools that the answer "hinted" allows
    unfounded: tuple[str, ...] = ()  # the arguments that were not found in the request
    command: str = ""  # the command line that the arguments make, with secrets unexpanded
    folder: str = ""  # the only one in which "always" would hold
    outside: bool = False  # a yes runs it outside the sandbox
    always: str = ""  # what the answer "always" would cover, in a sentence
    scripts: tuple[str, ...] = ()  # the files besides the manifest that trust is tied to


Answer = Literal["once", "always", "deny", "hinted"]
Approver = Callable[[Approval], Awaitable[Answer]]
