"""Chats in SQLite. A message is committed as it is added, so a crash loses none."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import apsw
import msgspec
from msgspec import Struct

from pegboard.core.errors import StoreError
from pegboard.core.files import DISK_HINT
from pegboard.core.messages import Message, Reply, Result, User

# Step N takes a store from version N to N + 1. Released steps never change.
MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS chats (
        id TEXT PRIMARY KEY, started REAL NOT NULL, updated REAL NOT NULL, context BLOB, ledger BLOB
    );
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        written REAL NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS messages_by_chat ON messages (chat);
    CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(text, tokenize='porter unicode61');
    CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON messages
    BEGIN DELETE FROM passages WHERE rowid = old.id; END;
    """,
)
_message: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class Context(Struct, frozen=True):
    """What the model held after the message `last`: the chat, less what was cut or moved out."""

    last: int
    messages: list[Message]


class Passage(Struct, frozen=True):
    """A piece of a message, found by its words."""

    message_id: int
    written: float
    role: str
    text: str


class ChatStore:
    def __init__(self, path: Path | None) -> None:
        """With no path, chats last as long as the process."""
        self.path = path
        with self._mapped_errors():
            if path and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)
            self._db = apsw.Connection(str(path or ":memory:"))
            self._db.set_busy_timeout(5000)
            version = self._db.pragma("user_version")
            if version > len(MIGRATIONS):
                raise StoreError(f"{path} is from a newer version of Pegboard.", "Upgrade Pegboard.")
            self._db.pragma("journal_mode", "wal")
            self._db.pragma("synchronous", "normal")
            self._db.pragma("foreign_keys", True)
            for number, step in enumerate(MIGRATIONS[version:], version + 1):
                with self._writing():
                    self._db.execute(f"{step} PRAGMA user_version = {number};")

    def close(self) -> None:
        self._db.close()

    @staticmethod
    def new_id() -> str:
        return uuid.uuid4().hex[:12]

    def latest(self) -> str | None:
        with self._mapped_errors():
            found: str | None = self._db.execute("SELECT chat FROM messages ORDER BY id DESC LIMIT 1").get
            return found

    def messages(self, chat: str) -> dict[int, Message]:
        with self._mapped_errors():
            rows = self._db.execute("SELECT id, body FROM messages WHERE chat = ? ORDER BY id", (chat,))
            return {number: _message.decode(body) for number, body in rows}

    def add(self, chat: str, message: Message) -> int:
        now = time.time()
        with self._writing():
            self._db.execute(
                "INSERT INTO chats (id, started, updated) VALUES (?1, ?2, ?2) "
                "ON CONFLICT DO UPDATE SET updated = ?2",
                (chat, now),
            )
            body = msgspec.json.encode(message).decode()
            self._db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", (chat, now, body))
            number = self._db.last_insert_rowid()
            self._db.execute("INSERT INTO passages (rowid, text) VALUES (?, ?)", (number, text_of(message)))
        return number

    def remove(self, message_ids: Sequence[int]) -> None:
        with self._writing():
            self._db.executemany("DELETE FROM messages WHERE id = ?", [(number,) for number in message_ids])

    def context(self, chat: str) -> tuple[Context | None, bytes | None]:
        """The saved context and its ledger of tokens."""
        with self._mapped_errors():
            row = self._db.execute("SELECT context, ledger FROM chats WHERE id = ?", (chat,)).fetchone()
            return (msgspec.json.decode(row[0], type=Context), row[1]) if row and row[0] else (None, None)

    def save_context(self, chat: str, context: Context, ledger: bytes) -> None:
        with self._writing():
            values = (msgspec.json.encode(context), ledger, chat)
            self._db.execute("UPDATE chats SET context = ?, ledger = ? WHERE id = ?", values)

    def search(
        self, words: Sequence[str], chat: str, *, before: int, others: bool, limit: int
    ) -> list[Passage]:
        """Among this chat's messages before the given one and, with `others`, all other chats."""
        if not words:
            return []
        match = " OR ".join('"{}"'.format(word.replace('"', '""')) for word in words)
        with self._mapped_errors():
            rows = self._db.execute(
                "SELECT id, written, body ->> 'role', snippet(passages, 0, '', '', '…', 60) "
                "FROM passages JOIN messages ON id = passages.rowid "
                "WHERE passages MATCH ? AND iif(chat = ?, id < ?, ?) ORDER BY rank LIMIT ?",
                (match, chat, before, others, limit),
            )
            return [Passage(*row) for row in rows]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._mapped_errors():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    @contextmanager
    def _mapped_errors(self) -> Iterator[None]:
        try:
            yield
        except (apsw.CorruptError, apsw.NotADBError, msgspec.DecodeError) as error:
            raise StoreError(f"{self.path} is damaged.", "Move it away, and a new one is started.") from error
        except (OSError, apsw.Error) as error:
            raise StoreError(f"Could not use {self.path}: {error}.", DISK_HINT) from error


def text_of(message: Message) -> str:
    match message:
        case User():
            return f"{message.text}\n{message.attachment}".strip()
        case Reply():
            return message.text
        case Result():
            return message.summary or message.content
    return ""
