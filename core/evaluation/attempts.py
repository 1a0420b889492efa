"""Finished cases on disk, so that an interrupted run goes on where it stopped."""

import functools
import hashlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec import Struct

from pegboard.core.config import PACKAGE
from pegboard.core.errors import StoreError
from pegboard.core.evaluation.suite import Case
from pegboard.core.files import DISK_HINT
from pegboard.core.tools import Arguments

_LIBRARIES = ("llama-cpp-python", "llguidance", "onnxruntime")


class Attempt(Struct, frozen=True, kw_only=True):
    """What came of one case, up to its first call."""

    tool: str | None
    arguments: Arguments | None
    asked: bool  # it chose the tool, and asked for a value instead of calling
    text: str
    offered: list[str]
    searches: list[str]
    tokens_read: int
    tokens_written: int
    seconds: float
    estimated: bool = False  # the server did not give the counts of tokens
    called: list[str] = []  # every tool that ran before the turn ended or was stopped
    named: list[str] = []  # the offer's second tier


class SavedAttempts:
    """One file for each `setup`: all that a result depends on, but the code and the case."""

    def __init__(self, folder: Path, setup: object) -> None:
        self._path = folder / f"{digest((_code_digest(), setup))}.jsonl"
        self._attempts: dict[str, Attempt] = {}
        with suppress(OSError):
            for line in self._path.read_bytes().split(b"\n"):
                with suppress(ValueError, msgspec.DecodeError):  # an interruption can tear a line
                    key, attempt = msgspec.json.decode(line, type=tuple[str, Attempt])
                    self._attempts[key] = attempt

    def get(self, case: Case) -> Attempt | None:
        return self._attempts.get(digest(case))

    def add(self, case: Case, attempt: Attempt) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode((digest(case), attempt)))
        except OSError as error:
            raise StoreError(f"Could not write {self._path}: {error.strerror}.", DISK_HINT) from error


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


@functools.cache
def _code_digest() -> str:
    sources = [path.read_bytes() for path in sorted((PACKAGE / "core").rglob("*.py"))]
    return digest((sources, [version(name) for name in _LIBRARIES]))
