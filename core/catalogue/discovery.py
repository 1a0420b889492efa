"""Finding the manifests in a plugins folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pegboard.core.manifests.documents import PARSERS
from pegboard.core.manifests.scripts import list_names
from pegboard.core.tools import Problem

_SUFFIXES = tuple(PARSERS)
_LEFT_BY_EDITORS = (".", "#", "~")
_MAIN_NAMES = ("plugin", "mcp", "openapi", "swagger")
_HIDDEN_CONFIGS = (".mcp.json", ".claude.json")


class Found(NamedTuple):
    path: str  # a Path for each of a thousand files would double the cost of an idle scan
    default_name: str
    neighbours: frozenset[str]


def discover(folder: Path) -> Iterator[Found | Problem]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except FileNotFoundError:
        return
    except OSError as error:
        yield Problem(str(folder), f"The folder cannot be read: {error.strerror}.")
        return
    names = frozenset(entry.name for entry in entries)
    for entry in entries:
        if _is_manifest(entry.name):
            yield Found(entry.path, entry.name.rpartition(".")[0].lstrip("."), names)
        elif not entry.name.startswith(_LEFT_BY_EDITORS) and os.path.isdir(entry):  # noqa: PTH112
            yield from in_own_folder(Path(entry))


def in_own_folder(folder: Path) -> Iterator[Found | Problem]:
    names = list_names(folder)
    manifests = sorted(filter(_is_manifest, names))
    main = [name for name in manifests if name.lower().rpartition(".")[0].lstrip(".") in _MAIN_NAMES]
    main = [name for name in main if name.lower().startswith("plugin.")] or main  # the rest may be its data
    yield from (Found(str(folder / name), folder.name, names) for name in main)
    if manifests and not main:
        yield Problem(str(folder), "The folder has no plugin.toml.", "Rename its manifest to plugin.*.")


def _is_manifest(name: str) -> bool:
    is_hidden = name.startswith(_LEFT_BY_EDITORS) and name not in _HIDDEN_CONFIGS
    return name.lower().endswith(_SUFFIXES) and not is_hidden
