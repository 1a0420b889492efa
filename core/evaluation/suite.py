"""Tools and labelled requests to measure with: a suite's folder, or the user's plugins and their examples."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Notice
from pegboard.core.manifests import documents
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.openapi.document import entries_by_name, entries_of, read_openapi
from pegboard.core.manifests.openapi.parts import Parts
from pegboard.core.manifests.openapi.references import References
from pegboard.core.retrieval.ranking import Said
from pegboard.core.runtime.runner import ToolRunner
from pegboard.core.schemas.loose import table
from pegboard.core.tools import Example, Schema, Skill, Tool

PLUGIN = "suite"
MAX_MEGABYTES = 256
_HINT = (
    "A suite is a folder with tools.json and cases.jsonl, saved as UTF-8; docs/measuring.md has their shape."
)
_Shape = TypeVar("_Shape")


class Earlier(Struct, frozen=True):
    role: str
    content: str


class Case(Struct, frozen=True):
    """A request and the tools that it needs. Once read, tools are named by their ids."""

    query: str
    tools: tuple[str, ...]
    id: str | int = ""
    history: tuple[Earlier, ...] = ()
    also_ok: tuple[str, ...] = ()
    equivalents: dict[str, tuple[str, ...]] = {}
    arguments: dict[str, list[Any]] | None = None
    schema_exact: bool = False
    subset: str = ""
    dialogue: str | int = ""

    @property
    def speech(self) -> list[Said]:
        return [
            Said("user" if each.role.lower() == "user" else "assistant", each.content)
            for each in self.history
            if each.role.lower() in ("user", "assistant")
        ]

    @property
    def part(self) -> Literal["tune", "test"]:
        # Salted, because a suite may itself have been sampled by the hash of its ids.
        digest = hashlib.sha256(f"part {self.dialogue or self.id}".encode()).digest()
        return "test" if digest[0] & 1 else "tune"

    def accepted_for(self, gold: str) -> set[str]:
        return {gold, *self.equivalents.get(gold, ()), *self.also_ok}


class Suite(Struct, frozen=True):
    tools: dict[str, Tool]
    cases: list[Case]
    sources: tuple[Path, ...]  # they name its index
    controls: list[Case] = []
    is_installed: bool = False  # the user's own tools, so what was learned applies
    originals: dict[str, str] = {}  # the descriptions of imported tools, as their documents have them
    has_written: bool = False  # a suite's tools have the examples that a model wrote for them


class _Listed(Struct):
    name: str
    description: str | None = None
    parameters: Schema | None = field(name="inputSchema", default=None)
    server: str = ""


class _Server(Struct):
    title: str = ""
    description: str = ""


class _Listing(Struct):
    tools: list[_Listed]


class _Versions(Struct):
    openapi: Any = None
    swagger: Any = None


def read_suite(folder: Path, extra_tools: Sequence[Path] = (), examples: int = 0) -> Suite:
    if not (folder / "cases.jsonl").exists() or not (cases := _read_cases(folder / "cases.jsonl")):
        hint = "Name a suite that has cases.jsonl. To use only this one's tools, pass its file to --tools."
        raise PegboardError(f"{folder} has no cases.", hint)
    own = [path for name in ("tools.json", "tools.json.gz") if (path := folder / name).exists()][:1]
    if not own and not extra_tools:
        raise PegboardError(f"{folder} has no tools.json.", "Give it a catalogue with --tools FILE.")
    suite = with_tools(Suite({}, cases, ()), [*own, *extra_tools])
    if missing := [(case.id, tool) for case in cases for tool in case.tools if tool not in suite.tools]:
        name = missing[0][1].removeprefix(f"{PLUGIN}.")
        raise PegboardError(f"Case {missing[0][0]} needs {name}, which is not among the tools.", _HINT)
    if examples:
        path = folder / "examples.json"
        asks = _decode(_text_of(path), dict[str, list[str]], str(path))
        tools = {
            id: replace(tool, examples=tuple(map(Example, asks.get(tool.name, [])[:examples])))
            for id, tool in suite.tools.items()
        }
        suite = replace(suite, tools=tools, sources=(*suite.sources, path / str(examples)))
    controls = folder / "controls.jsonl"
    return replace(suite, controls=_read_cases(controls)) if controls.exists() else suite


def installed_suite(config: Config, emit: Emit) -> Suite:
    """Each example of a tool is a case. Skills are left out, since they vary with the working folder."""
    catalogue = Catalogue(config)
    catalogue.scan()
    emit(catalogue.summary())
    runner = ToolRunner(config, catalogue, None)
    if unlisted := [name for name, each in catalogue.plugins.items() if each.server and not each.listed]:
        message = f"Servers that are not listed yet are left out: {', '.join(unlisted)}."
        emit(Notice(message, "`pegboard plugins list` lists them."))
    tools = {id: tool for id, tool in catalogue.tools.items() if not (tool.hidden or runner.is_denied(tool))}
    tools = {id: tool for id, tool in tools.items() if not isinstance(tool.action, Skill)}
    cases = [
        _case_of(tool, example, number)
        for tool in tools.values()
        for number, example in enumerate(tool.examples, 1)
    ]
    return Suite(tools, cases, catalogue.folders, is_installed=True)


def with_tools(suite: Suite, files: Sequence[Path]) -> Suite:
    """Of two tools with one name, the first stays."""
    tools, originals = dict(suite.tools), dict(suite.originals)
    for path in files:
        text = _text_of(path)
        if path.suffix.lower() in (".yaml", ".yml") or _decode(text, _Versions, str(path)) != _Versions():
            for tool, original in _operations(path):
                if tool.id not in tools:
                    tools[tool.id], originals[tool.id] = tool, original
            continue
        abouts = _abouts(path.with_name("servers.json"))
        for listed in _decode(text, _Listing, str(path)).tools:
            about = abouts.get(listed.server, "")
            tool = Tool(PLUGIN, listed.name, listed.description or "", effect="read", about=about)
            tools.setdefault(tool.id, replace(tool, parameters=listed.parameters or tool.parameters))
    return replace(suite, tools=tools, sources=(*suite.sources, *files), originals=originals)


def _abouts(path: Path) -> dict[str, str]:
    servers = _decode(_text_of(path), dict[str, _Server], str(path)) if path.exists() else {}
    return {name: ". ".join(filter(None, (each.title, each.description))) for name, each in servers.items()}


def _operations(path: Path) -> list[tuple[Tool, str]]:
    """The tools of an OpenAPI document, each with its own summary and description."""
    try:
        document = table(documents.parse(content := documents.read_bytes(path), path.suffix))
        (parts := Parts(path)).gather(document, content)
        tools = read_openapi(document, path.stem, path, parts)[1]
    except ManifestError as error:
        raise PegboardError(f"{path}: {error.message}", error.hint) from error
    entries = entries_by_name(entries_of(References(document, parts))[0])
    return [(replace(tool, plugin=PLUGIN), " ".join(entries[tool.name].prose).strip()) for tool in tools]


def opening_cases(cases: Sequence[Case], count: int) -> list[Case]:
    """The first cases that have different tools and no history: they can be played as one chat."""
    chosen: list[Case] = []
    used: set[str] = set()
    for case in cases:
        if len(chosen) < count and case.tools and not case.history and used.isdisjoint(case.tools):
            chosen.append(case)
            used.update(case.tools)
    return chosen


def sample(cases: Sequence[Case], part: str, limit: int | None) -> list[Case]:
    """A seeded sample, which a larger `limit` only extends."""
    chosen = [case for case in cases if part in ("all", case.part)]
    if limit is None:
        return chosen
    return sorted(chosen, key=lambda case: hashlib.sha256(f"sample {case.id}".encode()).digest())[:limit]


def _case_of(tool: Tool, example: Example, number: int) -> Case:
    case = Case(example.ask, (tool.id,), f"{tool.id}#{number}")
    if example.arguments is None:
        return case
    schemas = tool.parameters.get("properties", {}).items()
    accepted = {name: ["", s["default"]] for name, s in schemas if isinstance(s, dict) and "default" in s}
    for name, value in example.arguments.items():
        if value not in accepted.get(name, [])[1:]:
            accepted[name] = [value]
    return replace(case, arguments=accepted, schema_exact=True)


def _read_cases(path: Path) -> list[Case]:
    def ids(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f"{PLUGIN}.{name}" for name in names))

    cases = []
    for number, line in enumerate(_text_of(path).split("\n"), 1):
        if line.strip():
            case = _decode(line, Case, f"{path}, line {number}")
            equivalents = {f"{PLUGIN}.{gold}": ids(names) for gold, names in case.equivalents.items()}
            case = replace(case, tools=ids(case.tools), also_ok=ids(case.also_ok), equivalents=equivalents)
            cases.append(replace(case, id=f"line {number}") if case.id == "" else case)
    return cases


def _text_of(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read((MAX_MEGABYTES << 20) + 1)
        if len(data) > MAX_MEGABYTES << 20:
            raise PegboardError(f"{path} holds more than {MAX_MEGABYTES} MB.", "Use a smaller suite.")
        return data.decode("utf-8-sig")
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise PegboardError(f"Could not read {path}: {error}.", _HINT) from error


def _decode(text: str, shape: type[_Shape], place: str) -> _Shape:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise PegboardError(f"{place}: {error}.", _HINT) from error
