"""The two forms in which a model reads a tool: a signature, or JSON."""

import json
import re
from typing import Any

from pegboard.core.messages import Definition
from pegboard.core.text import one_line
from pegboard.core.tools import Schema

DESCRIPTION_CHARS = 240
NOTE_CHARS = 140
SHOWN_VALUES = 12
SHOWN_PARAMETERS = 16
_LATER_SENTENCES = re.compile(r"(?<=\w\w\.) [A-Z].*")
_SAYS_FORM = re.compile(
    r"\d|[(%]|\b(?:format|such as|example|e\.g|only|code|decimal|or|in \w+s)\b", re.IGNORECASE
)


def dumps(value: Any) -> str:
    """JSON, spaced as chat templates write it."""
    return json.dumps(value, ensure_ascii=False)


def signature(definition: Definition, *, terse: bool = False, defaults: bool = False) -> str:
    """A `terse` one is for a model that only fills in values, and keeps what says how to write them."""
    schema, description = definition.parameters, one_line(definition.description, DESCRIPTION_CHARS)
    if terse:
        description = _LATER_SENTENCES.sub("", description)
    lines = [f"{definition.alias}({_fields(schema, defaults=defaults)}): {description}"]
    for name, parameter in _shown(schema).items():
        if (note := parameter.get("description")) and not (terse and _is_evident(name, parameter)):
            lines.append(f"- {one_line(name, NOTE_CHARS)}: {one_line(note, NOTE_CHARS)}")
    return "\n".join(lines)


def function_object(definition: Definition) -> Schema:
    return {
        "name": definition.alias,
        "description": one_line(definition.description, DESCRIPTION_CHARS),
        "parameters": _slim(definition.parameters),
    }


def _is_evident(name: str, parameter: Schema) -> bool:
    """Whether the note of a parameter only says its name, or its choices, over again."""
    note = parameter["description"][:NOTE_CHARS]
    if "enum" in parameter or parameter.get("type") == "boolean":
        return True
    says_name = any(word.lower() in note.lower() for word in re.findall(r"[A-Za-z][a-z]{2,}", name))
    return says_name and not _SAYS_FORM.search(note)


def _shown(schema: Schema) -> dict[str, Schema]:
    count = max(SHOWN_PARAMETERS, len(schema.get("required", ())))
    return dict(list(schema.get("properties", {}).items())[:count])


def _slim(schema: Schema) -> Schema:
    slim = dict(schema)
    if "description" in schema:
        slim["description"] = one_line(schema["description"], NOTE_CHARS)
    if "enum" in schema:
        slim["enum"] = schema["enum"][:SHOWN_VALUES]
    if "items" in schema:
        slim["items"] = _slim(schema["items"])
    if "properties" in schema:
        slim["properties"] = {name: _slim(inner) for name, inner in _shown(schema).items()}
    return slim


def _fields(schema: Schema, *, defaults: bool = False) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{one_line(name, NOTE_CHARS)}{'' if name in required else '?'}: {_type(inner)}"
        + (f" = {one_line(dumps(inner['default']), NOTE_CHARS)}" if defaults and "default" in inner else "")
        for name, inner in _shown(schema).items()
    )


def _type(schema: Schema) -> str:
    if values := schema.get("enum"):
        shown = "|".join(one_line(dumps(value), NOTE_CHARS) for value in values[:SHOWN_VALUES])
        return shown + ("|..." if len(values) > SHOWN_VALUES else "")
    if "anyOf" in schema:
        return "|".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"list[{_type(schema['items'])}]"
    if "properties" in schema:
        return f"{{{_fields(schema)}}}"
    return str(schema.get("type", "any"))
