"""One manifest file over time: read again when it changes, and serving its last good version."""

import contextlib
import gc
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pegboard.core.catalogue.discovery import Found
from pegboard.core.manifests.documents import read_bytes
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.manifest import LAST_GOOD, read_manifest
from pegboard.core.manifests.scripts import digest_of, find_scripts
from pegboard.core.text import well_formed
from pegboard.core.tools import Plugin, Problem, Python

_CLOCK_TICK_NS = 2_000_000_000  # of the coarsest file systems


def _stamp(path: str | Path) -> object:
    """A value that differs whenever the file may have changed."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if abs(time.time_ns() - status.st_mtime_ns) < _CLOCK_TICK_NS:
        return object()  # a second write within the tick would leave the same times
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A large manifest makes so many objects that looking for cycles would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Source:
    def __init__(self, found: Found, bundled: bool) -> None:
        self.path = Path(found.path)
        self.plugin: Plugin | None = None
        self.problems: tuple[Problem, ...] = ()
        self._bundled = bundled
        self._content_hash = b""
        self._read_problems: tuple[Problem, ...] = ()
        self._scripts: tuple[Path, ...] = ()
        self._stamps: list[object] = [object()]

    def refresh(self, found: Found) -> bool:
        """Catch up with the disk, and say whether anything changed."""
        stamps = [_stamp(found.path), hash(found.neighbours), *map(_stamp, self._scripts)]
        if stamps == self._stamps:
            return False
        before = self.plugin, self.problems
        if stamps[0] != self._stamps[0]:
            self._read(found.default_name)
        self._stamps = stamps
        self.problems = self._read_problems
        if self.plugin:
            self._take_in_scripts(self.plugin, found.neighbours)
        return before != (self.plugin, self.problems)

    def _read(self, default_name: str) -> None:
        known, self._content_hash = self._content_hash, b""
        try:
            if not _is_file(self.path):  # reading a pipe would never end
                raise ManifestError("This is not a file, or is a link to nothing.")
            content = read_bytes(self.path)
            self._content_hash = hashlib.sha256(content).digest()
            if self._content_hash != known:
                with _collector_paused():
                    manifest = read_manifest(self.path, content, well_formed(default_name), self.plugin)
                self.plugin, self._read_problems = manifest.plugin, manifest.problems
        except ManifestError as error:
            if self.plugin:
                error.message += LAST_GOOD
            self._read_problems = (error.at(self.path),)

    def _take_in_scripts(self, plugin: Plugin, neighbours: frozenset[str]) -> None:
        self._scripts = find_scripts(plugin, neighbours)
        self.plugin = replace(plugin, digest=digest_of(plugin, self._scripts), bundled=self._bundled)
        needed = {tool.action.script for tool in plugin.tools if isinstance(tool.action, Python)}
        self.problems += tuple(
            Problem(str(self.path), f"The script {script.name} is missing.", f"Put it at {script}.")
            for script in sorted(needed)
            if not _is_file(script)
        )


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113
