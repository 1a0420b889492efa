"""What each edit replaced, kept so that it can be undone."""

import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from pegboard.core import kit

VERSION = 1
KEPT = 50


class Entry(Struct, frozen=True):
    version: int
    path: str
    before: bytes
    after: str  # the digest of what was written


def record(path: Path, before: bytes, after: str) -> Path:
    file = kit.data_folder("documents") / f"{time.time_ns():020}.json"
    kit.write_atomically(file, msgspec.json.encode(Entry(VERSION, str(path), before, after)))
    for old in _files()[KEPT:]:
        old.unlink(missing_ok=True)
    return file


def entries() -> Iterator[tuple[Path, Entry]]:
    """Newest first."""
    for file in _files():
        try:
            entry = msgspec.json.decode(file.read_bytes(), type=Entry)
        except (OSError, msgspec.DecodeError):
            entry = None
        if not entry or entry.version != VERSION:
            raise ValueError(
                f"{file} is damaged, or from another version of Pegboard. Move it away to go on."
            )
        yield file, entry


def _files() -> list[Path]:
    return sorted(kit.data_folder("documents").glob("*.json"), reverse=True)
