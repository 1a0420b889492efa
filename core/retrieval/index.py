"""The SQLite file behind retrieval, one for each embedder.

Vectors are keyed by their text, and shared. Each set of folders has its own entries, keyword tables and
nearest-neighbour table.
"""

import hashlib
import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw
import numpy as np
import sqlite_vec
from filelock import FileLock

from pegboard.core.retrieval import documents
from pegboard.core.retrieval.embedder import Floats
from pegboard.core.tools import Tool

VERSION = 1  # of the tables, and of what documents.py puts in them
SPARE_VECTORS = 20_000  # that no tool uses, kept in case it comes back
MAX_SETS = 40
UNUSED_SECONDS = 60 * 86_400
EXAMPLE_SLOTS = 64  # an example's row is its tool's row times this, plus its number
_BUSY_SECONDS = 20
_SCHEMA = f"""
CREATE TABLE vectors (id INTEGER PRIMARY KEY, text INTEGER NOT NULL UNIQUE, vector BLOB NOT NULL);
CREATE TABLE sets (name TEXT PRIMARY KEY, used REAL NOT NULL, removals INTEGER NOT NULL);
CREATE TABLE entries (
    row INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, digest BLOB NOT NULL, texts TEXT, vector BLOB,
    UNIQUE (owner, digest)
);
PRAGMA user_version = {VERSION};
"""
_SET_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words_{0}
    USING fts5(names, about, parameters, tokenize='porter unicode61');
CREATE VIRTUAL TABLE IF NOT EXISTS asks_{0} USING fts5(example, tokenize='porter unicode61');
CREATE VIRTUAL TABLE IF NOT EXISTS near_{0} USING vec0(signs bit[{1}]);
"""
Pooled = tuple[list[str], Floats]  # the keys of a tool's texts, and its vector
Postings = list[tuple[int, float]]  # a row, and its BM25 for one word


class StaleIndexError(Exception):
    """The file is of another version, or no longer holds what this process put there."""


class OutdatedError(StaleIndexError):
    """Another process has changed the tools. The file is sound, and its vectors are worth keeping."""


def _key(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8], signed=True)


def _packed(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def _signs(vector: Floats) -> bytes:
    return np.packbits(vector > 0).tobytes()


def discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class Index:
    """Safe for several threads and processes. With no path it lives in memory."""

    def __init__(self, path: Path | None, folders: Sequence[Path], width: int) -> None:
        self.path = path
        self._set = hashlib.sha256(ascii(sorted(map(str, folders))).encode()).hexdigest()[:16]
        self._width = width
        self._lock = threading.RLock()
        self._own_removals = 0
        if path is None:
            self._connect(":memory:")
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        # Switching a new file to WAL does not wait for other processes by itself.
        with FileLock(path.with_name("opening.lock"), timeout=_BUSY_SECONDS):
            self._connect(str(path))

    def _connect(self, name: str) -> None:
        self._db = db = apsw.Connection(name)
        try:
            db.set_busy_timeout(1000 * _BUSY_SECONDS)
            db.enable_load_extension(True)
            db.load_extension(sqlite_vec.loadable_path())
            db.enable_load_extension(False)
            db.pragma("journal_mode", "wal")
            db.pragma("synchronous", "normal")
            with self._writing():
                if (version := db.pragma("user_version")) == 0:
                    db.execute(_SCHEMA)
                elif version != VERSION:
                    raise StaleIndexError
        except BaseException:
            db.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def keep_only(self, digests: Iterable[bytes]) -> set[bytes]:
        """Remove this set's other tools, and return those of `digests` that it has."""
        wanted = set(digests)
        with self._writing() as db:
            db.execute(_SET_SCHEMA.format(self._set, -(-self._width // 8) * 8))
            db.execute(
                "INSERT INTO sets VALUES (?, ?, 0) ON CONFLICT DO UPDATE SET used = excluded.used",
                (self._set, time.time()),
            )
            held = self._rows("SELECT row, digest FROM entries WHERE owner = ?", self._set)
            if gone := [row for row, digest in held if digest not in wanted]:
                self._delete(gone)
        return wanted & {digest for _, digest in held}

    def remove(self, rows: Sequence[int]) -> None:
        """Take out tools that the caller's snapshot no longer has, which leaves that snapshot valid."""
        with self._lock:
            with self._writing():
                self._delete(rows)
            self._own_removals += 1

    def removals(self) -> list[int]:
        """Changes when any process takes tools out of this set, unless it is this one with `remove`."""
        with self._lock:
            found = self._rows("SELECT removals FROM sets WHERE name = ?", self._set)
            return [count - self._own_removals for (count,) in found]

    def add(
        self, tools: Sequence[tuple[bytes, Tool]], pooled: Sequence[Pooled], centre: Floats | None
    ) -> tuple[list[int], Floats]:
        """A few tools with their vectors, if they have any. Returns what `entries` would."""
        with self._lock:  # taken once, since every turn at it waits for a search
            self.add_words(tools)
            rows = [self._row_of(digest) for digest, _ in tools]
            if centre is None:
                return rows, np.zeros((len(rows), self._width), np.float32)
            for row, (texts, vector) in zip(rows, pooled, strict=True):
                self.add_vector(row, texts, vector, centre)
        return rows, self._unpacked([_packed(vector) for _, vector in pooled])

    def add_words(self, tools: Sequence[tuple[bytes, Tool]]) -> None:
        texts = [
            (documents.keyword_columns(tool), [documents.searchable(ask) for ask in documents.examples(tool)])
            for _, tool in tools
        ]
        words = f"INSERT INTO words_{self._set} (rowid, names, about, parameters) VALUES (?, ?, ?, ?)"
        examples = f"INSERT INTO asks_{self._set} (rowid, example) VALUES (?, ?)"
        with self._writing() as db:
            for (digest, _), (columns, asks) in zip(tools, texts, strict=True):
                db.execute("INSERT OR IGNORE INTO entries (owner, digest) VALUES (?, ?)", (self._set, digest))
                if db.changes():
                    row = db.last_insert_rowid()
                    db.execute(words, (row, *columns))
                    db.executemany(examples, enumerate(asks, row * EXAMPLE_SLOTS))

    def add_vector(self, row: int, texts: Sequence[str], vector: Floats, centre: Floats) -> None:
        """Give a tool its vector, pooled from `texts`."""
        with self._writing() as db:
            db.execute(
                "UPDATE entries SET texts = ?, vector = ? WHERE row = ? AND vector IS NULL",
                (json.dumps([_key(text) for text in texts]), _packed(vector), row),
            )
            if db.changes():
                insert = f"INSERT INTO near_{self._set} (rowid, signs) VALUES (?, vec_bit(?))"
                db.execute(insert, (row, _signs(vector - centre)))

    def _row_of(self, digest: bytes) -> int:
        if not (
            found := self._rows("SELECT row FROM entries WHERE owner = ? AND digest = ?", self._set, digest)
        ):
            raise OutdatedError
        return int(found[0][0])

    def entries(self, digests: Sequence[bytes]) -> tuple[list[int], Floats]:
        """Each tool's row, and its vector or zeros."""
        found = self._rows("SELECT digest, row, vector FROM entries WHERE +owner = ?", self._set)
        held = {digest: (row, vector) for digest, row, vector in found}
        if not held.keys() >= set(digests):
            raise OutdatedError
        zeros = bytes(2 * self._width)
        vectors = self._unpacked([held[digest][1] or zeros for digest in digests])
        return [held[digest][0] for digest in digests], vectors

    def stored(self, texts: Iterable[str]) -> dict[str, Floats]:
        select = "SELECT vector FROM vectors WHERE text = ?"
        return {
            text: self._unpacked(found[0])[0] for text in texts if (found := self._rows(select, _key(text)))
        }

    def store(self, vectors: dict[str, Floats]) -> None:
        rows = [(_key(text), _packed(vector)) for text, vector in vectors.items()]
        with self._writing() as db:
            db.executemany("INSERT OR IGNORE INTO vectors (text, vector) VALUES (?, ?)", rows)

    def nearest(self, vector: Floats, count: int) -> list[int]:
        """By the signs of the vectors alone: quick and rough, so the caller asks for many and scores them."""
        select = f"SELECT rowid FROM near_{self._set} WHERE signs MATCH vec_bit(?) AND k = ?"
        return [row for (row,) in self._rows(select, _signs(vector), count)]

    def frequency(self, word: str) -> int:
        return int(self._rows(f"SELECT count(*) FROM words_{self._set}(?)", f'"{word}"')[0][0])

    def postings(self, word: str) -> tuple[Postings, Postings]:
        """The tools, and the examples, that hold a word of letters and digits."""
        words, asks = f"words_{self._set}", f"asks_{self._set}"
        return (
            self._rows(f"SELECT rowid, -bm25({words}, 2, 1, 1) FROM {words}(?)", f'"{word}"'),
            self._rows(f"SELECT rowid, -bm25({asks}) FROM {asks}(?) LIMIT 2000", f'"{word}"'),
        )

    def prune(self) -> None:
        """Forget the sets, vectors and other embedders' files that have gone unused."""
        long_ago = time.time() - UNUSED_SECONDS
        with self._writing() as db:
            for place, (name, used) in enumerate(
                self._rows("SELECT name, used FROM sets ORDER BY used DESC")
            ):
                if name != self._set and (place >= MAX_SETS or used < long_ago):
                    db.execute(f"DROP TABLE words_{name}; DROP TABLE asks_{name}; DROP TABLE near_{name}")
                    db.execute("DELETE FROM entries WHERE owner = ?", (name,))
                    db.execute("DELETE FROM sets WHERE name = ?", (name,))
            if self._rows("SELECT count(*) FROM vectors")[0][0] > SPARE_VECTORS:
                db.execute(
                    """DELETE FROM vectors WHERE id IN (
                        SELECT id FROM vectors WHERE text NOT IN (SELECT value FROM entries, json_each(texts))
                        ORDER BY +id DESC LIMIT -1 OFFSET ?)""",
                    (SPARE_VECTORS,),
                )
        for other in self.path.parent.glob("*.sqlite") if self.path else ():
            with suppress(OSError):
                if other != self.path and other.stat().st_mtime < long_ago:
                    discard(other)

    def _delete(self, rows: Sequence[int]) -> None:
        for table in ("entries", f"words_{self._set}", f"near_{self._set}"):
            self._db.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(row,) for row in rows])
        spans = [(row * EXAMPLE_SLOTS, (row + 1) * EXAMPLE_SLOTS) for row in rows]
        self._db.executemany(f"DELETE FROM asks_{self._set} WHERE rowid >= ? AND rowid < ?", spans)
        self._db.execute("UPDATE sets SET removals = removals + 1 WHERE name = ?", (self._set,))

    @contextmanager
    def _writing(self) -> Iterator[apsw.Connection]:
        with self._lock:
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield self._db
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def _rows(self, sql: str, *values: str | int | bytes) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    def _unpacked(self, blobs: Sequence[bytes]) -> Floats:
        if any(not isinstance(blob, bytes) or len(blob) != 2 * self._width for blob in blobs):
            raise StaleIndexError
        vectors = np.frombuffer(b"".join(blobs), "<f2").astype(np.float32).reshape(len(blobs), self._width)
        if not (np.abs(vectors) <= 1).all():
            raise StaleIndexError
        return vectors
