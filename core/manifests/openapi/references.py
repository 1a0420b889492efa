"""Following the references inside a document, within limits. Nothing is ever fetched."""

from typing import Any
from urllib.parse import unquote

from pegboard.core.manifests.limits import MAX_DEPTH, MAX_VISITS, ManifestError
from pegboard.core.text import one_line

Table = dict[str, Any]


class TooLargeError(ManifestError):
    """The whole document is refused, and not just one operation."""


def table(value: Any) -> Table:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    """YAML reads a name such as 2024 as a number."""
    return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else ""


def is_true(value: Any) -> bool:
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))


class References:
    def __init__(self, document: Table) -> None:
        self.document = document
        self._visits = 0
        self._targets: dict[str, Any] = {}
        self._merged: dict[int, tuple[Table, Table]] = {}  # a schema is kept so that its id stays its own

    def visit(self, count: int) -> None:
        self._visits += count
        if self._visits > MAX_VISITS:
            message = f"Its references expand to more than {MAX_VISITS:,} parts."
            raise TooLargeError(message, "Remove the paths that you do not need.")

    def follow(self, node: Any) -> Table:
        """A path, parameter, body or security scheme, which cannot be used unless the document holds it."""
        found = table(node)
        for _ in range(MAX_DEPTH):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            if not isinstance(target := self._target(reference), dict):
                hint = "Correct it." if reference.startswith("#") else "Bundle the document into one file."
                raise ManifestError(
                    f"It refers to {one_line(reference, 80)}, which is not in the file.", hint
                )
            self.visit(len(target))
            found = target | {key: value for key, value in found.items() if key != "$ref"}
        raise ManifestError("Its references go round in a circle.", "Correct them.")

    def merged(self, schema: Any, depth: int = MAX_DEPTH) -> Table:
        """A schema with its `$ref` and `allOf` folded in. What the document does not hold admits anything."""
        if not isinstance(schema, dict) or depth == 0:
            return {}
        if "$ref" not in schema and "allOf" not in schema:
            return schema
        if id(schema) not in self._merged:
            self._merged[id(schema)] = schema, {}  # what a schema that includes itself finds
            parts = [self._target(text(schema.get("$ref"))), *items(schema.get("allOf"))]
            self.visit(len(parts))
            tables = [found for part in parts if (found := self.merged(part, depth - 1))]
            if own := {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}:
                tables.append(own)
            self._merged[id(schema)] = schema, tables[0] if len(tables) == 1 else self._folded(tables)
        return self._merged[id(schema)][1]

    def _folded(self, parts: list[Table]) -> Table:
        whole: Table = {}
        properties: Table = {}
        required: list[Any] = []
        for part in parts:
            own, needed = table(part.get("properties")), items(part.get("required"))
            self.visit(1 + (len(part) + len(own) + len(needed)) // 2)
            whole |= part
            for name, inner in own.items():
                is_new = properties.get(name, inner) is inner
                properties[name] = inner if is_new else {"allOf": [properties[name], inner]}
            required += needed
        if properties:
            whole["properties"] = properties
        if required:
            whole["required"] = list(dict.fromkeys(map(text, required)))
        return whole

    def _target(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            return None
        if reference not in self._targets:
            found: Any = self.document
            for step in unquote(reference).split("/")[1 : MAX_DEPTH + 2]:
                if isinstance(found, list):
                    is_index = step.isdecimal() and len(step) < 9 and int(step) < len(found)
                    found = found[int(step)] if is_index else None
                else:
                    found = table(found).get(step.replace("~1", "/").replace("~0", "~"))
            self._targets[reference] = found
        return self._targets[reference]
