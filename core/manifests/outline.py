"""The line on which each key and item of a file stands. The parsers that read the values keep none."""

import bisect
import re
import tomllib
from collections.abc import Callable

import msgspec

Place = tuple[str | int, ...]
Lines = dict[Place, int]

_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_QUOTED = r'"""(?:[^"\\]|\\(?s:.)|"(?!""))*+"{3,5}|' + r"'''(?s:.*?)'{3,5}"
_GAP = re.compile(r"(?:[\s,:=]++|(?:#|//)[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))*+")
_KEY_PART = re.compile(rf"[ \t]*+({_QUOTED}|[\w-]++)[ \t]*+(\.?)")
_SCALAR = re.compile(rf"{_LONG_QUOTED}|{_QUOTED}|[^,\]}}\n#/]++")


def outline(text: str, suffix: str) -> Lines:
    """For a text that parses."""
    if suffix.lower() in (".yaml", ".yml"):
        return _of_yaml(text)
    if suffix.lower() == ".toml":
        return _Scanner(text, lambda key: next(iter(tomllib.loads(f"{key} = 0")))).tables()
    scanner = _Scanner(text, msgspec.json.decode)
    scanner.value(())
    return scanner.lines


class _Scanner:
    """JSON, and TOML, whose values are written much the same."""

    def __init__(self, text: str, unquote: Callable[[str], str]) -> None:
        self.lines: Lines = {}
        self._text = text
        self._unquote = unquote
        self._at = 0
        self._breaks = [found.start() for found in re.finditer("\n", text)]

    def tables(self) -> Lines:
        table: Place = ()
        last_items: dict[Place, int] = {}
        while mark := self._next():
            if mark != "[":
                self._pair(table)
                continue
            brackets = 2 if self._text.startswith("[[", self._at) else 1
            self._at += brackets
            table, keys = (), self._keys()
            for left, key in zip(range(len(keys), 0, -1), keys, strict=True):
                table = self._note((*table, key))
                if brackets == 2 and left == 1:
                    last_items[table] = last_items.get(table, -1) + 1
                if table in last_items:
                    table = self._note((*table, last_items[table]))
            self._at += brackets
        return self.lines

    def value(self, place: Place) -> None:
        opening = self._next()
        self._note(place)
        if opening not in ("[", "{"):
            self._take(_SCALAR)
            return
        self._at += 1
        count = 0
        while self._next() not in ("]", "}", ""):
            if opening == "[":
                self.value((*place, count))
            else:
                self._pair(place)
            count += 1
        self._at += 1

    def _pair(self, place: Place) -> None:
        for key in self._keys():
            place = self._note((*place, key))
        self.value(place)

    def _keys(self) -> list[str]:
        keys, dot = [], "."
        while dot:
            key, dot = self._take(_KEY_PART).groups()
            keys.append(self._unquote(key) if "\\" in key else key[1:-1] if key[0] in "\"'" else key)
        return keys

    def _note(self, place: Place) -> Place:
        self.lines.setdefault(place, bisect.bisect_left(self._breaks, self._at) + 1)
        return place

    def _next(self) -> str:
        self._take(_GAP)
        return self._text[self._at : self._at + 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (found := pattern.match(self._text, self._at)):
            raise ValueError("the text does not parse")
        self._at = found.end()
        return found


def _of_yaml(text: str) -> Lines:
    import yaml

    lines: Lines = {}

    def visit(node: yaml.Node, place: Place, start: yaml.Node) -> None:
        lines[place] = start.start_mark.line + 1
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                visit(
                    value,
                    place if key.value == "<<" else (*place, key.value),
                    start if key.value == "<<" else key,
                )
        elif isinstance(node, yaml.SequenceNode):
            for number, item in enumerate(node.value):
                visit(item, (*place, number), item)

    if root := yaml.compose(text, yaml.CSafeLoader):
        visit(root, (), root)
    return lines
