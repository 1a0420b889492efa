"""How close a request is to each of a few tools. Unlike the index, it knows the hidden ones."""

import functools
from collections.abc import Sequence

from pegboard.core.retrieval.embedder import Embedder
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.tools import Tool

_EXAMPLES = 12
_KEPT_VECTORS = 4000


class Likeness:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embed = None
        if embedder:
            kept = functools.lru_cache(_KEPT_VECTORS)
            self._embed = kept(embedder.query), kept(embedder.document)

    def of(self, request: str, tools: Sequence[Tool]) -> list[float]:
        """Comparable only with each other."""
        return [max(self._between(request, text) for text in _texts(tool)) for tool in tools]

    def _between(self, request: str, text: str) -> float:
        if self._embed:
            query, document = self._embed
            return float(query(request) @ document(text))
        words = set(keywords(request[:2000]))
        return len(words & set(keywords(text))) / (len(words) + 1)


def _texts(tool: Tool) -> list[str]:
    return [f"{spell_out(tool.name)}: {tool.description}", *(each.ask for each in tool.examples[:_EXAMPLES])]
