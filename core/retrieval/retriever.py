"""Finds the few tools that a request needs."""

import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import apsw
import numpy as np

from pegboard.core.config import Config
from pegboard.core.retrieval import documents
from pegboard.core.retrieval.embedder import Embedder, Floats, unit
from pegboard.core.retrieval.lessons import Lessons
from pegboard.core.retrieval.ranking import Hit, Ranking, Said, Verdict
from pegboard.core.retrieval.words import keywords
from pegboard.core.tools import Tool


class Retriever:
    def __init__(self, config: Config, folders: Sequence[Path]) -> None:
        self.lessons = Lessons(config)
        self._max_tools = config.settings.max_tools
        self._vectors: dict[str, Floats] = {}
        self._state: tuple[list[Tool], apsw.Connection, Embedder | None, Floats] | None = None
        self._lock = threading.Lock()

    def sync(
        self,
        tools: Collection[Tool],
        embedder: Embedder | None,
        progress: Callable[[int, int], None],
        stop: threading.Event,
    ) -> None:
        shown = [tool for tool in tools if not tool.hidden]
        db = apsw.Connection(":memory:")
        db.execute("CREATE VIRTUAL TABLE words USING fts5(a, b, c, d, tokenize='porter unicode61')")
        rows = [(row, *documents.keyword_columns(tool)) for row, tool in enumerate(shown)]
        db.executemany("INSERT INTO words (rowid, a, b, c, d) VALUES (?, ?, ?, ?, ?)", rows)
        self._state = (shown, db, None, np.zeros(0, np.float32))
        if embedder is None:
            return
        pooled = []
        for done, tool in enumerate(shown, 1):
            if stop.is_set():
                return
            texts = documents.views(tool) + documents.examples(tool)
            self._vectors |= {text: embedder.document(text) for text in texts if text not in self._vectors}
            pooled.append(unit(np.mean([self._vectors[text] for text in texts], axis=0)))
            progress(done, len(shown))
        self._state = (shown, db, embedder, np.array(pooled))

    def rank(self, query: str, history: Sequence[Said] = (), *, limit: int = 20) -> Ranking:
        if self._state is None or not self._state[0] or not query.strip():
            return Ranking([], [], "none", False)
        tools, db, embedder, pooled = self._state
        words = keywords(query[:2000])
        vague = len(words) < 2 and "it" in query.lower().replace("?", " ").split()
        if vague:
            query = " ".join([*(said.text for said in history[-2:]), query])
        scores = pooled @ embedder.query(query) if embedder else np.zeros(len(tools), np.float32)
        if words:
            match = " OR ".join(f'"{word}"' for word in words)
            with self._lock:
                for row, bm25 in db.execute("SELECT rowid, -rank FROM words(?)", (match,)):
                    scores[row] += 0.3 * bm25 / (bm25 + 10)
        order = np.argsort(-scores)[:limit]
        priors = 15 * scores[order] - np.logaddexp.reduce(15 * scores[order])
        hits = [
            Hit(tools[row], float(np.clip(scores[row], 0, 1)), "meaning", float(prior))
            for row, prior in zip(order, priors, strict=True)
        ]
        best = hits[0].score
        verdict: Verdict = "sure" if best > 0.4 else "doubtful" if best > 0.3 or vague else "none"
        return Ranking(hits, hits[: self._max_tools], verdict, vague)

    def close(self) -> None:
        self._state = None
