"""Making valid JSON Schema of one that is slightly wrong, as those of many servers and converters are.

What has an evident meaning keeps it. Only what has none is dropped.
"""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from pegboard.core.schemas.dialects import marked_required, modernise
from pegboard.core.schemas.keywords import VALUES, is_regex, names, types
from pegboard.core.schemas.merging import MAX_DEPTH, Resolver
from pegboard.core.tools import Schema

_DRAFTS_KEPT = re.compile(
    r"http://json-schema\.org/draft-0[67]/schema#?|https://[\w.-]+/draft/20[\d-]+/schema"
)
_INNER = frozenset(
    {"items", "additionalItems", "additionalProperties", "contains", "propertyNames", "contentSchema"}
    | {"not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"}
)
_INNER_LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems", "items"})
_INNER_TABLES = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"})
_NESTING = _INNER | _INNER_LISTS | _INNER_TABLES | {"dependencies"}
_CLASSES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


class _Usual(Struct, forbid_unknown_fields=True, rename="camel"):
    """What most schemas keep to, and need no repair. msgspec checks it far faster than a walk in Python."""

    type: Literal["string", "integer", "number", "boolean", "array", "object", "null"] = "object"
    title: str = ""
    description: str = ""
    default: Any = None
    format: str = ""
    enum: Annotated[list[str], Meta(min_length=1)] = []
    properties: "dict[str, _Usual]" = {}
    required: tuple[str, ...] = ()
    items: "_Usual | bool" = True
    additional_properties: "_Usual | bool" = True

    def __post_init__(self) -> None:
        if self.required and len(set(self.required)) < len(self.required):
            raise ValueError("a name is repeated")
        is_closed = self.additional_properties is False
        if (self.enum and self.type != "string") or (is_closed and self.required - self.properties.keys()):
            raise ValueError("it may contradict itself")


def repaired(schema: Schema) -> Schema:
    """The schema of an object, with `properties`. The one that is given is not changed."""
    root = schema if isinstance(schema, dict) else {}
    try:
        msgspec.convert(root, _Usual)
    except (ValueError, msgspec.ValidationError, RecursionError):
        root = _Repair(root).of(root, 0)
    return root | {"type": "object", "properties": root.get("properties", {})}


class _Repair:
    def __init__(self, root: Schema) -> None:
        self._resolver = Resolver(root)
        draft = str(root.get("$schema"))
        self._draft = draft if _DRAFTS_KEPT.fullmatch(draft) else None
        self._is_2020 = self._draft is None or "2020" in draft

    def of(self, schema: Schema, depth: int) -> Schema:
        result: Schema = {}
        for key, value in schema.items():
            if key in _NESTING:
                value = self._nested(key, value, depth + 1) if depth < MAX_DEPTH else None
            elif key in VALUES:
                value = VALUES[key](value)
            elif key == "$schema":
                value = None if depth else self._draft
            else:
                result[key] = value
            if value is not None:
                result[key] = value
        if "properties" in result and (marked := marked_required(schema["properties"])):
            result["required"] = names(result.get("required", []) + marked)
        if not schema.keys() <= {"type", "description", "properties", "required"}:
            modernise(schema, result)
            if self._is_2020:
                _respell_for_2020(result)
            self._drop_unusable(result)
            _settle_contradictions(result)
        return result

    def _nested(self, key: str, value: Any, depth: int) -> Any:
        if key in _INNER_LISTS and isinstance(value, list):
            return [self._inner(each, depth) for each in value] or None
        if key in _INNER:
            return self._inner(value, depth) if isinstance(value, dict | bool) or types(value) else None
        if not isinstance(value, dict):
            return None
        if key in _INNER_LISTS:
            return [self.of(value, depth)]
        return {
            name: names(each)
            if key == "dependencies" and isinstance(each, list)
            else self._inner(each, depth)
            for name, each in value.items()
        }

    def _inner(self, schema: Any, depth: int) -> Any:
        if isinstance(schema, dict):
            return self.of(schema, depth)
        if isinstance(schema, bool):
            return schema
        return {"type": kinds} if (kinds := types(schema)) else {}

    def _drop_unusable(self, result: Schema) -> None:
        if not all(map(is_regex, result.get("patternProperties", ()))):
            del result["patternProperties"]
            result.pop("additionalProperties", None)  # which would now refuse the names that were meant
        if (written := result.get("$ref", "")).startswith("#/"):
            if self._is_2020:
                result["$ref"] = re.sub(r"/items(?=/\d+(/|$))", "/prefixItems", written)
            if not any(
                isinstance(self._resolver.target(each), dict | bool) for each in (written, result["$ref"])
            ):
                del result["$ref"]


def _respell_for_2020(schema: Schema) -> None:
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        schema["items"] = schema.pop("additionalItems", True)
    for name, needs in schema.pop("dependencies", {}).items():
        key = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        schema.setdefault(key, {})[name] = needs


def _settle_contradictions(schema: Schema) -> None:
    """As written, these admit no value at all."""
    if (
        schema.get("additionalProperties") is False
        and "required" in schema
        and "patternProperties" not in schema
    ):
        schema["required"] = [name for name in schema["required"] if name in schema.get("properties", ())]
    kind = schema.get("type")
    if (
        "enum" in schema
        and isinstance(kind, str)
        and not any(type(v) in _CLASSES[kind] for v in schema["enum"])
    ):
        if kind == "array" and isinstance(items := schema.get("items", {}), dict):
            schema["items"] = {"enum": schema.pop("enum")} | items
        else:
            del schema["type"]
