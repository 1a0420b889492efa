"""A program's own function, as a tool."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_type_hints

import msgspec

from pegboard.core.errors import ConfigError
from pegboard.core.schemas.repairs import repaired
from pegboard.core.tools import Example, Function, Tool

PLUGIN = "app"


def tool(
    function: Callable[..., Any],
    *,
    effect: Literal["read", "write"] = "read",
    examples: Iterable[str | Example] = (),
    timeout: float = 30,
) -> Tool:
    """A function, plain or `async`, as the tool `app.NAME`. It runs in this process.

    Its type hints give the parameters, and its docstring the description and their notes. A `write` tool is
    put to the approver first. `examples` are requests that it answers.
    """
    import docstring_parser

    name, described = function.__name__, docstring_parser.parse(inspect.getdoc(function) or "")
    try:
        hints = get_type_hints(function, include_extras=True)
        fields: list[Any] = [
            (each.name, hints.get(each.name, Any), *([] if each.default is each.empty else [each.default]))
            for each in inspect.signature(function).parameters.values()
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        ]
        takes = msgspec.defstruct("Arguments", fields, kw_only=True)
        _, schemas = msgspec.json.schema_components([takes])
    except (TypeError, NameError) as error:
        raise ConfigError(f"{name} cannot be a tool: {error}.", "Use types that have a JSON form.") from error
    schema = schemas.pop("Arguments")
    del schema["title"]
    for note in described.params:
        if note.description and note.arg_name in schema["properties"]:
            schema["properties"][note.arg_name].setdefault("description", note.description)
    return Tool(
        PLUGIN,
        name,
        (described.description or name.replace("_", " ")).strip(),
        repaired(schema | ({"$defs": schemas} if schemas else {})),
        Function(function, takes),
        effect,
        examples=tuple(Example(each) if isinstance(each, str) else each for each in examples),
        timeout=timeout,
    )
