"""Saying in today's keywords what older drafts and OpenAPI say in theirs."""

from pegboard.core.schemas.keywords import kinds_of
from pegboard.core.schemas.loose import Table, is_true, table
from pegboard.core.tools import Schema

_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_NULL = {"type": "null"}


def modernise(written: Table, result: Schema) -> None:
    """Carry the flags of `written` over to `result`, which holds its other keywords."""
    for key, bound in _EXCLUSIVE.items():
        if is_true(written.get(key)) and bound in result:
            result[key] = result.pop(bound)
    if is_true(written.get("nullable")) or is_true(written.get("x-nullable")):
        _admit_null(result)


def marked_required(properties: Table) -> list[str]:
    """Draft 3, and many who never read it, mark a property itself as required."""
    return [name for name, each in properties.items() if table(each).get("required") is True]


def _admit_null(schema: Schema) -> None:
    if (kinds := kinds_of(schema.get("type"))) and "null" not in kinds:
        schema["type"] = [*kinds, "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema and _NULL not in schema["anyOf"]:
        schema["anyOf"] = [*schema["anyOf"], dict(_NULL)]
