"""A document's schemas as JSON Schema 2020-12, without references.

A result may admit more than the original: below some depth only the type is kept, which also ends recursion.
"""

import re
from typing import Any

from pegboard.core.manifests.openapi.prose import plain
from pegboard.core.manifests.openapi.references import References
from pegboard.core.schemas.dialects import marked_required, modernise
from pegboard.core.schemas.keywords import VALUES, is_regex, kinds_of
from pegboard.core.schemas.loose import Table, is_true, items, table, text
from pegboard.core.schemas.merging import Fields, options_of, required_names
from pegboard.core.text import one_line
from pegboard.core.tools import Schema

MAX_LEVELS = 6
MAX_NOTE = 300
Sized = tuple[Schema, int]  # and about how many characters it has

_NESTING = frozenset(("properties", "items", "additionalProperties", "oneOf", "anyOf"))
_VALUES = ("enum", "const", "default")
_BOUNDS = (
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    *("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"),
)


class Schemas:
    """Each schema is converted once for each depth, and the tools share the results."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._converted: dict[tuple[int, int], tuple[Table, Sized]] = {}
        self._lengths: dict[int, int] = {}  # by the id of a value in the document

    def convert(self, schema: Any, levels: int) -> Sized:
        if not (source := self._references.merged(schema)):
            return {}, 2
        if levels > 1 and _NESTING.isdisjoint(source):
            levels = 1
        key = id(source), levels
        if key not in self._converted:
            self._converted[key] = source, self._convert(source, levels)
        return self._converted[key][1]

    def writable(self, schema: Table) -> Fields:
        """The properties that a request may hold, and the names that it must."""
        declared, needed = table(schema.get("properties")), items(schema.get("required"))
        self._references.visit(len(declared) + len(needed))
        merged = {name: self._references.merged(inner) for name, inner in declared.items()}
        barred = {
            name for name in declared if declared[name] is False or is_true(merged[name].get("readOnly"))
        }
        required = required_names(needed + marked_required(merged))
        properties = {name: inner for name, inner in declared.items() if name not in barred}
        return properties, [name for name in required if name not in barred]

    def _convert(self, source: Table, levels: int) -> Sized:
        self._references.visit(2)
        result = _outline(source)
        if levels > 0:
            result |= _constraints(source)
        size = len(repr(result))
        if levels > 0:
            result |= _values(source)
            self._references.visit((len(result.get("enum", ())) + len(result.get("pattern", ""))) // 16)
            size += sum(self._length(source[key]) for key in _VALUES if key in source)
            size += self._add_members(result, source, levels - 1)
            size += self._add_options(result, source, levels - 1)
        modernise(source, result)
        return result, size

    def _length(self, value: Any) -> int:
        if id(value) not in self._lengths:
            self._lengths[id(value)] = len(repr(value))
        return self._lengths[id(value)]

    def _add_members(self, result: Schema, source: Table, levels: int) -> int:
        size = 0
        for key in ("items", "additionalProperties"):
            if isinstance(source.get(key), dict) and not {"prefixItems", "patternProperties"} & source.keys():
                result[key], inner_size = self.convert(source[key], levels)
                size += inner_size
        properties, required = self.writable(source)
        if properties:
            converted = {name: self.convert(inner, levels) for name, inner in properties.items()}
            result["properties"] = {name: inner for name, (inner, _) in converted.items()}
            size += sum(len(name) + inner_size for name, (_, inner_size) in converted.items())
        if required:
            result["required"] = required
        return size + sum(map(len, required))

    def _add_options(self, result: Schema, source: Table, levels: int) -> int:
        """`oneOf` becomes `anyOf`: its options often overlap, and always may once they are cut short."""
        listed = options_of(source)
        self._references.visit(len(listed))
        options = [self._references.merged(option) for option in listed]
        if options and all("const" in option for option in options):
            if "enum" in result:
                return 0
            result["enum"] = [option["const"] for option in options]
            legend = [
                f"{text(o['const'])[:40]}: {text(o['title'])[:40]}" for o in options[:20] if "title" in o
            ]
            if note := f"{result.get('description', '')} {', '.join(legend)}".strip():
                result["description"] = one_line(note, MAX_NOTE)
            return sum(map(self._length, result["enum"])) + len(note)
        is_optional = len(options) == 2 and {"type": "null"} in options  # which nests nothing
        converted = [
            self.convert(option, levels + (is_optional and not {"oneOf", "anyOf"} & option.keys()))
            for option in options
        ]
        if converted:
            result["anyOf"] = [option for option, _ in converted]
        return sum(size for _, size in converted)


def _outline(source: Table) -> Schema:
    result: Schema = {}
    if kinds := kinds_of(items(source.get("type"))[:20] or source.get("type")):
        result["type"] = kinds[0] if len(kinds) == 1 else kinds
    if note := plain(text(source.get("description")), MAX_NOTE):
        result["description"] = note
    return result


def _constraints(source: Table) -> Schema:
    result = {
        key: bound for key in _BOUNDS if key in source and (bound := VALUES[key](source[key])) is not None
    }
    if (step := VALUES["multipleOf"](source.get("multipleOf"))) and step % 1 == 0:  # 0.01 would refuse 19.99
        result["multipleOf"] = step
    if source.get("uniqueItems") is True:
        result["uniqueItems"] = True
    if text(source.get("format")) not in ("", "result"):  # to us, `result` means an earlier result
        result["format"] = text(source["format"])[:40]
    if isinstance(source.get("pattern"), str) and _is_pattern(source["pattern"]):
        result["pattern"] = source["pattern"]
    return result


def _values(source: Table) -> Schema:
    default = {} if source.get("default") is None else {"default": source["default"]}
    values = [source["const"]] if "const" in source else items(source.get("enum"))
    if source.get("type") == "array" and values and not isinstance(values[0], list):
        return default  # the enum is meant for the items
    if source.get("type") == "string":  # in YAML, an unquoted 1 or true
        values = [str(each).lower() if isinstance(each, int | float) else each for each in values]
    return default | ({"enum": values} if values else {})


def _is_pattern(pattern: str) -> bool:
    """A JavaScript literal matches nothing."""
    return len(pattern) <= 1000 and not re.fullmatch(r"/.*/[gimsu]*", pattern) and is_regex(pattern)
