"""The same grammars in llama.cpp's own GBNF, for a server that was built without llguidance.

It admits more: a string's pattern and format, and a number's bounds, are left to validation.
"""

import functools
from collections.abc import Iterable

from pegboard.core.formats.definitions import dumps
from pegboard.core.formats.grammar import Grammar
from pegboard.core.tools import Schema

_MOST_COUNTED = 200  # llama.cpp refuses a grammar whose repetitions expand to very many rules
_SPACE = r"[ \t\r\n]"
_JSON = r"""
char ::= [^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-cA-Ce-fE-F] [0-9a-fA-F]{3})
string ::= "\"" char* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,18})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object
"""


class Gbnf(Grammar):
    """It matches the text of a token, so a tag may be one token or several."""

    def __init__(self) -> None:
        super().__init__({})
        self._without = functools.cache(self._automaton)

    def source(self, start: str) -> str:
        return "\n".join([f"root ::= {start}", *self._lines]) + _JSON

    def text(self, text: str) -> str:
        return f'"{"".join(map(_escaped, text))}"'

    def json(self, schema: Schema) -> str:
        if "enum" in schema:
            return self.one_of(map(dumps, schema["enum"]))
        if "anyOf" in schema:
            return self.rule(" | ".join(map(self.json, schema["anyOf"])))
        if "properties" in schema:
            return self._object(schema)
        if "items" in schema:
            item, most = self.json(schema["items"]), schema.get("maxItems")
            if most == 0:
                return '"[]"'
            items = f'({item} (", " {item}){_counted(schema.get("minItems", 0) - 1, most and most - 1)})'
            return self.rule(f'"[" {items}{"" if schema.get("minItems") else "?"} "]"')
        if schema.get("type") == "string":
            return self.rule(
                rf'"\"" char{_counted(schema.get("minLength", 0), schema.get("maxLength"))} "\""'
            )
        return str(schema.get("type", "value"))

    def prose(self, *, without: str) -> str:
        return self.rule(f"{_SPACE}{{0,4}} {self._without(without, ending=False, untagged=True)}")

    def lead_in(self, opening: str) -> str:
        return self.rule(f"{_SPACE}{{0,4}} {self._without(opening, ending=True, untagged=True)}")

    def one_of(self, texts: Iterable[str]) -> str:
        return self.rule(" | ".join(map(self.text, texts)))

    def string(self, schema: Schema, *, without: str) -> str:
        return self._without(without, ending=False)

    def until(self, end: str, terminal: str | None = None) -> str:
        return self.rule(f"{terminal} {self.text(end)}") if terminal else self._without(end, ending=True)

    def _object(self, schema: Schema) -> str:
        first = later = '"}"'  # the properties from here on: with no comma before, and with one
        for key, inner in reversed(schema["properties"].items()):
            rest = f"{self.text(dumps(key) + ': ')} {self.json(inner)} {later}"
            optional = key not in schema.get("required", ())
            first = self.rule(rest + f" | {first}" * optional)
            later = self.rule(f'", " {rest}' + f" | {later}" * optional)
        return self.rule(f'"{{" {first}')

    def _automaton(self, tag: str, *, ending: bool, untagged: bool = False) -> str:
        """Text that stops at its first `tag` or, without `ending`, holds none.

        GBNF has no negation, so there is a rule for each count of the tag's characters just matched.
        An `untagged` text starts with neither a space nor any other tag.
        """
        name, letters = f"t{len(self._lines)}", dict.fromkeys(tag)
        others = "".join(map(_escaped, letters))

        def step(matched: int, letter: str) -> list[str]:
            seen = tag[:matched] + letter
            count = max(n for n in range(len(seen) + 1) if seen.endswith(tag[:n]))
            if count < len(tag):
                return [f"{self.text(letter)} {name}-{count}"]
            return [self.text(letter)] if ending else []

        for matched in range(len(tag)):
            options = [f"[^{others}] {name}-0", *(o for each in letters for o in step(matched, each))]
            self._lines.append(f"{name}-{matched} ::= ({' | '.join(options)}){'' if ending else '?'}")
        if not untagged:
            return f"{name}-0"
        starts = [o for each in letters if each not in "< \n" for o in step(0, each)]
        return self.rule(" | ".join([rf"[^{others}< \t\r\n] {name}-0", *starts, *[self.text(tag)] * ending]))

    def _define(self, prefix: str, body: str, options: str = "") -> str:
        name = f"r{len(self._lines)}"
        self._lines.append(f"{name} ::= {body}")
        return name


def _escaped(letter: str) -> str:
    is_plain = letter.isalnum() or letter in " _:,.(){}=<>/"
    return letter if is_plain else f"\\U{ord(letter):08x}"


def _counted(least: float, most: float | None) -> str:
    return f"{{{int(min(max(least, 0), _MOST_COUNTED))},{'' if most is None else int(most)}}}"
