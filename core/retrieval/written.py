"""The examples that a model wrote unasked, cached by the content of their tools."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw
import msgspec
from msgspec.structs import replace

from pegboard.core.config import Config
from pegboard.core.errors import StoreError
from pegboard.core.retrieval.documents import digest
from pegboard.core.retrieval.lessons import Lesson
from pegboard.core.retrieval.small_store import DamagedStoreError, changed_at, opened
from pegboard.core.text import well_formed
from pegboard.core.tools import Tool

FILE = "written-examples-v1.sqlite"
IDS_FROM = 1_000_000  # so that they can be listed and deleted among the lessons
# An empty request says that the tool has had its turn, so that what was dropped is not written again.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS written (
    id INTEGER PRIMARY KEY AUTOINCREMENT, tool_id TEXT NOT NULL, digest BLOB NOT NULL, request TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_tool ON written (tool_id);
"""


class WrittenExamples:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, config: Config) -> "WrittenExamples":
        return cls(config.folders.cache / FILE)

    def stamp(self) -> int:
        """Changes when the examples do, in this process or another."""
        return changed_at(self.path)

    def by_id(self, tools: Collection[Tool]) -> dict[str, list[str]]:
        """Of those tools that have had their turn, as they are now."""
        found: dict[str, list[str]] = defaultdict(list)
        if self.path.exists():
            bare = {well_formed(tool.id): tool for tool in tools if not (tool.examples or tool.model_written)}
            select = "SELECT * FROM written WHERE tool_id IN (SELECT value FROM json_each(?)) ORDER BY id"
            with suppress(StoreError), self._open() as db:
                for _, id, content, request in db.execute(select, (msgspec.json.encode([*bare]).decode(),)):
                    if content == digest(bare[id]):
                        found[bare[id].id] += filter(None, [request])
        return found

    def attached(self, tools: Collection[Tool]) -> list[Tool]:
        written = self.by_id(tools)
        return [
            replace(tool, model_written=tuple(asks)) if (asks := written.get(tool.id)) else tool
            for tool in tools
        ]

    def keep(self, tool: Tool, requests: Sequence[str]) -> None:
        """Unless another process was first: the two share an index, so they must agree."""
        key = well_formed(tool.id), digest(tool)
        with self._open() as db, db:
            db.execute("DELETE FROM written WHERE tool_id = ? AND digest != ?", key)
            if not db.execute("SELECT 1 FROM written WHERE tool_id = ?", key[:1]).fetchall():
                rows = [(*key, well_formed(request)) for request in requests or [""]]
                db.executemany("INSERT INTO written VALUES (NULL, ?, ?, ?)", rows)

    def all(self) -> list[Lesson]:
        if self.path.exists():
            with suppress(StoreError), self._open() as db:
                rows = db.execute("SELECT id, tool_id, request FROM written WHERE request != '' ORDER BY id")
                return [Lesson(IDS_FROM + id, tool, request, "written") for id, tool, request in rows]
        return []

    def delete(self, ids: Collection[int]) -> None:
        with self._open() as db, db:
            db.executemany("UPDATE written SET request = '' WHERE id = ?", [(id - IDS_FROM,) for id in ids])

    @contextmanager
    def _open(self) -> Iterator[apsw.Connection]:
        try:
            with opened(self.path, "The examples will be written again.") as db:
                db.execute(_SCHEMA)
                yield db
        except DamagedStoreError:
            with suppress(OSError):
                self.path.unlink()
            raise
