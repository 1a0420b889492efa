"""An embedder's vectors, cached, and on a scale that is the same for every embedder."""

import functools
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pegboard.core.retrieval import documents
from pegboard.core.retrieval.embedder import Embedder, Floats, unit
from pegboard.core.retrieval.index import Index
from pegboard.core.tools import Tool

LANDMARKS = tomllib.loads(Path(__file__).with_name("landmarks.toml").read_text(encoding="utf-8"))


def dots(rows: Floats, vector: Floats) -> Floats:
    """Not `@`: BLAS would leave threads spinning on the cores that the chat model needs."""
    return np.asarray(np.einsum("ij,j->i", rows, vector), np.float32)


def _common_part(vectors: Floats) -> Floats:
    """The mean of unit vectors, less the share of it that is there only because they are few."""
    mean, count = vectors.mean(axis=0), len(vectors)
    square = float(mean @ mean)
    return np.asarray(mean * max(count * square - 1, 0) / ((count - 1) * square), np.float32)


class Space:
    """Embedders differ widely in the cosines that they give, so each is measured on the landmarks."""

    def __init__(self, embedder: Embedder, index: Index) -> None:
        self._embedder = embedder
        self._index = index
        self.query = functools.lru_cache(512)(embedder.query)
        self.knows = functools.lru_cache(4096)(embedder.knows)
        self.examples = functools.lru_cache(256)(self.documents)
        asks, tools = zip(*LANDMARKS["pairs"], strict=True)
        asked, self.tools = self.requests(asks), self.documents(tools)
        self.query_centre, self.centre = _common_part(asked), _common_part(self.tools)
        self._chat = unit(self.requests(LANDMARKS["chat"]) - self.query_centre)
        asked, served = asked - self.query_centre, self.tools - self.centre
        self._match = float((asked * unit(served)).sum(axis=1).mean())
        self._close = float((unit(asked) * unit(served)).sum(axis=1).mean())

    def documents(self, texts: Sequence[str]) -> Floats:
        return self._kept(texts, "d", self._embedder.document)

    def requests(self, texts: Sequence[str]) -> Floats:
        """For requests that come again. What is typed goes through `query`, and never reaches the disk."""
        return self._kept(texts, "q", self._embedder.query)

    def embed(self, tool: Tool, examples: Sequence[str]) -> tuple[list[str], Floats]:
        """The keys of a tool's texts, and its vector."""
        texts, weights = zip(*documents.weighted_texts(tool, examples), strict=True)
        vector = unit(dots(self.documents(texts).T, np.array(weights, np.float32)))
        return [f"d{text}" for text in texts], vector

    def probe(self, text: str) -> Floats:
        """Its product with a centred tool is about 0 where they are unrelated, and 1 for a typical match."""
        return (self.query(text) - self.query_centre) / self._match

    def closeness(self, text: str, vectors: Floats) -> Floats:
        """On the same scale as a probe's products, but the same in every catalogue."""
        return dots(unit(vectors - self.centre), unit(self.probe(text))) / self._close

    def likeness(self, text: str, requests: Floats) -> Floats:
        """From about 0 for unrelated requests to 1 for the same."""
        return dots(unit(requests - self.query_centre), unit(self.probe(text)))

    def chattiness(self, text: str) -> float:
        """How like small talk a text is."""
        return float(dots(self._chat, unit(self.probe(text))).max())

    def _kept(self, texts: Sequence[str], mode: str, embed: Callable[[str], Floats]) -> Floats:
        keys = [mode + text for text in texts]
        known = self._index.stored(keys)
        if missing := [key for key in dict.fromkeys(keys) if key not in known]:
            # Rounded as they are stored, so that a first run ranks exactly as later ones do.
            new = {key: embed(key[1:]).astype(np.float16).astype(np.float32) for key in missing}
            self._index.store(new)
            known |= new
        return np.array([known[key] for key in keys], np.float32)
