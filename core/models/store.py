"""The models folder: one folder a model, complete once it holds a receipt."""

import hashlib
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from pegboard.core.errors import ModelError
from pegboard.core.files import write_atomically
from pegboard.core.models.registry import Entry

VERSION = 1
State = Literal["ready", "missing", "partial", "damaged"]


class Record(Struct, frozen=True):
    version: int


class Fingerprint(Struct, frozen=True):
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Fingerprint":
        with path.open("rb") as file:
            return cls(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


class Receipt(Record, frozen=True):
    repository: str
    files: dict[str, Fingerprint]


R = TypeVar("R", bound=Record)


def read_record(path: Path, kind: type[R]) -> R | None:
    """None where the record is absent or garbled: it can be made again."""
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=Record).version > VERSION:
            raise ModelError(f"{path} is from a newer Pegboard.", "Upgrade Pegboard.")
        return msgspec.json.decode(content, type=kind)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return None
    except OSError as error:
        raise ModelError(f"Could not read {path}: {error.strerror}.", "Check its permissions.") from error


def write_record(path: Path, record: Record) -> None:
    write_atomically(path, msgspec.json.encode(record))


def starts_as_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


class Slot:
    """One model's place in the models folder."""

    def __init__(self, models: Path, entry: Entry) -> None:
        self.entry = entry
        self.folder = models.absolute() / entry.name
        self.work = self.folder / "unfinished"
        self.lock = self.folder.parent / f".{entry.name}.lock"
        self._receipt = self.folder / "receipt.json"

    def receipt(self) -> Receipt | None:
        return read_record(self._receipt, Receipt)

    def state(self, *, thorough: bool = False) -> State:
        """Check sizes and the GGUF magic or, if `thorough`, every byte."""
        receipt = self.receipt()
        if receipt is None or not all((self.folder / name).is_file() for name in self.entry.files):
            return "partial" if any(self.work.glob("*/*")) else "missing"
        intact = all(
            _matches(self.folder / name, receipt.files.get(name), thorough) for name in self.entry.files
        )
        return "ready" if intact else "damaged"

    def install(self, origin: Path, repository: str) -> None:
        """Move the finished files in. The receipt comes last, so a kill leaves no half model in use."""
        files = {name: Fingerprint.of(origin / name) for name in self.entry.files}
        self._receipt.unlink(missing_ok=True)
        for name in files:
            (origin / name).replace(self.folder / name)
        write_record(self._receipt, Receipt(VERSION, repository, files))


def _matches(path: Path, expected: Fingerprint | None, thorough: bool) -> bool:
    try:
        if expected is None or path.stat().st_size != expected.size:
            return False
        return (
            Fingerprint.of(path) == expected if thorough else path.suffix != ".gguf" or starts_as_gguf(path)
        )
    except OSError as error:
        raise ModelError(f"Could not read {path}: {error.strerror}.", "Check its permissions.") from error
