"""An OpenAPI document, made into a tool for each operation."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.manifests.documents import given_twice
from pegboard.core.manifests.entries import group_of
from pegboard.core.manifests.keys import suggest
from pegboard.core.manifests.limits import MAX_OPERATIONS, ManifestError
from pegboard.core.manifests.openapi.access import MAX_URL, Access
from pegboard.core.manifests.openapi.inputs import HEADER_NAME, Input, Inputs
from pegboard.core.manifests.openapi.parameters import Parameters
from pegboard.core.manifests.openapi.parts import Parts
from pegboard.core.manifests.openapi.prose import MAX_DESCRIPTION, plain, sentences, without_boilerplate
from pegboard.core.manifests.openapi.references import References, TooLargeError
from pegboard.core.manifests.openapi.schemas import Schemas
from pegboard.core.manifests.openapi.wording import Wording, nouns
from pegboard.core.operations import Operation, is_json
from pegboard.core.schemas.loose import Table, items, table, text
from pegboard.core.text import one_line
from pegboard.core.tools import Problem, Schema, Tool

_METHODS = ("GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE", "QUERY")
_READING = ("GET", "QUERY")
_IN_PATH = ("parameters", "servers", "summary", "description", "additionalOperations")
_WITHOUT_IT = "It is left out; if it is a schema, any value is admitted there."
_MAX_NAME = 200
_MAX_TAGS = 8
_MAX_METHOD = 40


class Entry(Struct, frozen=True):
    """An operation as the document has it."""

    method: str
    path: str
    item: Table  # what the path's operations share
    source: Table

    @property
    def prose(self) -> list[str]:
        own = [text(self.source.get(key)) for key in ("summary", "description")]
        return own if any(own) else [text(self.item.get(key)) for key in ("summary", "description")]


def read_openapi(
    document: dict[str, Any], plugin: str, path: Path, parts: Parts | None = None
) -> tuple[str, list[Tool], list[Problem]]:
    """The plugin's description, its tools, and a problem for each thing that was lost."""
    _check_version(document)
    references = References(document, parts)
    entries, faults = entries_of(references)
    reader = _Reader(references, plugin, len(entries))
    descriptions = without_boilerplate([sentences("\n\n".join(entry.prose)) for entry in entries])
    tools = []
    for (name, entry), description in zip(entries_by_name(entries).items(), descriptions, strict=True):
        try:
            tools.append(reader.tool(name, entry, description))
        except TooLargeError:
            raise
        except ManifestError as error:
            faults.append(ManifestError(f'Operation "{one_line(name, 80)}": {error.message}', error.hint))
    if not tools:
        raise (
            faults[0]
            if faults
            else ManifestError("The document has no operations.", "List them under `paths`.")
        )
    info = references.optional(references.document.get("info"))
    faults += [ManifestError(f"{each.message} {_WITHOUT_IT}", each.hint) for each in references.lost.values()]
    faults += map(given_twice, dict.fromkeys(parts.repeated if parts else ()))
    about = [text(info.get("title")).rstrip(". "), *sentences(text(info.get("description")))[:1]]
    said = plain(". ".join(filter(None, about)), MAX_DESCRIPTION)
    return said, [replace(tool, about=said) for tool in tools], [fault.at(path) for fault in faults]


def entries_of(references: References) -> tuple[list[Entry], list[ManifestError]]:
    entries: list[Entry] = []
    faults: list[ManifestError] = []

    @contextmanager
    def of_path(path: str) -> Iterator[None]:
        try:
            yield
        except TooLargeError:
            raise
        except ManifestError as error:
            faults.append(ManifestError(f'Path "{one_line(path, 80)}": {error.message}', error.hint))
        if len(entries) + len(faults) > MAX_OPERATIONS:
            hint = "Remove the paths that you do not need."
            raise TooLargeError(f"The document has more than {MAX_OPERATIONS:,} operations.", hint)

    paths = table(references.document.get("paths")) | table(references.document.get("x-ms-paths"))
    for path in (each for each in paths if not each.startswith("x-")):
        item: Table = {}
        with of_path(path):
            item = references.follow(paths[path])
        for key in (each for each in item if each not in _IN_PATH):
            with of_path(path):
                if key.upper() in _METHODS:
                    entries.append(Entry(key.upper(), path, item, references.follow(item[key])))
                elif not key.startswith("x-") or key.endswith("-any-method"):
                    hint = suggest(key, [*map(str.lower, _METHODS), *_IN_PATH]) or "Name a method."
                    raise ManifestError(f'The unknown key "{one_line(key, 80)}" is ignored.', hint)
        for method, node in table(item.get("additionalOperations")).items():
            with of_path(path):
                if not HEADER_NAME.fullmatch(method) or len(method) > _MAX_METHOD:
                    raise ManifestError(f'"{one_line(method, 80)}" cannot be a method.', "Correct it.")
                entries.append(Entry(method.upper(), path, item, references.follow(node)))
    return entries, faults


def entries_by_name(entries: list[Entry]) -> dict[str, Entry]:
    """No name depends on the order of the operations, since approvals and pins are kept by name."""
    ids = [text(entry.source.get("operationId"))[: _MAX_NAME + 1].strip() for entry in entries]
    uses = Counter(ids)
    own = {id for id in ids if uses[id] == 1 and id.isprintable() and 0 < len(id) <= _MAX_NAME}
    names = [id if id in own else _made_name(entry) for id, entry in zip(ids, entries, strict=True)]
    uses = Counter(names)
    named: dict[str, Entry] = {}
    for id, name, entry in zip(ids, names, entries, strict=True):
        while name in named or (id not in own and uses[name] > 1):
            name += "_" + hashlib.sha256(f"{entry.method} {entry.path}".encode()).hexdigest()[:6]
        named[name] = entry
    return named


def _made_name(entry: Entry) -> str:
    words = re.findall(r"[^\W_]+", entry.path[:MAX_URL].replace("{", " by "))
    return "_".join([entry.method.lower(), *words])[: _MAX_NAME - 20]


def _check_version(document: Table) -> None:
    version = text(document.get("openapi", document.get("swagger"))).strip()
    if not re.match(r"[23](\.|\Z)", version):
        hint = "Convert it to OpenAPI 3, or to Swagger 2."
        raise ManifestError(f'The OpenAPI version "{one_line(version, 20)}" is not supported.', hint)


class _Reader:
    def __init__(self, references: References, plugin: str, count: int) -> None:
        schemas = Schemas(references)
        self._plugin = plugin
        self._wording = Wording(references)
        self._access = Access(references, plugin)
        self._inputs = Inputs(references, schemas)
        self._parameters = Parameters(schemas, count)

    def tool(self, name: str, entry: Entry, description: str) -> Tool:
        if len(entry.path) > MAX_URL or not entry.path.isprintable():
            raise ManifestError(f"Its path must be at most {MAX_URL:,} printable characters.", "Correct it.")
        operation, parameters = self._operation(entry)
        tags = [
            one_line(text(tag)[:200], 80) for tag in items(entry.source.get("tags"))[:_MAX_TAGS] if text(tag)
        ]
        branch = tags[0] if tags else next(iter(nouns(operation.path)), "")
        description, words = self._wording.of(name, entry.method, operation.path, description, entry.source)
        return Tool(
            plugin=self._plugin,
            name=name,
            description=description,
            parameters=parameters,
            action=operation,
            effect="read" if entry.method in _READING else "write",
            tags=tuple(dict.fromkeys(tags + words)),
            group=group_of(f"{self._plugin}/{branch}"),
        )

    def _operation(self, entry: Entry) -> tuple[Operation, Schema]:
        path = "/" + entry.path.partition("#")[0].strip().removeprefix("/")
        outside, body = self._inputs.read(path, entry.item, entry.source)
        inputs: list[Input] = []
        secrets: list[Input] = []
        for each in outside + body.inputs:
            is_data = each.place == "field" and is_json(body.media)  # such as a key to store
            (secrets if not is_data and self._access.is_secret(each) else inputs).append(each)
        slots, parameters = self._parameters.build(inputs, body.is_open)
        base, prefix = self._access.server(entry.item, entry.source)
        operation = Operation(
            base=base,
            method=entry.method,
            path=path,
            slots=slots,
            security=self._access.security(entry.source, secrets),
            prefix=prefix,
            media=body.media,
            needs_body=body.is_needed,
            open_body=body.is_open,
        )
        return operation, parameters
