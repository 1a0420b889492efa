"""A manifest as its author wrote it, read again to say where its problems are."""

import contextlib
import functools
import re
from pathlib import Path
from typing import Any

from pegboard.core.manifests import documents
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.outline import Lines, Place, outline
from pegboard.core.tools import Problem

_LEAD = re.compile(r'(?:Tool|Server) (?:".*?"|\d+): ')
SCHEMA_KEYS = ("parameters", "inputschema")


class Written:
    """A file that cannot be read has no entries and no lines."""

    def __init__(self, path: Path) -> None:
        self._suffix = path.suffix
        self._text = ""
        self._document: Any = None
        with contextlib.suppress(ManifestError, OSError):
            if path.suffix.lower() in documents.PARSERS and path.is_file():
                content = documents.read_bytes(path)
                self._document = documents.parse(content, path.suffix)
                self._text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))

    def schema_of(self, tool: str) -> tuple[str, Any]:
        """The key under which a tool's entry has its schema, and that schema."""
        number = self._numbers.get(tool)
        entry = {} if number is None else self._entries[number]
        return next(((key, entry[key]) for key in SCHEMA_KEYS if entry.get(key)), ("parameters", None))

    def line_of(self, problem: Problem) -> int | None:
        if problem.line or not self._lines:
            return problem.line
        if not problem.place and (lead := re.match(r'(Operation|Path) "(.*?)": ', problem.message)):
            return self._lines[self._nearest(("paths" if lead[1] == "Path" else "tools", lead[2]))]
        place = self._nearest(problem.place)
        if not problem.place or (len(problem.place) <= 2 and _LEAD.match(problem.message)):
            # The message of a whole entry names the key at fault, or a file.
            words = re.findall(r"\w+(?:\.\w+)*", _LEAD.sub("", problem.message, 1).rpartition(" - at ")[2])
            place = self._named(place, words)
            if not place and (at := max((self._text.find(w) for w in words if "." in w), default=-1)) >= 0:
                return self._text.count("\n", 0, at) + 1
        return self._lines[place]

    def _nearest(self, wanted: Place) -> Place:
        """The first key may be at any depth, and a tool may be given by its name."""
        if wanted[:1] == ("tools",) and len(wanted) > 1 and isinstance(wanted[1], str):
            if wanted[1] not in self._numbers:  # an operation or a server's tool
                named = re.search(rf"""operationId["']?\s*:\s*["']?{re.escape(wanted[1])}\b""", self._text)
                line = named and self._text.count("\n", 0, named.start()) + 1
                return next((place for place, each in self._lines.items() if each == line), ())
            wanted = ("tools", self._numbers[wanted[1]], *wanted[2:])
        folded = _folded(wanted)
        starts = (place for place in self._lines if folded and place[-1:] == folded[:1])
        place = min(starts, key=len, default=())
        for step in folded[1:] if place else ():
            if (*place, step) not in self._lines:
                break
            place = (*place, step)
        return place

    def _named(self, place: Place, words: list[str]) -> Place:
        for word in words:
            for inner in ((*place, *_folded(tuple(word.split(".")))), (*place, "http", word)):
                if inner in self._lines:
                    return inner
        return place

    @functools.cached_property
    def _lines(self) -> Lines:
        try:
            lines = outline(self._text, self._suffix) if self._text else {}
        except ValueError:
            return {}
        return {(): 1} | {_folded(place): line for place, line in lines.items()} if lines else {}

    @functools.cached_property
    def _entries(self) -> list[dict[str, Any]]:
        tools = _lowered(self._document).get("tools")
        return [_lowered(entry) for entry in tools] if isinstance(tools, list) else []

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        names = [str(entry.get("name")).strip() for entry in self._entries]
        return {name: number for number, name in reversed(list(enumerate(names)))}


def _folded(place: Place) -> Place:
    """Keys are forgiven their letter case."""
    return tuple([step.strip().lower() if isinstance(step, str) else step for step in place])


def _lowered(table: Any) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in table.items()} if isinstance(table, dict) else {}
