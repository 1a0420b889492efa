"""What was sent from the prompt, kept between runs."""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct

from pegboard.core.files import append_line

VERSION = 1
MOST_ENTRIES = 500
LONGEST_ENTRY = 20_000
_READ_BYTES = 1 << 20


class _Entry(Struct):
    version: int
    text: str


class History:
    """Walking it keeps the draft that the walk began from. Instances only append, so they lose nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._walk: list[str] = []
        self._at = 0

    def add(self, text: str) -> None:
        self._walk = []
        if len(text) <= LONGEST_ENTRY:
            with contextlib.suppress(OSError):  # the chat's own store reports a full disk
                append_line(self._path, msgspec.json.encode(_Entry(VERSION, text)))

    def step(self, draft: str, direction: int) -> str | None:
        """The entry before or after the one that is shown. None at either end."""
        if not self._walk:
            self._walk = [*self._read(), draft]
            self._at = len(self._walk) - 1
        self._walk[self._at] = draft
        if not 0 <= self._at + direction < len(self._walk):
            return None
        self._at += direction
        return self._walk[self._at]

    def _read(self) -> list[str]:
        texts = []
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            file.seek(max(0, self._path.stat().st_size - _READ_BYTES))
            for line in file:
                with contextlib.suppress(msgspec.DecodeError):
                    texts.append(msgspec.json.decode(line, type=_Entry).text)
        return list(dict.fromkeys(reversed(texts)))[:MOST_ENTRIES][::-1]
