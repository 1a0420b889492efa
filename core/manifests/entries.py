"""One entry of a manifest's `tools`, made into a `Tool`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from pegboard.core.manifests.keys import Keys, suggest
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.selection import checked
from pegboard.core.schemas.keywords import types
from pegboard.core.schemas.repairs import repaired
from pegboard.core.text import one_line
from pegboard.core.tools import (
    Action,
    Command,
    Example,
    Feed,
    Http,
    Python,
    Sandbox,
    Schema,
    Shell,
    SubAgent,
    Tool,
    Unlock,
)

T = TypeVar("T")
Scalar = str | bool | int | float
EFFECTS = ("read", "write")
WAYS_TO_RUN = ("http", "command", "python", "shell", "agent")
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class Shared(Struct):
    """The top of a manifest."""

    tools: list[Any]
    name: str | None = None
    description: str = ""
    group: str = ""
    tags: tuple[str, ...] = ()
    env: dict[str, Scalar] = {}
    enabled: bool = True
    origins: tuple[str, ...] = ()
    online: bool = False
    sandbox: bool | Sandbox = False


class HttpEntry(Struct):
    url: str
    method: str = "GET"
    headers: dict[str, Scalar] = {}


class AgentEntry(Struct):
    tools: Annotated[tuple[str, ...], Meta(min_length=1, max_length=20)]
    instructions: str = ""
    finish: str = ""


class FeedEntry(Struct, rename={"tool": "from"}):
    tool: str
    select: str = "@"
    arguments: dict[str, Any] = {}


class ToolEntry(Struct):
    name: str
    description: str | None = None
    parameters: Schema | None = None
    inputschema: Schema | None = None
    effect: str = "write"
    tags: tuple[str, ...] = ()
    examples: tuple[str | Example, ...] = ()
    group: str = ""
    hidden: bool = False
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 30
    env: dict[str, Scalar] = {}
    http: HttpEntry | None = None
    command: tuple[Scalar, ...] | None = None
    python: str | None = None
    shell: str | None = None
    agent: AgentEntry | None = None
    choices: dict[str, FeedEntry] = {}
    unlocks: tuple[str | Unlock, ...] = ()
    needs: str = ""
    only_for: tuple[str, ...] = ()
    terms: FeedEntry | None = None
    summary: str = ""
    display: str = ""
    preview: str = ""
    always_ask: bool = False
    online: bool = False
    sandbox: bool | Sandbox | None = None


PASSED_OVER = ("title", "annotations", "outputschema", "icons", "execution")
_ENTRY_KEYS = frozenset((*ToolEntry.__struct_fields__, *PASSED_OVER))
_FEED_KEYS = frozenset(FeedEntry.__struct_encode_fields__)
_TABLE_KEYS = {
    "http": frozenset(HttpEntry.__struct_fields__),
    "agent": frozenset(AgentEntry.__struct_fields__),
    "terms": _FEED_KEYS,
}
_ITEM_KEYS = {
    "examples": frozenset(Example.__struct_fields__),
    "unlocks": frozenset(Unlock.__struct_fields__),
}
_REMEDIES = {
    "It needs a": "Add that key.",
    "Expected `array": "Write a list, in square brackets.",
    "Expected `object": "Write a table of keys and values.",
    "Expected `str": "Write text, in quotes.",
    "Expected `bool": "Write true or false.",
}
_INTENT = {"type": "string", "description": "What to do, in full"}


def convert(table: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        reason = str(error).replace("Object missing required field", "It needs a").replace("$.", "")
        raise ManifestError(f"{reason}.", _remedy(reason)) from error


def _remedy(reason: str) -> str:
    if reason.startswith("Expected `array") and reason.endswith("`command`"):
        return 'Write a list, such as ["ls", "-l"]: no shell is used.'
    return next(
        (hint for start, hint in _REMEDIES.items() if reason.startswith(start)), "Correct that value."
    )


def checked_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > 200:
        raise ManifestError("A name must be 1 to 200 printable characters.", "Choose another.")
    return name.strip()


def read_tool(table: Any, plugin: str, shared: Shared, manifest: Path, keys: Keys) -> Tool:
    entry = convert(tidied(table, keys), ToolEntry)
    effect = entry.effect.strip().lower()
    if effect not in EFFECTS:
        hint = suggest(effect, EFFECTS) or 'A "write" tool asks before each run.'
        raise ManifestError('Its effect must be "read" or "write".', hint)
    if entry.description is None and entry.python is None:
        raise ManifestError("It needs a `description`.", "Say in a sentence what the tool does.")
    parameters = _parameters(entry)
    if entry.choices and "parameters" not in _hinted(entry):
        check_choices(entry.choices, parameters)
    return Tool(
        plugin=plugin,
        name=checked_name(entry.name),
        description=(entry.description or "").strip(),
        about=shared.description.strip(),
        parameters=parameters,
        action=_action(entry, shared, parameters, manifest),
        effect="read" if effect == "read" else "write",
        tags=tuple(dict.fromkeys(shared.tags + entry.tags)),
        examples=tuple([Example(each) if isinstance(each, str) else each for each in entry.examples]),
        group=group_of(entry.group or shared.group),
        hidden=entry.hidden,
        timeout=entry.timeout,
        choices={name: feed_of(feed) for name, feed in entry.choices.items()},
        unlocks=tuple(map(unlock_of, entry.unlocks)),
        needs=entry.needs,
        only_for=entry.only_for,
        terms=feed_of(entry.terms) if entry.terms else None,
        summary=checked(entry.summary),
        display=checked(entry.display),
        preview=entry.preview,
        always_ask=entry.always_ask,
        origins=shared.origins,
        online=shared.online or entry.online,
        sandbox=_sandbox(entry, shared),
    )


def sandbox_of(given: bool | Sandbox | None) -> Sandbox | None:
    if not isinstance(given, Sandbox):
        return Sandbox() if given else None
    for path in (*given.read, *given.write):
        if not path.strip() or not path.isprintable() or re.search(r"[*?]|\$\{", path):
            hint = 'Write a folder or a file, such as "~/.m2", with no * and no variable.'
            raise ManifestError(f"Its sandbox cannot take {one_line(path, 80)!r} as a path.", hint)
    return given


def _sandbox(entry: ToolEntry, shared: Shared) -> Sandbox | None:
    if entry.http or entry.agent:
        if entry.sandbox:
            raise ManifestError("Only a program can run in the sandbox.", "Remove `sandbox` from this tool.")
        return None
    if entry.shell is not None and entry.sandbox is False:
        raise ManifestError("A `shell` tool always runs in the sandbox.", "Remove `sandbox = false`.")
    sandbox = sandbox_of(shared.sandbox if entry.sandbox is None else entry.sandbox)
    return sandbox or (None if entry.shell is None else Sandbox())


def check_choices(names: Iterable[str], parameters: Schema) -> None:
    declared = parameters["properties"]
    if name := next((name for name in names if name not in declared), None):
        hint = suggest(name, declared) or "Add that parameter, or remove its choices."
        raise ManifestError(f'Its choices name "{name}", which is no parameter.', hint)


def _hinted(entry: ToolEntry) -> tuple[str, ...]:
    if entry.python is None:
        return ()
    given = {"description": (entry.description,), "parameters": (entry.parameters, entry.inputschema)}
    return tuple([key for key, values in given.items() if all(value is None for value in values)])


def tidied(table: Any, keys: Keys) -> Any:
    table = keys.tidy(table, _ENTRY_KEYS)
    for key, value in table.items() if isinstance(table, dict) else ():
        if key in _TABLE_KEYS:
            table[key] = keys.tidy(value, _TABLE_KEYS[key])
        elif key in _ITEM_KEYS and isinstance(value, list):
            table[key] = [keys.tidy(item, _ITEM_KEYS[key]) for item in value]
        elif key == "choices" and isinstance(value, dict):
            table[key] = {name: keys.tidy(feed, _FEED_KEYS) for name, feed in value.items()}
    return table


def feed_of(feed: FeedEntry) -> Feed:
    return Feed(feed.tool, checked(feed.select), feed.arguments)


def unlock_of(entry: str | Unlock) -> Unlock:
    if isinstance(entry, str):
        return Unlock(entry)
    return Unlock(entry.tool, checked(entry.when), checked(entry.given), entry.failed)


def group_of(path: str) -> str:
    return "/".join(filter(None, map(str.strip, path.lower().replace("\\", "/").split("/"))))


def _parameters(entry: ToolEntry) -> Schema:
    """Refuses only an outline with no evident meaning. `plugins check` reports what is repaired."""
    schema = entry.parameters or entry.inputschema or {}
    hint = 'Write { type = "object", properties = { NAME = { type = "string" } }, required = ["NAME"] }.'
    if "object" not in (types(schema.get("type")) or "object") or not isinstance(
        schema.get("properties") or {}, dict
    ):
        raise ManifestError("Its parameters must be the JSON Schema of an object.", hint)
    if "properties" not in schema and any(
        isinstance(value, dict) and "type" in value and key != "additionalProperties"
        for key, value in schema.items()
    ):
        raise ManifestError("Its parameters belong under `properties`.", hint)
    if entry.agent and not schema:
        schema = {"properties": {"intent": _INTENT}, "required": ["intent"]}
    return repaired(schema)


def _action(entry: ToolEntry, shared: Shared, parameters: Schema, manifest: Path) -> Action:
    if sum([getattr(entry, way) is not None for way in WAYS_TO_RUN]) != 1:
        raise ManifestError(
            "It needs exactly one way to run.", "Give `http`, `command`, `python`, `shell` or `agent`."
        )
    if entry.agent:
        return SubAgent(entry.agent.instructions.strip(), entry.agent.tools, entry.agent.finish)
    if entry.http:
        return _http(entry.http, parameters)
    if entry.shell is not None:
        return _shell(entry.shell, entry, parameters)
    env = texts(shared.env | entry.env)
    if entry.python is not None:
        script, _, function = entry.python.strip().rpartition(":")
        if not script or not function.isidentifier():
            raise ManifestError("`python` must name a file and a function.", 'Write "shop.py:orders".')
        return Python(manifest.parent / script, function, env, _hinted(entry))
    argv = tuple([_text(word) for word in entry.command or ()])
    if not argv or not argv[0] or _takes_argument(argv[0], parameters):
        hint = 'Write the program out, as in ["ls", "{folder}"].'
        raise ManifestError("`command` must start with a program, which no argument may choose.", hint)
    return Command(argv, env)


def _shell(parameter: str, entry: ToolEntry, parameters: Schema) -> Shell:
    schema = parameters["properties"].get(parameter)
    if not isinstance(schema, dict) or schema.get("type") != "string":
        raise ManifestError("`shell` must name a parameter of type string.", 'Write shell = "command".')
    if entry.env:
        raise ManifestError(
            "A `shell` tool takes no `env`, since its commands could print it.", "Remove `env`."
        )
    return Shell(parameter)


def _http(http: HttpEntry, parameters: Schema) -> Http:
    url, method = http.url.strip(), http.method.strip().upper()
    origin = re.match(r"(?i)https?://[^/?#]+|\$\{[^}]+\}[^/?#]*", url)
    if not origin:
        raise ManifestError("Its url must start with http:// or https://.", "Write the whole address.")
    if method not in METHODS:
        raise ManifestError(f"Its method must be one of {', '.join(METHODS)}.", suggest(method, METHODS))
    headers = texts(http.headers)
    hosts = [origin[0], *(value for name, value in headers.items() if name.lower() == "host")]
    if any(_takes_argument(host, parameters) for host in hosts):
        raise ManifestError("An argument may not choose the host.", "Write the host out, or use ${VAR}.")
    return Http(url, method, headers)


def _takes_argument(text: str, parameters: Schema) -> bool:
    return "{" in text and any(
        n in parameters["properties"] for n in re.findall(r"(?<!\$)\{([^{}]+)\}", text)
    )


def _text(value: Scalar) -> str:
    return value if isinstance(value, str) else str(value).lower()


def texts(table: dict[str, Scalar]) -> dict[str, str]:
    return {name: _text(value) for name, value in table.items()}
