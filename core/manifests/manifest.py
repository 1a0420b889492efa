"""A manifest file, made into a plugin and its problems."""

import hashlib
from pathlib import Path
from typing import Any

from msgspec import Struct

from pegboard.core.manifests import documents
from pegboard.core.manifests.entries import Shared, checked_name, convert, read_tool
from pegboard.core.manifests.keys import Keys
from pegboard.core.manifests.limits import MAX_PROBLEMS, ManifestError
from pegboard.core.text import one_line
from pegboard.core.tools import Plugin, Problem, Tool

RESERVED_NAME = "pegboard"
LAST_GOOD = " The last good version is in use."
_TOP_KEYS = frozenset((*Shared.__struct_fields__, "nextcursor"))
_OTHER_KINDS = {
    "mcpServers": "MCP server configs",
    "servers": "MCP server configs",
    "openapi": "OpenAPI documents",
    "swagger": "OpenAPI documents",
}


class Manifest(Struct, frozen=True):
    plugin: Plugin | None  # None for a file of comments only
    problems: tuple[Problem, ...] = ()


def read_manifest(path: Path, content: bytes, default_name: str, previous: Plugin | None = None) -> Manifest:
    """Raises `ManifestError` if nothing can be used. A broken tool keeps its `previous` version.

    The plugin's `digest` is left for the caller, since it depends on the scripts too.
    """
    document = documents.parse(content, path.suffix)
    if document is None or document == {}:
        return Manifest(None)
    keys = Keys()
    shared = _read_top(document, keys)
    name = checked_name(default_name if shared.name is None else shared.name)
    if name.lower() == RESERVED_NAME:
        raise ManifestError(f'The plugin name "{RESERVED_NAME}" is reserved.', "Choose another.")

    before = {tool.name: tool for tool in previous.tools} if previous and previous.name == name else {}
    tools: dict[str, Tool] = {}
    kept: dict[str, Tool] = {}
    problems = []
    for number, table in enumerate(shared.tools, 1):
        try:
            tool = read_tool(table, name, shared, path, keys)
            if tool.name in tools:
                raise ManifestError("An earlier tool in this file has that name.", "Rename one.")
            tools[tool.name] = before[tool.name] if before.get(tool.name) == tool else tool
        except ManifestError as error:
            called = table.get("name") if isinstance(table, dict) else None
            label = f'"{one_line(called, 80)}"' if isinstance(called, str) else number
            stand_ins = _stand_ins(called, before, tools, is_last=number == len(shared.tools))
            kept |= stand_ins
            message = f"Tool {label}: {error.message}{LAST_GOOD if stand_ins else ''}"
            problems.append(Problem(str(path), message, error.hint))

    ignored = [
        Problem(str(path), f'The unknown key "{one_line(key, 80)}" is ignored.', hint)
        for key, hint in keys.unknown.items()
    ]
    digest = hashlib.sha256(content)
    if kept:
        digest.update(repr(kept).encode())
    usable = tuple((kept | tools).values())
    plugin = Plugin(
        name, path, usable, "", shared.description, manifest_digest=digest.hexdigest(), enabled=shared.enabled
    )
    return Manifest(plugin, _first_few(ignored + problems))


def _stand_ins(called: Any, before: dict[str, Tool], read: dict[str, Tool], is_last: bool) -> dict[str, Tool]:
    """The earlier tools that serve while an entry is broken."""
    if isinstance(called, str) and (called not in before or called in read):
        return {}
    if is_last:  # the file may be half-written, with more tools to come
        return {name: tool for name, tool in before.items() if name not in read}
    return {called: before[called]} if isinstance(called, str) else {}


def _read_top(document: Any, keys: Keys) -> Shared:
    table = keys.tidy(document, _TOP_KEYS)
    if isinstance(table, dict) and "tools" in table:
        if isinstance(table["tools"], dict):
            raise ManifestError("`tools` must be a list.", "In TOML, start each tool with [[tools]].")
        return convert(table, Shared)
    for key in reversed(_OTHER_KINDS):  # an OpenAPI document has `servers` too
        if isinstance(document, dict) and key in document:
            hint = "Describe each tool in a manifest, with `http`, `command` or `python`."
            raise ManifestError(f"{_OTHER_KINDS[key]} are not supported.", hint)
    hint = next((hint for hint in keys.unknown.values() if "tools" in hint), "Put each tool in that list.")
    raise ManifestError("The file has no `tools` list at its top level.", hint)


def _first_few(problems: list[Problem]) -> tuple[Problem, ...]:
    if len(problems) <= MAX_PROBLEMS:
        return tuple(problems)
    rest = Problem(problems[0].path, f"The file has {len(problems) - MAX_PROBLEMS:,} more problems.")
    return (*problems[:MAX_PROBLEMS], rest)
