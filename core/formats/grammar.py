"""Building llguidance grammars, in its dialect of Lark."""

import json
import re

from pegboard.core.formats.schema import closed
from pegboard.core.tools import Schema

_ANY = "/(?s:.*)/"
_JSON_STYLE = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


class Grammar:
    """Collects rules. Each method returns an expression to use in other rules."""

    def __init__(self, specials: dict[str, int]) -> None:
        self._specials = specials
        self._lines: list[str] = []

    def lark(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self._lines])

    def rule(self, body: str) -> str:
        return self._define("r", body)

    def text(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    def markup(self, text: str) -> str:
        """Fixed text, in which a tag is one special token if the vocabulary has it."""
        tags = sorted((tag for tag in self._specials if tag in text), key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, tags))})", text) if tags else [text]
        return " ".join(f"<[{self._specials[p]}]>" if p in tags else self.text(p) for p in parts if p)

    def json(self, schema: Schema) -> str:
        return self.rule(f"%json {json.dumps(closed(schema) | {'x-guidance': _JSON_STYLE})}")

    def prose(self, *, without: str, first: str = r"(?s:.)") -> str:
        """Text of at least one character that does not hold `without`."""
        return self._define("T", f"/{first}(?s:.*)/ & ~({_ANY} {self.text(without)} {_ANY})")

    def until(self, end: str) -> str:
        """Any text, up to and including the first `end`."""
        ending = self.markup(end)
        if ending != self.text(end):
            return self.rule(f"{self.prose(without=end.strip())}? {ending}")
        return self._define("r", f"{_ANY} {ending}", options="[lazy]")

    def _define(self, prefix: str, body: str, options: str = "") -> str:
        name = f"{prefix}{len(self._lines)}"
        self._lines.append(f"{name}{options}: {body}")
        return name
