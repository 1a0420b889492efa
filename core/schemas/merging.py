"""Making one schema of several: `$ref`, `allOf`, and a choice between objects. Nothing is ever fetched."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from pegboard.core.schemas.loose import Table, items, table, text

MAX_DEPTH = 64
Fields = tuple[Table, list[str]]  # an object's properties, and the names that it requires
_FORMS_COMPARED = 8


class Resolver:
    """Merges the schemas of one document, each once. Results are shared, so they must not be changed."""

    def __init__(self, document: Table) -> None:
        self.document = document
        self._targets: dict[str, Any] = {}
        self._merged: dict[int, tuple[Table, Table]] = {}  # a schema is kept so that its id stays its own

    def visit(self, count: int) -> None:
        """Told of the work that is done, for a subclass to limit it."""

    def target(self, reference: str) -> Any:
        """What a pointer into the document finds. Any other reference finds None."""
        if reference != "#" and not reference.startswith("#/"):
            return None
        if reference not in self._targets:
            found: Any = self.document
            for step in unquote(reference).split("/")[1:]:
                if isinstance(found, list):
                    is_index = step.isdecimal() and len(step) < 9 and int(step) < len(found)
                    found = found[int(step)] if is_index else None
                else:
                    found = table(found).get(step.replace("~1", "/").replace("~0", "~"))
            self._targets[reference] = found
        return self._targets[reference]

    def merged(self, schema: Any, depth: int = MAX_DEPTH) -> Table:
        """A schema with its `$ref` and `allOf` folded in. What the document does not hold admits anything."""
        if not isinstance(schema, dict) or depth == 0:
            return {}
        if "$ref" not in schema and "allOf" not in schema:
            return schema
        if id(schema) not in self._merged:
            self._merged[id(schema)] = schema, {}  # what a schema that includes itself finds
            parts = [self.target(text(schema.get("$ref"))), *items(schema.get("allOf"))]
            self.visit(len(parts))
            tables = [found for part in parts if (found := self.merged(part, depth - 1))]
            if own := {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}:
                tables.append(own)
            self._merged[id(schema)] = schema, tables[0] if len(tables) == 1 else self.all_of(tables)
        return self._merged[id(schema)][1]

    def all_of(self, parts: Sequence[Table]) -> Table:
        """Properties and required names add up. Of any other keyword, the last one counts."""
        whole: Table = {}
        properties: Table = {}
        required: list[Any] = []
        for part in parts:
            own, needed = table(part.get("properties")), items(part.get("required"))
            self.visit(1 + (len(part) + len(own) + len(needed)) // 2)
            whole |= part
            for name, inner in own.items():
                properties[name] = _both(properties.get(name, inner), inner)
            required += needed
        if properties:
            whole["properties"] = properties
        if required:
            whole["required"] = required_names(required)
        return whole


def _both(first: Any, second: Any) -> Any:
    if first is False or second is False:
        return False
    return first if first is second else {"allOf": [first, second]}


def required_names(listed: Any) -> list[str]:
    return list(dict.fromkeys(filter(None, map(text, items(listed)))))


def options_of(schema: Table) -> list[Any]:
    return items(schema.get("oneOf")) or items(schema.get("anyOf"))


def united(own: Fields, options: Sequence[Fields]) -> Fields:
    """An object's fields with those of any of its options, which are required where all agree."""
    forms: dict[str, list[Any]] = {}
    for properties, _ in options:
        for name, form in properties.items():
            if form not in forms.setdefault(name, [])[:_FORMS_COMPARED]:
                forms[name].append(form)
    offered = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}
    needs = [set(required) for _, required in options]
    agreed = [name for name in options[0][1] if all(name in each for each in needs)] if options else []
    return offered | own[0], list(dict.fromkeys(agreed + own[1]))
