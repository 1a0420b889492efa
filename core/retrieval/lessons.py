"""What was learned from use. It is the user's data, so it lives apart from the index."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import apsw
import msgspec
from msgspec import Struct

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError, StoreError
from pegboard.core.retrieval.small_store import changed_at, opened
from pegboard.core.text import well_formed
from pegboard.core.tools import Arguments

Kind = Literal["pick", "wrong", "written"]
VERSION = 1
MAX_REQUEST = 2000
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT, tool_id TEXT NOT NULL, request TEXT NOT NULL,
    kind TEXT NOT NULL, arguments TEXT NOT NULL, UNIQUE (tool_id, request)
);
PRAGMA user_version = {VERSION};
"""


class Lesson(Struct, frozen=True):
    id: int
    tool_id: str
    request: str
    kind: Kind  # the user picked the tool, or marked it wrong, or the model wrote the request
    arguments: Arguments | None = None


class Lessons:
    def __init__(self, config: Config) -> None:
        self.path = config.folders.data / "lessons.sqlite"
        self._writes = 0

    def stamp(self) -> tuple[int, int]:
        """Changes when the lessons do, in this process or another."""
        return self._writes, changed_at(self.path)

    def add(self, tool_id: str, request: str, kind: Kind, arguments: Arguments | None = None) -> Lesson:
        """Replaces an earlier lesson on the same tool and request, so that a user can change their mind."""
        request = well_formed(request).strip()[:MAX_REQUEST]
        if not request:
            raise PegboardError("There is no request to learn from.", "Ask for something first.")
        with self._open() as db:
            row = (tool_id, request, kind, msgspec.json.encode(arguments).decode())
            db.execute("INSERT OR REPLACE INTO lessons VALUES (NULL, ?, ?, ?, ?)", row)
            self._writes += 1
            return Lesson(db.last_insert_rowid(), tool_id, request, kind, arguments)

    def all(self) -> list[Lesson]:
        """Oldest first."""
        if not self.path.exists():
            return []
        with self._open() as db:
            rows = db.execute("SELECT id, tool_id, request, kind, arguments FROM lessons ORDER BY id")
            return [
                Lesson(id, tool, ask, kind, msgspec.json.decode(given)) for id, tool, ask, kind, given in rows
            ]

    def delete(self, id: int) -> bool:
        """Whether there was such a lesson."""
        with self._open() as db:
            db.execute("DELETE FROM lessons WHERE CAST(id AS TEXT) = ?", (str(id),))
            self._writes += 1
            return db.changes() > 0

    @contextmanager
    def _open(self) -> Iterator[apsw.Connection]:
        with opened(self.path, "Move it away to start learning afresh.") as db:
            version = db.pragma("user_version")
            if version > VERSION:
                raise StoreError(f"{self.path} is from a newer version of Pegboard.", "Upgrade Pegboard.")
            if version == 0:
                db.execute(_SCHEMA)
            db.pragma("secure_delete", True)
            yield db
