"""The words that an operation is found by, besides those that its document has for it."""

import re
import tomllib
from pathlib import Path

from pegboard.core.manifests.openapi.prose import plain
from pegboard.core.manifests.openapi.references import References
from pegboard.core.schemas.loose import Table, table, text

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_FILLER_STEP = re.compile(r"(?i)|api|rest|v?[\d.]+|.*\{.*")
_FILLER_TITLE = re.compile(r"(?i)apis?|rest(ful)?|https?|web|openapi|swagger|the|v?[\d.]+|\W+|\(.*")
_ENVELOPE = frozenset(("ok", "id", "data", "result", "results", "success", "error", "meta", "links"))
_MOST_RETURNED = 8

_MOST_TERMS = 12
_SUMMARY_WORDS = 8
_EVERYDAY = tomllib.loads(Path(__file__).with_name("everyday.toml").read_text(encoding="utf-8"))
_TERMS = {word: said.split(", ") for words, said in _EVERYDAY.items() for word in words.split()}


def nouns(path: str) -> list[str]:
    return [step for step in path.partition("?")[0].split("/") if not _FILLER_STEP.fullmatch(step)]


class Wording:
    def __init__(self, references: References) -> None:
        self._references = references
        title = plain(text(table(references.document.get("info")).get("title")), 100).rstrip(".").split()
        self._service = " ".join([word for word in title if not _FILLER_TITLE.fullmatch(word)][:3])

    def of(self, name: str, method: str, path: str, prose: str, source: Table) -> tuple[str, list[str]]:
        """A description that names the service and what comes back, and further tags."""
        own = _words(name)
        fields = self._reply(source) if method == "GET" else []
        summary = [word.removesuffix("s") for word in _words(prose.partition(". ")[0])[:_SUMMARY_WORDS]]
        steps = [word for word in _words(" ".join(nouns(path)))[:20] if not {word, word[:-1]} & {*own}]
        sentences = [
            f"{self._service}:" if self._service else "",
            prose or f"{' '.join(own).capitalize() or name}.",
            f"Gives {', '.join(fields)}." if fields else "",
            "Deprecated." if source.get("deprecated") is True else "",
        ]
        return " ".join(filter(None, sentences)), steps + _other_words(own + steps + summary)

    def _reply(self, source: Table) -> list[str]:
        """The first fields of what comes back."""
        reply = self._references.optional(table(source.get("responses")).get("200"))
        content = self._references.optional(next(iter(table(reply.get("content")).values()), reply))
        schema = self._references.merged(content.get("schema"))
        record = self._references.merged(schema.get("items")) or schema
        names = (name for name in table(record.get("properties")) if name not in _ENVELOPE)
        fields = [" ".join(_words(name[:40])) for name, _ in zip(names, range(_MOST_RETURNED), strict=False)]
        return [field for field in fields if field]


def _other_words(words: list[str]) -> list[str]:
    said = (each for word in words for each in _TERMS.get(word) or _TERMS.get(word.removesuffix("s"), ()))
    return list(dict.fromkeys(said))[:_MOST_TERMS]


def _words(identifier: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(identifier)]
