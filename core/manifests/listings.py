"""What an MCP server says of its tools, and those tools."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.manifests.contents import Content, content_tools
from pegboard.core.manifests.documents import check_depth
from pegboard.core.manifests.entries import checked_name, group_of
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.mcp.tool_rules import admitter
from pegboard.core.schemas.repairs import repaired
from pegboard.core.tools import Plugin, Schema, Served, Tool

VERSION = 2
MAX_ABOUT = 300
_STRUCTURE = ("type", "required", "format", "$ref")


class Listed(Struct, frozen=True):
    name: str
    description: str
    parameters: Schema
    read_only: bool
    open_world: bool
    fingerprint: str  # of all that the model reads and the user relies on


class Listing(Struct, frozen=True):
    tools: tuple[Listed, ...]
    unusable: int = 0
    version: int = VERSION
    contents: tuple[Content, ...] = ()
    contents_fault: str = ""  # why some are missing
    about: str = ""  # what the server says of itself


def listed(entry: Any, hide: Callable[[str], str]) -> Listed | None:
    """One entry of a `tools/list` reply. None if it cannot be used."""
    if not isinstance(entry, dict) or not isinstance(name := entry.get("name"), str):
        return None
    try:
        checked_name(name)
        check_depth(entry)
    except ManifestError:
        return None
    entry = _hidden(entry, hide)
    hints = entry["annotations"] if isinstance(entry.get("annotations"), dict) else {}
    texts = (entry.get("description"), entry.get("title"), hints.get("title"))
    description = next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")
    schema = entry["inputSchema"] if isinstance(entry.get("inputSchema"), dict) else {}
    read_only, open_world = (hints.get(key) is True for key in ("readOnlyHint", "openWorldHint"))
    said = msgspec.json.encode([description, schema, read_only, open_world], order="sorted")
    return Listed(
        name, description, repaired(schema), read_only, open_world, hashlib.sha256(said).hexdigest()[:16]
    )


def _hidden(value: Any, hide: Callable[[str], str], key: str = "") -> Any:
    """Names and types stay, since a password may well be "password"."""
    if isinstance(value, dict):
        return {name: _hidden(each, hide, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_hidden(each, hide, key) for each in value]
    return hide(value) if isinstance(value, str) and key not in _STRUCTURE else value


def tools_of(plugin: Plugin, listing: Listing) -> tuple[Tool, ...]:
    server, group = plugin.server, group_of(plugin.name.replace("/", "-"))
    assert server
    admits = admitter(server.tool_rules)
    tools = tuple(
        Tool(
            plugin.name,
            each.name.strip(),
            each.description,
            each.parameters,
            Served(server, each.name, each.read_only, each.fingerprint),
            group=group,
            timeout=server.timeout,
            online=each.open_world and not server.url,
            about=plugin.description or listing.about,
        )
        for each in listing.tools
        if admits(each.name)
    )
    taken = [each.name.strip() for each in listing.tools]
    contents = content_tools(plugin.name, server, group, listing.contents, taken)
    # The rules are about what the model may use. The user can still name a resource or a prompt.
    return (*tools, *(each if admits(each.name) else replace(each, hidden=True) for each in contents))
