"""An SQLite file that several processes share, and that each opens only for a moment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from pegboard.core.errors import StoreError
from pegboard.core.files import DISK_HINT


class DamagedStoreError(StoreError):
    pass


def changed_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


@contextmanager
def opened(path: Path, hint_if_damaged: str) -> Iterator[apsw.Connection]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(apsw.Connection(str(path))) as db:
            db.set_busy_timeout(5000)
            yield db
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise DamagedStoreError(f"{path} is damaged.", hint_if_damaged) from error
    except (OSError, apsw.Error) as error:
        raise StoreError(f"Could not use {path}: {error}", DISK_HINT) from error
