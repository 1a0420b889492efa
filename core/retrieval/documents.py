"""The texts that stand for a tool in the index."""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec

from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.text import well_formed
from pegboard.core.tools import Tool

MAX_TEXT = 4000
MAX_EXAMPLES = 40


def digest(tool: Tool) -> bytes:
    """Changes whenever one of the tool's texts does."""
    indexed = (tool.id, tool.description, tool.parameters, tool.tags, tool.examples, tool.group)
    try:
        encoded = msgspec.msgpack.encode(indexed)
    except (UnicodeError, OverflowError):  # a lone surrogate, or a bound beyond 64 bits
        encoded = ascii(indexed).encode()
    return hashlib.sha256(encoded).digest()[:16]


def examples(tool: Tool) -> list[str]:
    return [example.ask for example in tool.examples[-MAX_EXAMPLES:]]


def views(tool: Tool) -> list[str]:
    """The texts to embed, examples aside."""
    name = spell_out(tool.name)
    return [name, f"{name}: {tool.description} {' '.join(tool.tags)}".strip()]


def keyword_columns(tool: Tool) -> list[str]:
    columns = (
        " ".join((tool.name, tool.plugin, *tool.tags, tool.group)),
        tool.description,
        " ".join(_schema_texts(tool.parameters)),
        " ".join(examples(tool)),
    )
    return [" ".join(keywords(well_formed(column[:MAX_TEXT]))) for column in columns]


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
