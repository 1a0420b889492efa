"""What a manifest that comes over the network may be: endpoints only, within the operator's lists."""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pegboard.core.catalogue.links import link_problems
from pegboard.core.egress.reach import origin_of
from pegboard.core.errors import ConfigError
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

_ENDPOINTS_ONLY = "Only http tools, OpenAPI documents and remote MCP servers are taken, never programs."


def check_settings(settings: ServeSettings) -> None:
    for given in settings.origins or ():
        if not origin_of(given) or "*" in given:
            hint = 'Write each of `origins` under [serve] in full, as in "https://shop.example.com".'
            raise ConfigError(f'"{given}" is no origin.', hint)


def check_lists(plugin: Plugin, settings: ServeSettings) -> None:
    _check_variables(plugin, settings)
    _check_origins(plugin, settings)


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
        raise RequestError(422, problem.message.replace(" is ignored.", " is refused."), problem.hint)
    if manifest.overlay or not manifest.plugins:
        raise RequestError(422, "The manifest has no tool or server of its own.", _ENDPOINTS_ONLY)
    if manifest.plugins[0].server and _has_projects(parse(content, ".json")):
        raise RequestError(422, "An MCP config may not hold `projects`.", _ENDPOINTS_ONLY)
    for plugin in manifest.plugins:
        _check_kind(plugin, path.stem)
        check_lists(plugin, settings)
        _check_tools(plugin)
    return manifest.plugins


def _has_projects(document: Any) -> bool:
    """They could hold programs that only some working folders load."""
    keys = ((key.lower().replace("_", ""), value) for key, value in document.items())
    return any(k == "projects" or (k == "mcp" and isinstance(v, dict) and _has_projects(v)) for k, v in keys)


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
    # An OpenAPI document cannot help naming its own. Unset they give nothing, and each call checks again.
    is_implied = any(isinstance(tool.action, Operation) for tool in plugin.tools)
    named = {slot["variable"] for text in _texts(plugin) for slot in VARIABLE.finditer(text)}
    named = {name for name in named if not is_implied or name in os.environ}
    if unlisted := sorted(named - {*settings.variables}):
        hint = "The operator lists them as `variables` under [serve] in settings.toml."
        raise RequestError(422, f"These variables are not allowed: {', '.join(unlisted[:20])}.", hint)


def _texts(plugin: Plugin) -> Iterator[str]:
    """All that variables expand in."""
    if server := plugin.server:
        yield from (server.url, server.client_id, server.client_secret, *server.headers.values())
    for tool in plugin.tools:
        yield from tool.origins
        if isinstance(action := tool.action, Http):
            yield from (action.url, *action.headers.values())
        elif isinstance(action, Operation):
            yield from (action.base, *action.headers.values())
            yield from (credential.text for credentials in action.security for credential in credentials)


def _check_origins(plugin: Plugin, settings: ServeSettings) -> None:
    if settings.origins is None:
        return
    urls = {plugin.server.url} if plugin.server else set()
    headers = [*plugin.server.headers] if plugin.server else []
    for tool in plugin.tools:
        if isinstance(action := tool.action, Http | Operation):
            urls |= {action.url if isinstance(action, Http) else action.base, *tool.origins}
            headers += action.headers
    if "host" in {name.strip().lower() for name in headers}:  # behind a proxy, it chooses the site
        raise RequestError(422, "A Host header is not allowed where origins are limited.")
    allowed = set(map(origin_of, settings.origins)) - {""}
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
