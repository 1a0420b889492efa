"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pegboard.core.errors import StoreError

DISK_HINT = "Check that the disk has free space and that the folder is writable."


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600 if private else 0o666)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise StoreError(f"Could not write {path}: {error.strerror}.", DISK_HINT) from error


def append_line(path: Path, line: bytes) -> int:
    """To a file that only the user can read. Returns its new size, or raises `OSError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line + b"\n")
        return file.tell()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other instances from changing `path` between a read and a write."""
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=10):
            yield
    except OSError as error:
        raise StoreError(f"Could not write {path}: {error}.", DISK_HINT) from error
