"""The live tools: every manifest in the plugins folders, kept up to date."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from msgspec.structs import replace

from pegboard.core.catalogue.discovery import Found, discover
from pegboard.core.catalogue.source import Source
from pegboard.core.catalogue.tree import branches
from pegboard.core.config import PACKAGE, Config
from pegboard.core.events import CatalogueChanged
from pegboard.core.text import well_formed
from pegboard.core.tools import Plugin, Problem, Tool

BUNDLED = (PACKAGE / "plugins").resolve()
_POLL_SECONDS = 1.0
_RENAME_SECONDS = 0.1  # how long an editor may take between moving a file away and writing it anew


class _Snapshot(NamedTuple):
    tools: Mapping[str, Tool]
    plugins: Mapping[str, Plugin]
    problems: tuple[Problem, ...]


class Catalogue:
    """Empty until the first `scan`. Readers always see one whole snapshot."""

    def __init__(self, config: Config) -> None:
        self.folders: tuple[Path, ...] = tuple(dict.fromkeys(config.plugins))
        if not self.folders:
            self.folders = (BUNDLED, config.folders.plugins)
            _create_with_sample(config.folders.plugins)
        self._enabled = {name.strip().lower() for name in config.settings.enable}
        self._snapshot = _Snapshot(MappingProxyType({}), MappingProxyType({}), ())
        self._sources: dict[str, Source] = {}
        self._folder_problems: list[Problem] = []
        self._scanning = threading.Lock()

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._snapshot.tools

    @property
    def plugins(self) -> Mapping[str, Plugin]:
        return self._snapshot.plugins

    @property
    def problems(self) -> list[Problem]:
        return list(self._snapshot.problems)

    def summary(self) -> CatalogueChanged:
        tools, plugins, problems = self._snapshot
        folders = [well_formed(str(folder)) for folder in self.folders if folder != BUNDLED]
        return CatalogueChanged(len(tools), len(plugins), list(problems), folders, branches(tools.values()))

    def scan(self) -> bool:
        """Read what changed on disk, and say whether anything did. Blocks."""
        with self._scanning:
            found, problems = self._discover()
            if self._sources.keys() - found.keys():
                time.sleep(_RENAME_SECONDS)
                found, problems = self._discover()
            changed = self._sources.keys() != found.keys() or problems != self._folder_problems
            sources = {}
            for path, (file, bundled) in found.items():
                sources[path] = self._sources.get(path) or Source(file, bundled)
                changed |= sources[path].refresh(file)
            self._sources, self._folder_problems = sources, problems
            if changed:
                self._snapshot = self._merge()
            return changed

    async def watch(self, on_change: Callable[[], Awaitable[None]]) -> None:
        """Call `on_change` after each change, until cancelled.

        This polls, because file events miss links' targets, recreated folders and network drives.
        """
        reported = self._snapshot
        while True:
            await asyncio.to_thread(self.scan)
            if self._snapshot is not reported:  # whoever made the scan that found it
                reported = self._snapshot
                await on_change()
            await asyncio.sleep(_POLL_SECONDS)

    def _discover(self) -> tuple[dict[str, tuple[Found, bool]], list[Problem]]:
        found, problems = {}, []
        for folder in self.folders:
            for item in discover(folder):
                if isinstance(item, Problem):
                    problems.append(item)
                else:
                    found[item.path] = item, folder is BUNDLED
        return found, problems

    def _merge(self) -> _Snapshot:
        problems = list(self._folder_problems)
        plugins: dict[str, Plugin] = {}
        for source in self._sources.values():
            problems += source.problems
            if (plugin := source.plugin) and (plugin.enabled or plugin.name.lower() in self._enabled):
                rival = plugins.get(plugin.name)
                if rival and (plugin.bundled or not rival.bundled):
                    problems.append(_clash(f'plugin name "{plugin.name}"', plugin, rival))
                else:
                    plugins[plugin.name] = plugin
        tools: dict[str, Tool] = {}
        for plugin in plugins.values():
            for tool in plugin.tools:
                first = tools.setdefault(tool.id, tool)
                if first is not tool:  # names may hold dots
                    problems.append(_clash(f'tool id "{tool.id}"', plugin, plugins[first.plugin]))
        encodable = (replace(p, path=well_formed(p.path), message=well_formed(p.message)) for p in problems)
        return _Snapshot(MappingProxyType(tools), MappingProxyType(plugins), tuple(encodable))


def _clash(what: str, loser: Plugin, winner: Plugin) -> Problem:
    message = f"The {what} is in both {winner.path} and {loser.path}; the first is used."
    return Problem(str(loser.path), message, "Rename one.")


def _create_with_sample(folder: Path) -> None:
    with contextlib.suppress(OSError):  # it exists, or cannot: the bundled plugins work either way
        folder.mkdir(parents=True)
        (folder / "sample.toml").write_bytes(Path(__file__).with_name("sample.toml").read_bytes())
