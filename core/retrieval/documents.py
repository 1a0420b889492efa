"""The texts that stand for a tool in the index."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.text import well_formed
from pegboard.core.tools import Schema, Tool

MAX_TEXT = 4000
MAX_EXAMPLES = 40
EXAMPLE_WEIGHT = 1.3  # a view weighs 1
ALL_EXAMPLES_WEIGHT = 13
WRITTEN_WEIGHT = 0.4
ABOUT_WEIGHT = 0.7
MAX_ABOUT = 300


def digest(tool: Tool) -> bytes:
    """Changes whenever one of the tool's texts does."""
    indexed = (tool.id, tool.description, tool.parameters, tool.tags, tool.examples, tool.group, *about(tool))
    indexed += (tool.model_written,) * bool(tool.model_written)
    try:
        encoded = msgspec.msgpack.encode(indexed)
    except (UnicodeError, OverflowError):  # a lone surrogate, or a bound beyond 64 bits
        encoded = ascii(indexed).encode()
    return hashlib.sha256(encoded).digest()[:16]


def examples(tool: Tool) -> list[str]:
    return [example.ask for example in tool.examples[-MAX_EXAMPLES:]]


def about(tool: Tool) -> list[str]:
    """What its server or API says of itself, if anything."""
    return [tool.about[:MAX_ABOUT]] if tool.about else []


def views(tool: Tool) -> list[str]:
    """The texts to embed, examples aside: the name, the description, and the whole."""
    name = spell_out(tool.name) or tool.name
    summary = f"{name}: {tool.description} {' '.join(tool.tags)}".strip()
    parameters = "; ".join(_parameter_lines(tool.parameters))
    return [name, tool.description or name, f"{summary[:400]} {parameters}" if parameters else summary]


def weighted_texts(tool: Tool, asks: Sequence[str]) -> list[tuple[str, float]]:
    """Their vectors add up to the one that a tool is ranked by."""
    weight = min(EXAMPLE_WEIGHT, ALL_EXAMPLES_WEIGHT / max(len(asks), 1))
    parts = (
        (views(tool), 1),
        (about(tool), ABOUT_WEIGHT),
        (asks, weight),
        (tool.model_written, WRITTEN_WEIGHT),
    )
    return [(text, weight) for texts, weight in parts for text in texts]


def searchable(text: str) -> str:
    return " ".join(keywords(well_formed(text[:MAX_TEXT])))


def keyword_columns(tool: Tool) -> list[str]:
    names = " ".join((tool.name, tool.plugin, *tool.tags, tool.group))
    details = " ".join((*about(tool), *_schema_texts(tool.parameters)))
    return [searchable(text) for text in (names, tool.description, details)]


def _parameter_lines(schema: Schema) -> Iterator[str]:
    properties = schema.get("properties")
    for name, inner in properties.items() if isinstance(properties, dict) else ():
        details = inner if isinstance(inner, dict) else {}
        choices = details["enum"][:12] if isinstance(details.get("enum"), list) else []
        about = str(details.get("description", ""))[:200]
        yield f"{spell_out(str(name))}: {about} {', '.join(map(str, choices))}".strip(": ")


def _schema_texts(schema: Any, depth: int = 4) -> Iterator[str]:
    if not isinstance(schema, dict) or depth == 0:
        return
    if isinstance(properties := schema.get("properties"), dict):
        for name, inner in properties.items():
            yield spell_out(str(name))
            yield from _schema_texts(inner, depth - 1)
    if isinstance(description := schema.get("description"), str):
        yield description
    if isinstance(choices := schema.get("enum"), list):
        yield from (choice for choice in choices[:50] if isinstance(choice, str))
    yield from _schema_texts(schema.get("items"), depth - 1)
