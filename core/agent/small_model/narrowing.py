"""Narrowing a tool's schema for a small model, beyond what the schema itself demands."""

import re

from msgspec.structs import replace

from pegboard.core.schemas.subset import simplify, with_inner, without_null
from pegboard.core.tools import Schema, Tool

_DATE_LAYOUT = re.compile(r"\b(?:YYYY|MM|DD)(?:[-/.](?:YYYY|MM|DD)){2}(?:[ T]HH:MM(?::SS)?)?", re.IGNORECASE)


def narrowed(tool: Tool) -> Tool:
    """Such a model writes null for what it lacks, so null is no value."""
    return replace(tool, parameters=_with_dates(without_null(simplify(tool.parameters))))


def _with_dates(schema: Schema) -> Schema:
    """A value that starts with a digit keeps to the one layout of a date that its description gives."""
    description = schema.get("description", "")
    layouts = set(_DATE_LAYOUT.findall(description))
    is_free_text = schema.get("type") == "string" and schema.keys() <= {"type", "description", "default"}
    if not is_free_text or len(layouts) != 1 or re.search(r"\bor\b", description):
        return with_inner(_with_dates, schema)
    digits = re.sub("(?i)[ymdhs]", "[0-9]", layouts.pop()).replace(".", "[.]")
    return schema | {"pattern": f"^(?:{digits}|[^0-9])"}
