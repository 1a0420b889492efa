"""OpenAPI's styles: how a list or an object is spelled in a path, a query, a header or a form."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from pegboard.core.executors.templates import as_text
from pegboard.core.operations import Slot

Write = Callable[[Any], str]
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def inline(slot: Slot, value: Any, write: Write = as_text) -> str:
    """The value in a path or a header. `write` escapes each piece."""
    if slot.style == "json":
        return write(as_json(value))
    if slot.style == "matrix":
        return "".join(f";{name}={text}" for name, text in pairs(slot, value, write))
    if slot.explode and isinstance(value, dict):
        pieces = [f"{write(key)}={write(inner)}" for key, inner in value.items() if inner is not None]
    else:
        pieces = [write(piece) for piece in _pieces(value)]
    if slot.style == "label":
        return "." + ("." if slot.explode else ",").join(pieces)
    return _delimiter(slot, write).join(pieces)


def pairs(slot: Slot, value: Any, write: Write = as_text) -> list[tuple[str, str]]:
    """The names and values in a query, a cookie or a form."""
    if slot.style == "json":
        return [(write(slot.name), write(as_json(value)))]
    if slot.style == "deepObject":
        return [(write(name), write(inner)) for name, inner in _bracketed(slot.name, value)]
    if not (pieces := _pieces(value)):
        return []
    if not slot.explode:
        return [(write(slot.name), _delimiter(slot, write).join(map(write, pieces)))]
    members = value if isinstance(value, dict) else {slot.name: value}
    return [
        (write(name), write(each))
        for name, inner in members.items()
        for each in (inner if isinstance(inner, list) else [inner])
        if each is not None
    ]


def _pieces(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [piece for member in value.items() if member[1] is not None for piece in member]
    return [each for each in (value if isinstance(value, list) else [value]) if each is not None]


def _delimiter(slot: Slot, write: Write) -> str:
    return write(_DELIMITERS[slot.style]) if slot.style in _DELIMITERS else ","


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", inner)
    elif value is not None:
        yield name, value
