"""What a manifest that comes over the network may be: endpoints only, within the operator's lists."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pegboard.core.catalogue.links import link_problems
from pegboard.core.egress.reach import origin_of
from pegboard.core.files import write_atomically
from pegboard.core.manifests.documents import parse
from pegboard.core.manifests.inspection import inspect
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.manifest import read_manifest
from pegboard.core.operations import Operation
from pegboard.core.serve.errors import RequestError
from pegboard.core.serve_settings import ServeSettings
from pegboard.core.tools import Http, Plugin
from pegboard.core.variables import VARIABLE, CallError, Variables

_SERVER_KEYS = frozenset(("mcpServers", "servers", "inputs", "$schema"))
_ENDPOINTS_ONLY = "Only http tools, OpenAPI documents and remote MCP servers are taken, never programs."


def admitted(path: Path, content: bytes, settings: ServeSettings) -> tuple[Plugin, ...]:
    """Its plugins. Unlike a file in the folder, it is taken whole or not at all."""
    with tempfile.TemporaryDirectory() as folder:  # some checks read the file
        write_atomically(draft := Path(folder, path.name), content)
        return tuple(replace(plugin, path=path) for plugin in _checked(draft, content, settings))


def _checked(path: Path, content: bytes, settings: ServeSettings) -> tuple[Plugin, ...]:
    try:
        manifest = read_manifest(path, content, path.stem)
    except ManifestError as error:
        raise RequestError(422, error.message, error.hint) from error
    for problem in manifest.problems:
        raise RequestError(422, problem.message, problem.hint)
    if manifest.overlay or not manifest.plugins:
        raise RequestError(422, "The manifest has no tool or server of its own.", _ENDPOINTS_ONLY)
    if manifest.plugins[0].server and not _SERVER_KEYS.issuperset(parse(content, ".json")):
        # Under `projects` there could be programs that only some working folders load.
        raise RequestError(422, "An MCP config may hold only `mcpServers` or `servers`.", _ENDPOINTS_ONLY)
    for plugin in manifest.plugins:
        _check_kind(plugin, path.stem)
        _check_variables(plugin, settings)
        _check_origins(plugin, settings)
        _check_tools(plugin)
    return manifest.plugins


def _check_kind(plugin: Plugin, name: str) -> None:
    programs = [tool for tool in plugin.tools if not isinstance(tool.action, Http | Operation)]
    if programs or (plugin.server and not plugin.server.url):
        raise RequestError(
            422, f"{programs[0].id if programs else plugin.name} is no endpoint.", _ENDPOINTS_ONLY
        )
    if not plugin.server and plugin.name != name:
        raise RequestError(
            422, f'The manifest\'s name must be "{name}", as in the address.', "Or leave it out."
        )


def _check_variables(plugin: Plugin, settings: ServeSettings) -> None:
    named = {slot["variable"] for text in _texts(plugin) for slot in VARIABLE.finditer(text)}
    if unlisted := sorted(named - {*settings.variables}):
        hint = "The operator lists them as `variables` under [serve] in settings.toml."
        raise RequestError(422, f"These variables are not allowed: {', '.join(unlisted[:20])}.", hint)


def _texts(plugin: Plugin) -> Iterator[str]:
    """All that variables expand in, but an OpenAPI document's base, which only says where to connect."""
    if server := plugin.server:
        yield from (server.url, server.client_id, server.client_secret, *server.headers.values())
    for tool in plugin.tools:
        yield from tool.origins
        if isinstance(action := tool.action, Http):
            yield from (action.url, *action.headers.values())
        elif isinstance(action, Operation):
            yield from (credential.text for credentials in action.security for credential in credentials)


def _check_origins(plugin: Plugin, settings: ServeSettings) -> None:
    if settings.origins is None:
        return
    urls = {plugin.server.url} if plugin.server else set()
    for tool in plugin.tools:
        assert isinstance(tool.action, Http | Operation)
        urls |= {tool.action.url if isinstance(tool.action, Http) else tool.action.base, *tool.origins}
    allowed = set(filter(None, map(origin_of, settings.origins)))
    for url in sorted(urls):
        # Another machine that reads the folder may have other variables, or none.
        defaults = VARIABLE.sub(lambda slot: slot[0] if slot["default"] is None else slot["default"], url)
        for origin in map(_origin, (url, defaults)):
            if origin not in allowed:
                hint = "The operator lists them as `origins` under [serve] in settings.toml."
                raise RequestError(422, f"The origin of {url[:200]} is not allowed.", hint)


def _origin(url: str) -> str:
    """Empty where two parsers could disagree on it."""
    try:
        expanded = Variables().expand(url)
    except CallError:
        return ""
    return origin_of(expanded) if re.match(r"(?i)https?://[\w.:\[\]-]+([/?#]|\Z)", expanded) else ""


def _check_tools(plugin: Plugin) -> None:
    """A link to another plugin's tool could run a program, and send its result away."""
    own = {tool.id: tool for tool in plugin.tools}
    for problem in link_problems(own, {plugin.name: plugin}):
        raise RequestError(422, problem.message, f"{problem.hint} Links must stay within the plugin.".strip())
    for problem in inspect(plugin):
        raise RequestError(422, problem.message, problem.hint)
