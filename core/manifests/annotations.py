"""Python's type annotations as JSON Schema, read from the syntax tree. What is not known admits any value."""

import ast
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from pegboard.core.schemas.repairs import repaired
from pegboard.core.tools import Schema

_MAX_DEPTH = 12
_MAX_NODES = 2000  # aliases that refer to each other can multiply
_SIMPLE = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "nonetype": "null"}
_LISTS = ("list", "sequence", "iterable", "collection", "set", "frozenset", "tuple")
_TABLES = ("dict", "mapping", "mutablemapping")
_KEYWORDS = {  # of pydantic's Field and msgspec's Meta
    "description": "description",
    "pattern": "pattern",
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
}
_UNKNOWN: Any = object()


class Member(NamedTuple):
    """A function's parameter, or a key of a TypedDict."""

    name: str
    annotation: ast.expr | None
    required: bool
    default: ast.expr | None = None
    note: str = ""


def top_level(body: list[ast.stmt]) -> dict[str, ast.AST]:
    """The functions, classes and assigned values of a module or class, by name."""
    names: dict[str, ast.AST] = {}
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names[name] = node
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                names[name] = value
            case _ if type(node).__name__ == "TypeAlias":  # since Python 3.12
                names[vars(node)["name"].id] = vars(node)["value"]
    return names


class Annotations:
    def __init__(self, names: dict[str, ast.AST]) -> None:
        self._names = names
        self._nodes_left = _MAX_NODES

    def object_of(self, members: Iterable[Member], depth: int = 0) -> Schema:
        listed = list(members)
        schema: Schema = {"properties": {each.name: self._member(each, depth) for each in listed}}
        if required := [each.name for each in listed if each.required]:
            schema["required"] = required
        return repaired({"type": "object"} | schema)

    def _member(self, member: Member, depth: int) -> Schema:
        schema, default = self._schema(member.annotation, depth), self._value(member.default)
        if member.annotation is None and default is not None:
            is_number = type(default) in (int, float)  # `size=1` does not rule out 1.5
            schema = self._named("float" if is_number else type(default).__name__, [], depth)
        if member.note and "description" not in schema:
            schema["description"] = " ".join(member.note.split())
        return schema if default is None or default is _UNKNOWN else schema | {"default": default}

    def _schema(self, node: ast.AST | None, depth: int) -> Schema:
        self._nodes_left -= 1
        if depth > _MAX_DEPTH or self._nodes_left < 0:
            return {}
        match node:
            case ast.Constant(None):
                return {"type": "null"}
            case ast.Constant(str(text)):
                return self._schema(_quoted(text), depth + 1)
            case ast.BinOp(left, ast.BitOr(), right):
                return _either([self._schema(left, depth + 1), self._schema(right, depth + 1)])
            case ast.Name(name) if name in self._names:
                return self._schema(self._names[name], depth + 1)
            case ast.ClassDef():
                return self._class(node, depth + 1)
            case ast.Subscript(generic, ast.Tuple(inner)):
                return self._named(_name(generic), inner, depth + 1)
            case ast.Subscript(generic, only):
                return self._named(_name(generic), [only], depth + 1)
        return self._named(_name(node), [], depth)

    def _named(self, name: str, inner: list[ast.expr], depth: int) -> Schema:
        name = name.lower()
        if name in _SIMPLE:
            return {"type": _SIMPLE[name]}
        if name == "literal":
            return _one_of([self._value(each) for each in inner])
        if name in ("annotated", "required", "notrequired") and inner:
            return self._schema(inner[0], depth) | self._notes(inner[1:])
        types = [self._schema(each, depth) for each in inner if getattr(each, "value", None) is not ...]
        if name in ("optional", "union") and types:
            return _either(types + [{"type": "null"}] * (name == "optional"))
        if name in _LISTS:
            size = len(inner) if name == "tuple" and len(types) == len(inner) else 0
            return _set(type="array", items=_either(types), minItems=size, maxItems=size)
        return _set(type="object", additionalProperties=_either(types[1:])) if name in _TABLES else {}

    def _class(self, node: ast.ClassDef, depth: int) -> Schema:
        bases = [_name(base) for base in node.bases]
        if any(base.endswith("Enum") for base in bases):
            assigned = top_level(node.body).items()
            members = {n: v for n, v in assigned if isinstance(v, ast.expr) and not n.startswith("_")}
            if "StrEnum" in bases:  # where auto() gives the name
                members |= {n: ast.Constant(n.lower()) for n, v in members.items() if isinstance(v, ast.Call)}
            return _one_of([self._value(each) for each in members.values()])
        if bases != ["TypedDict"]:
            return {}
        total = all(self._value(keyword.value) for keyword in node.keywords if keyword.arg == "total")
        keys = [each for each in node.body if isinstance(each, ast.AnnAssign)]
        return self.object_of(
            (Member(_name(key.target), key.annotation, _is_required(key.annotation, total)) for key in keys),
            depth,
        )

    def _notes(self, extras: list[ast.expr]) -> Schema:
        notes: Schema = {}
        for extra in extras:
            if isinstance(text := self._value(extra), str):
                notes["description"] = text
            for keyword in extra.keywords if isinstance(extra, ast.Call) else ():
                if keyword.arg in _KEYWORDS:
                    notes[_KEYWORDS[keyword.arg]] = self._value(keyword.value)
        return {key: value for key, value in notes.items() if value is not _UNKNOWN}

    def _value(self, node: Any) -> Any:
        """The JSON value of a literal, a constant of the module or a member of an Enum."""
        match node:
            case ast.Name(name):
                node = self._names.get(name)
            case ast.Attribute(ast.Name(name), member) if isinstance(
                owner := self._names.get(name), ast.ClassDef
            ):
                node = top_level(owner.body).get(member)
        try:
            return json.loads(
                json.dumps(ast.literal_eval(node), allow_nan=False, ensure_ascii=False).encode()
            )
        except (ValueError, TypeError, RecursionError):
            return _UNKNOWN


def _name(node: ast.AST | None) -> str:
    """`List`, for both `List` and `typing.List`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _quoted(text: str) -> ast.expr | None:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_required(annotation: ast.expr, total: bool) -> bool:
    marker = _name(annotation.value) if isinstance(annotation, ast.Subscript) else ""
    return {"Required": True, "NotRequired": False}.get(marker, total)


def _set(**keywords: Any) -> Schema:
    return {key: value for key, value in keywords.items() if value}


def _one_of(values: list[Any]) -> Schema:
    if not values or _UNKNOWN in values:
        return {}
    kinds = {_SIMPLE.get(type(value).__name__) for value in values}
    return _set(type=kinds.pop() if len(kinds) == 1 else None, enum=values)


def _either(schemas: list[Schema]) -> Schema:
    options: list[Schema] = []
    for schema in schemas:
        options += [
            each for each in (schema["anyOf"] if [*schema] == ["anyOf"] else [schema]) if each not in options
        ]
    if not options or not all(options):
        return {}
    return options[0] if len(options) == 1 else {"anyOf": options}
