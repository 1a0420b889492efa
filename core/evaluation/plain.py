"""The retrieval to beat: the cosine between a request and each tool's name and description."""

import asyncio
import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from pegboard.core.config import Config
from pegboard.core.events import Emit, Progress
from pegboard.core.files import write_atomically
from pegboard.core.retrieval.embedder import Embedder, Floats
from pegboard.core.retrieval.words import spell_out
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.text import well_formed
from pegboard.core.tools import Tool

_TEXTS_AT_ONCE = 50


class Plain:
    def __init__(self, tools: Sequence[Tool], vectors: Floats, embedder: Embedder) -> None:
        self._tools = tools
        self._vectors = vectors
        self._embedder = embedder

    @classmethod
    async def of(
        cls, toolbox: Toolbox, config: Config, emit: Emit, originals: dict[str, str] | None = None
    ) -> "Plain":
        """`originals` are descriptions to use in place of those that an importer rewrote."""
        embedder, tools = toolbox.embedder, list(toolbox.tools.values())
        assert embedder
        described = {tool.id: tool.description for tool in tools} | (originals or {})
        texts = [well_formed(f"{spell_out(tool.name)}: {described[tool.id]}") for tool in tools]
        key = hashlib.sha256(msgspec.json.encode((embedder.model.key, texts))).hexdigest()[:24]
        path = config.folders.cache / "eval" / f"plain-{key}.npy"
        with suppress(OSError, ValueError, EOFError):
            return cls(tools, np.load(path), embedder)
        vectors: list[Floats] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            emit(Progress("index", "for plain retrieval", start, len(texts)))
            await asyncio.to_thread(
                vectors.extend, map(embedder.document, texts[start : start + _TEXTS_AT_ONCE])
            )
        emit(Progress("index", "for plain retrieval", len(texts), len(texts), finished=True))
        np.save(saved := io.BytesIO(), matrix := np.array(vectors))
        write_atomically(path, saved.getvalue())
        return cls(tools, matrix, embedder)

    def nearest(self, request: str, count: int) -> list[Tool]:
        if not self._tools:
            return []
        scores = self._vectors @ self._embedder.query(request)
        return [self._tools[row] for row in np.argsort(-scores, kind="stable")[:count]]
