"""Bringing back what left the context: by itself when a request is about it, or through `recall`."""

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date

import numpy as np
from msgspec import Struct

from pegboard.core.agent.chat import Chat
from pegboard.core.chats.store import Passage, text_of
from pegboard.core.messages import Reply, User
from pegboard.core.retrieval.embedder import Embedder, Floats
from pegboard.core.retrieval.words import keywords
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.text import one_line

RELEVANT = 0.42  # of the way from an unrelated sentence to the request itself
KEYWORD_CANDIDATES = 8
EMBEDDED_MESSAGES = 1000
PASSAGE_CHARS = 320
_UNRELATED = ("The ferry leaves from the north quay.", "Basalt cools into columns.", "She tuned the cello.")
_SPEAKERS = {"user": "the user said", "assistant": "you said", "tool": "a tool gave"}


class Recollection(Struct, frozen=True):
    passage: Passage
    relevance: float

    @property
    def note(self) -> str:
        when = f"On {date.fromtimestamp(self.passage.written)}" if self.passage.written else "Earlier"
        return f"{when} {_SPEAKERS[self.passage.role]}: {one_line(self.passage.text, PASSAGE_CHARS)}"


class Recall:
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        self._chat = chat
        self._toolbox = toolbox
        self._vectors: dict[str, Floats] = {}

    async def prepare(self) -> None:
        """Embed what has moved, so that it is found by meaning as well as by its words."""
        if embedder := self._toolbox.embedder:
            for passage in reversed(self._moved()):
                if passage.text not in self._vectors:
                    await asyncio.to_thread(self._vector, embedder, passage.text)

    async def notes_for(self, request: str, *, statements_only: bool) -> list[str]:
        """What to remind the model of. Beside a new call, old results would only mislead it."""
        if not self._chat.moved:
            return []
        found = [
            each
            for each in await self._search(request, other_chats=False)
            if each.relevance >= RELEVANT
            and each.passage.text != request
            and (not statements_only or self._is_statement(each.passage))
        ]
        return [each.note for each in found[:2]]

    async def look_up(self, query: str, *, other_chats: bool) -> str:
        found = await self._search(query, other_chats=other_chats)
        return "\n".join(each.note for each in found[:4]) or "Nothing about that was found."

    def _is_statement(self, passage: Passage) -> bool:
        after = bisect_right(self._chat.recorder.numbers, passage.message_id)
        following = next(iter(self._chat.recorder.messages[after : after + 1]), None)
        return passage.role == "user" and not (isinstance(following, Reply) and following.calls)

    def _moved(self) -> list[Passage]:
        moved = list(self._chat.stored.items())[: self._chat.moved][-EMBEDDED_MESSAGES:]
        return [
            Passage(number, 0, "user" if isinstance(message, User) else "assistant", text[:PASSAGE_CHARS])
            for number, message in moved
            if isinstance(message, User | Reply) and (text := text_of(message))
        ]

    async def _search(self, query: str, *, other_chats: bool) -> list[Recollection]:
        chat, words = self._chat, keywords(query[:2000])
        if not words:
            return []
        stored = chat.stored
        first_held = next(iter(list(stored)[chat.moved :]), max(stored, default=0) + 1)
        by_word = chat.store.search(
            words, chat.id, before=first_held, others=other_chats, limit=KEYWORD_CANDIDATES
        )
        embedded = [passage for passage in self._moved() if passage.text in self._vectors]
        undated = [
            Passage(each.message_id, 0, each.role, each.text) if each.message_id in stored else each
            for each in by_word
        ]
        candidates = list({passage.text: passage for passage in (*embedded, *undated)}.values())
        scores = await asyncio.to_thread(self._relevance, query, [passage.text for passage in candidates])
        found = [Recollection(passage, score) for passage, score in zip(candidates, scores, strict=True)]
        return sorted(found, key=lambda each: -each.relevance)

    def _relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        embedder = self._toolbox.embedder
        if embedder is None or not texts:
            words = set(keywords(query))
            return [len(words & set(keywords(text))) / len(words) for text in texts]
        cosines = np.array([self._vector(embedder, text) for text in (*_UNRELATED, *texts)]) @ embedder.query(
            query
        )
        floor = cosines[: len(_UNRELATED)].mean()  # embedders differ widely in this
        return [float(score) for score in (cosines[len(_UNRELATED) :] - floor) / (1 - floor)]

    def _vector(self, embedder: Embedder, text: str) -> Floats:
        if text not in self._vectors:
            self._vectors[text] = embedder.document(text)
        return self._vectors[text]
