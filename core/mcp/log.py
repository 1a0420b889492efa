"""What a server wrote besides its replies, and what became of it."""

import contextlib
import re
import time
from collections.abc import Callable
from pathlib import Path

from pegboard.core.errors import StoreError
from pegboard.core.files import write_atomically
from pegboard.core.text import one_line, well_formed

KEPT_BYTES = 64 << 10


def log_path(folder: Path, plugin: str) -> Path:
    return folder / f"server-{re.sub(r'[^A-Za-z0-9_-]+', '_', plugin)[:80]}.log"


class ServerLog:
    """Keeps only the end, so that a flood costs nothing."""

    def __init__(self, path: Path, hide: Callable[[str], str]) -> None:
        self._path = path
        self._hide = hide
        self._tail = bytearray()
        self._is_cut = False

    def write(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > KEPT_BYTES:
            del self._tail[:-KEPT_BYTES]
            self._is_cut = True

    def note(self, text: str) -> None:
        opening = "\n" if self._tail and not self._tail.endswith(b"\n") else ""
        self.write(well_formed(f"{opening}[{time.strftime('%H:%M:%S')}] {text}\n").encode())

    def text(self) -> str:
        text = self._tail.decode(errors="replace")
        return self._hide(text.partition("\n")[2] if self._is_cut else text)  # half a secret would show

    def last_words(self) -> str:
        """The server's own last lines, which often say why it failed."""
        since_start = re.split(r"(?m)^\[[\d:]{8}\] Starting\.$", self.text())[-1]
        lines = [line for line in since_start.splitlines() if not re.match(r"\[[\d:]{8}\] |\s*$", line)]
        return one_line(" ".join(lines[-3:])[-300:], 300)

    def save(self) -> None:
        with contextlib.suppress(StoreError):
            write_atomically(self._path, well_formed(self.text()).encode())
