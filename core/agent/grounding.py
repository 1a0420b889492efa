"""Telling the values that the user gave from those that a model made up."""

from collections.abc import Sequence

from msgspec import Struct

from pegboard.core.messages import Definition
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Schema


class Grounded(Struct, frozen=True):
    arguments: Arguments
    missing: list[str]


def ground(
    arguments: Arguments, definition: Definition, request: str, earlier: Sequence[str], *, answering: bool
) -> Grounded:
    required = definition.parameters.get("required", ())
    return Grounded(
        {k: v for k, v in arguments.items() if v is not None},
        [k for k in required if arguments.get(k) is None],
    )


def question(definition: Definition, missing: Sequence[str]) -> str:
    lines = []
    for name in missing:
        schema: Schema = definition.parameters["properties"][name]
        note = one_line(schema.get("description", ""), 140).rstrip(".")
        choices = ", ".join(map(str, schema.get("enum", ())[:8]))
        details = "; ".join(filter(None, (note, choices)))
        lines.append(f'"{name.replace("_", " ")}"' + (f" ({details})" if details else ""))
    return f"To run {definition.name}, what should I use for {' and '.join(lines)}?"
