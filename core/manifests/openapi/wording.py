"""The words that an operation is found by, besides those that its document has for it."""

import re

from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.openapi.prose import plain
from pegboard.core.manifests.openapi.references import References, Table, table, text

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_FILLER_STEP = re.compile(r"(?i)|api|rest|v?[\d.]+|.*\{.*")
_FILLER_TITLE = re.compile(r"(?i)apis?|rest(ful)?|https?|web|openapi|swagger|the|v?[\d.]+|\W+|\(.*")
_ENVELOPE = frozenset(("ok", "id", "data", "result", "results", "success", "error", "meta", "links"))
_MOST_RETURNED = 8

# What APIs call an action, and what people call it.
_SYNONYMS = {
    "list": "show all, see, which, browse",
    "get info retrieve fetch describe read show view": "show, look up, check, details",
    "search find query lookup": "find, search, look for",
    "create new insert": "make, new, add, start, set up",
    "add": "add, put, give",
    "post send": "send, write, tell",
    "update edit patch modify set change": "change, edit, fix",
    "delete remove destroy revoke": "remove, delete, get rid of, cancel",
}
_EVERYDAY = {verb: words.split(", ") for verbs, words in _SYNONYMS.items() for verb in verbs.split()}
_METHOD_VERBS = {"GET": "get", "PUT": "update", "PATCH": "update", "DELETE": "delete"}


def nouns(path: str) -> list[str]:
    return [step for step in path.partition("?")[0].split("/") if not _FILLER_STEP.fullmatch(step)]


class Wording:
    def __init__(self, references: References) -> None:
        self._references = references
        title = plain(text(table(references.document.get("info")).get("title")), 100).split()
        self._service = " ".join([word for word in title if not _FILLER_TITLE.fullmatch(word)][:3])

    def of(self, name: str, method: str, path: str, prose: str, source: Table) -> tuple[str, list[str]]:
        """A description that names the service and what comes back, and further tags."""
        own = _words(name)
        is_list, fields = self._reply(source) if method == "GET" else (False, [])
        verb = next((word for word in own if word in _EVERYDAY), _METHOD_VERBS.get(method, ""))
        everyday = _EVERYDAY.get("list" if verb == "get" and is_list else verb, [])
        steps = [word for word in _words(" ".join(nouns(path)))[:20] if not {word, word[:-1]} & {*own}]
        sentences = [
            f"{self._service}:" if self._service else "",
            prose or f"{' '.join(own).capitalize() or name}.",
            f"Gives {', '.join(fields)}." if fields else "",
            "Deprecated." if source.get("deprecated") is True else "",
        ]
        return " ".join(filter(None, sentences)), everyday + steps

    def _reply(self, source: Table) -> tuple[bool, list[str]]:
        """Whether a list comes back, and the first fields of what does."""
        try:
            reply = self._references.follow(table(source.get("responses")).get("200"))
        except ManifestError:  # a call does not depend on it
            return False, []
        content = table(next(iter(table(reply.get("content")).values()), reply))
        schema = self._references.merged(content.get("schema"))
        record = self._references.merged(schema.get("items")) or schema
        names = (name for name in table(record.get("properties")) if name not in _ENVELOPE)
        fields = [" ".join(_words(name[:40])) for name, _ in zip(names, range(_MOST_RETURNED), strict=False)]
        return "items" in schema, [field for field in fields if field]


def _words(identifier: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(identifier)]
