"""Building llguidance grammars, in its dialect of Lark."""

import json
import re
from collections.abc import Iterable

from pegboard.core.schemas.subset import closed, compiles
from pegboard.core.tools import Schema

_ANY = "/(?s:.*)/"
_ATOM = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|.", re.DOTALL)  # of a pattern: an escape, a class, a character
_ESCAPES = {"/": r"\/", "\n": r"\n"}
_JSON_STYLE = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


class Grammar:
    """Collects rules. Each method returns an expression to use in other rules."""

    def __init__(self, specials: dict[str, int]) -> None:
        self._specials = specials
        self._lines: list[str] = []

    def source(self, start: str) -> str:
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

    def prose(self, *, without: str) -> str:
        """A small model that starts with a tag would write a broken call, or make up a result."""
        return self._text_without(without, first=r"\s{0,4}[^<\s]")

    def lead_in(self, opening: str) -> str:
        """Any `prose`, then `opening`."""
        return self.until(opening, rf"({self.prose(without=opening)} | /\s{{1,4}}/)?")

    def one_of(self, texts: Iterable[str]) -> str:
        """As one terminal: a rule with thousands of alternatives overflows the parser."""
        return self._define("T", " | ".join(map(self.text, texts)))

    def string(self, schema: Schema, *, without: str) -> str:
        """Unquoted text that keeps to a string's bounds and does not hold `without`."""
        parts = [f"/(?s:.{{{int(schema.get('minLength', 0))},{schema.get('maxLength', '')}}})/"]
        if "pattern" in schema and compiles(f"start: {(pattern := _searching(schema['pattern']))}"):
            parts.append(pattern)
        return self._define("T", " & ".join([*parts, f"~({_ANY} {self.text(without)} {_ANY})"]))

    def until(self, end: str, terminal: str | None = None) -> str:
        """Any text, or `terminal`, up to and including the first `end`."""
        ending = self.markup(end)
        if ending != self.text(end):
            return self.rule(f"{terminal or self._text_without(end.strip()) + '?'} {ending}")
        return self._define("r", f"{terminal or _ANY} {ending}", options="[lazy]")

    def _text_without(self, tag: str, first: str = r"(?s:.)") -> str:
        """At least one character."""
        return self._define("T", f"/{first}(?s:.*)/ & ~({_ANY} {self.text(tag)} {_ANY})")

    def _define(self, prefix: str, body: str, options: str = "") -> str:
        name = f"{prefix}{len(self._lines)}"
        self._lines.append(f"{name}{options}: {body}")
        return name


def _searching(pattern: str) -> str:
    """A terminal matches the whole text, where each alternative of a schema's pattern may match any part."""
    alternatives: list[list[str]] = [[]]
    depth = 0
    for atom in _ATOM.findall(pattern):
        depth += (atom == "(") - (atom == ")")
        if atom == "|" and not depth:
            alternatives.append([])
        else:
            alternatives[-1].append(atom)
    whole = "|".join(map(_unanchored, alternatives))
    return "/" + re.sub(r"(?s)\\.|[/\n]", lambda found: _ESCAPES.get(found[0], found[0]), whole) + "/"


def _unanchored(atoms: list[str]) -> str:
    starts, ends = atoms[:1] == ["^"], atoms[-1:] == ["$"]
    inner = "".join(atoms[starts : len(atoms) - ends])
    return f"{'' if starts else '(?s:.*)'}(?:{inner}){'' if ends else '(?s:.*)'}"
