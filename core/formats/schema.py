"""Reducing any JSON Schema to the small subset that prompts and grammars use.

The result may admit more than the original does. Calls are always checked against the original.
"""

import json
import re
from typing import Any
from urllib.parse import unquote

from llguidance import LLMatcher

from pegboard.core.text import well_formed
from pegboard.core.tools import Schema

MAX_DEPTH = 5  # deeper than this, an object is spelt out only if it requires something
MAX_NODES = 400  # after so many, lists and objects keep only their type
_DEEPEST = -MAX_DEPTH
_LAST_NODE = -10 * MAX_NODES
_MOST_VARIANTS = 4
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_NOTES = ("description", "default")
_BOUNDS = {
    "string": ("pattern", "format", "minLength", "maxLength"),
    "integer": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "array": ("minItems", "maxItems"),
}
_LONGEST_BOUND = 200  # longer counted repetitions make a grammar slow to compile

_ASSERTION = re.compile(  # or else what hides one: an escape, a class
    r"(\\[bB]|\(\?<?[=!](?:\\.|\[(?:\\.|[^\]\\])*\]|[^\\\[()])*\))|\\.|\[(?:\\.|[^\]\\])*\]"
)


def simplify(parameters: Schema) -> Schema:
    """An object schema without references, with its required properties first."""
    reducer = _Reducer(parameters)
    top = reducer.united(reducer.flatten(parameters))
    reduced = reducer.reduce(
        {key: top[key] for key in ("properties", "required", *_NOTES) if key in top} | {"type": "object"},
        MAX_DEPTH,
    )
    return _loosened({"properties": {}} | reduced)


def compiles(grammar: str) -> bool:
    return well_formed(grammar) == grammar and not LLMatcher.validate_grammar(grammar)


def _loosened(schema: Schema) -> Schema:
    """Give up the constraints of whichever parts llguidance cannot compile."""
    if _compiles(closed(schema)):
        return schema
    looser = {key: schema[key] for key in ("type", *_NOTES) if key in schema}
    if "properties" not in schema:
        return looser
    names = [name for name in schema["properties"] if well_formed(name) == name]
    looser["required"] = [name for name in schema.get("required", ()) if name in names]
    kept = looser | {"properties": {name: _loosened(schema["properties"][name]) for name in names}}
    return kept if _compiles(closed(kept)) else looser | {"properties": {name: {} for name in names}}


def without_notes(schema: Schema) -> Schema:
    bare = {key: value for key, value in schema.items() if key not in _NOTES}
    if "properties" in schema:
        bare["properties"] = {name: without_notes(inner) for name, inner in schema["properties"].items()}
    if "items" in schema:
        bare["items"] = without_notes(schema["items"])
    if "anyOf" in schema:
        bare["anyOf"] = [without_notes(inner) for inner in schema["anyOf"]]
    return bare


def without_null(schema: Schema) -> Schema:
    """Of a simplified schema, wherever null is one option among others."""
    result = dict(schema)
    if "properties" in schema:
        result["properties"] = {name: without_null(inner) for name, inner in schema["properties"].items()}
    if "items" in schema:
        result["items"] = without_null(schema["items"])
    if options := [without_null(each) for each in result.pop("anyOf", ()) if each.get("type") != "null"]:
        return (options[0] if len(options) == 1 else {"anyOf": options}) | result
    return result


def closed(schema: Schema) -> Schema:
    """For a grammar: an object that lists its properties takes no others."""
    result = {key: value for key, value in schema.items() if key not in _NOTES}
    if "properties" in schema:
        result["properties"] = {name: closed(inner) for name, inner in schema["properties"].items()}
        result["additionalProperties"] = False
    elif values := schema.get("additionalProperties"):
        result["additionalProperties"] = closed(values)
    if "items" in schema:
        result["items"] = closed(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [closed(inner) for inner in schema["anyOf"]]
    return result


class _Reducer:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes_left = MAX_NODES

    def flatten(self, schema: Any, hops: int = MAX_DEPTH) -> Schema:
        """Merge `$ref` and `allOf` into the schema itself, and list `oneOf` under `anyOf` too."""
        self._nodes_left -= 1
        if not isinstance(schema, dict) or hops < 0 or self._nodes_left < _LAST_NODE:
            return {}
        parts = [self._target(schema["$ref"])] if isinstance(schema.get("$ref"), str) else []
        merged: Schema = {}
        for part in [*(self.flatten(p, hops - 1) for p in parts + _list(schema.get("allOf"))), schema]:
            merged = _both(merged, part)
        merged["anyOf"] = _list(merged.get("anyOf")) or _list(merged.get("oneOf"))
        return {key: value for key, value in merged.items() if key not in ("$ref", "allOf")}

    def united(self, schema: Schema) -> Schema:
        """One object with the properties of all its options, since a call has one list of arguments."""
        options = [self.flatten(option) for option in schema.get("anyOf", ())]
        forms: dict[str, list[Any]] = {}
        for option in options:
            for name, form in option.get("properties", {}).items():
                if form not in forms.setdefault(name, []):
                    forms[name].append(form)
        needs = [option.get("required", []) for option in options] or [[]]
        required = [name for name in needs[0] if all(name in each for each in needs)]
        properties = {name: {"anyOf": each} for name, each in forms.items()}
        return _both({"properties": properties, "required": required}, schema)

    def reduce(self, schema: Schema, depth: int) -> Schema:
        notes = {key: schema[key] for key in _NOTES if schema.get(key) is not None}
        if not isinstance(notes.get("description", ""), str):
            del notes["description"]
        kinds = [kind for kind in _TYPES if kind in (_list(schema.get("type")) or [schema.get("type")])]
        if not kinds and (schema.get("properties") or "items" in schema):
            kinds = ["object" if schema.get("properties") else "array"]
        if "const" in schema:
            return {"enum": [schema["const"]]} | notes
        if (values := _list(schema.get("enum"))) and kinds != ["array"]:
            return {"enum": values} | notes
        if schema.get("anyOf") and not schema.get("properties"):
            inherited = {"type": schema.get("type")}
            options = [
                self._child(option, depth, inherited) for option in schema["anyOf"] if _possible(option)
            ]
        elif schema.get("anyOf") and kinds == ["object"]:
            options = [self._typed(variant, "object", depth) for variant in self._variants(schema)]
        else:
            options = [self._typed(schema, kind, depth) for kind in kinds]
        if len(options) == 1:
            return options[0] | notes
        if len(others := [option for option in options if option.get("type") != "null"]) == 1:
            notes = {key: others[0][key] for key in _NOTES if key in others[0]} | notes
        return ({"anyOf": options} if options and all(options) else {}) | notes

    def _variants(self, schema: Schema) -> list[Schema]:
        """An object once for each of its options, where those say which properties it requires."""
        options = [_table(option) for option in schema["anyOf"]]
        needs = [[n for n in _list(option.get("required")) if isinstance(n, str)] for option in options]
        if len(options) > _MOST_VARIANTS or not all(needs):
            return [self.united(schema)]
        variants = [_both(schema, {key: o.get(key) for key in ("properties", "required")}) for o in options]
        if schema.get("oneOf") and all(option.keys() == {"required"} for option in options):
            for variant in variants:  # a name that is enough for another option would make two hold
                rivals = {each[0] for each in needs if len(each) == 1 and each[0] not in variant["required"]}
                variant["properties"] |= dict.fromkeys(rivals, False)
        return variants

    def _child(self, schema: Any, depth: int, inherited: Schema | None = None) -> Schema:
        if depth <= _DEEPEST:
            return {}
        return self.reduce((inherited or {}) | self.flatten(schema), depth - 1)

    def _typed(self, schema: Schema, kind: str, depth: int) -> Schema:
        result: Schema = {"type": kind}
        has_room = self._nodes_left > 0 or depth == MAX_DEPTH
        if kind == "array" and has_room and (items := self._child(_items(schema), depth)):
            result["items"] = items
        if kind == "object" and has_room and (depth > 0 or schema.get("required")):
            properties = _table(schema.get("properties"))
            required = list(dict.fromkeys(n for n in _list(schema.get("required")) if isinstance(n, str)))
            if names := list(
                dict.fromkeys([n for n in properties if n in required] + required + [*properties])
            ):
                result["properties"] = {
                    name: self._child(properties.get(name), depth)
                    for name in names
                    if _possible(properties.get(name))
                }
                result["required"] = [name for name in required if name in result["properties"]]
            elif schema.get("additionalProperties") is False and "patternProperties" not in schema:
                result["properties"] = {}
            elif values := without_notes(self._child(schema.get("additionalProperties"), depth)):
                result["additionalProperties"] = values
        bounds = {
            key: schema[key]
            for key in _BOUNDS.get(kind, ())
            if key in schema and not (key.startswith("max") and key != "maximum" and _is_long(schema[key]))
        }
        # llguidance has no \b and no lookaround. With no ^, the rest would keep a wrong text from ending.
        if isinstance(pattern := bounds.get("pattern"), str) and pattern.startswith("^"):
            bounds["pattern"] = _ASSERTION.sub(lambda found: "" if found[1] else found[0], pattern)
        return result | bounds if bounds and _compiles({"type": kind} | bounds) else result

    def _target(self, reference: str) -> Any:
        """What a local reference points at. Any other is unknown, and is never fetched."""
        if not reference.startswith("#"):
            return None
        found: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            if isinstance(found, list):
                found = dict(zip(map(str, range(len(found))), found, strict=True))
            found = _table(found).get(step.replace("~1", "/").replace("~0", "~"))
        return found


def _both(first: Schema, second: Schema) -> Schema:
    properties = _table(first.get("properties")) | _table(second.get("properties"))
    required = _list(first.get("required")) + _list(second.get("required"))
    return first | second | {"properties": properties, "required": required}


def _items(schema: Schema) -> Any:
    """What any item of an array may be. The order of a tuple is left to validation."""
    first, rest = schema.get("prefixItems"), schema.get("items")
    if isinstance(rest, list):
        first, rest = rest, schema.get("additionalItems")
    if not _list(first):
        return rest
    return {"anyOf": _list(first) + ([] if schema.get("maxItems") == len(_list(first)) else [rest])}


def _compiles(schema: Schema) -> bool:
    return compiles(f"start: %json {json.dumps(schema)}")


def _is_long(bound: Any) -> bool:
    return isinstance(bound, int | float) and bound > _LONGEST_BOUND


def _possible(schema: Any) -> bool:
    return schema is not False and _table(schema).get("not") not in ({}, True)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _table(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}
