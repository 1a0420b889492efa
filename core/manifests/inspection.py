"""The checks that are too slow for every scan. None of them runs a plugin's code."""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from pegboard.core.manifests.keys import suggest
from pegboard.core.manifests.schemas import argument_fault, schema_fault
from pegboard.core.text import one_line
from pegboard.core.tools import Command, Http, Plugin, Problem, Python, Tool


def inspect(plugin: Plugin) -> Iterator[Problem]:
    read_script = functools.cache(_read_script)
    for tool in plugin.tools:
        faults = [*_in_schema(tool), *_in_placeholders(tool)]
        if isinstance(tool.action, Python):
            names, fault = read_script(tool.action.script)
            if fault:
                faults.append((fault, ""))
            elif names is not None and tool.action.function not in names:
                message = f"{tool.action.script.name} has no function {tool.action.function}."
                faults.append((message, suggest(tool.action.function, names)))
        for message, hint in faults:
            yield Problem(str(plugin.path), f'Tool "{tool.name}": {message}', hint)


def _in_schema(tool: Tool) -> Iterator[tuple[str, str]]:
    if fault := schema_fault(tool.parameters):
        yield f"Its parameters are not valid JSON Schema: {fault}.", ""
        return
    for example in tool.examples:
        if example.arguments is not None and (fault := argument_fault(tool.parameters, example.arguments)):
            yield f'The example "{one_line(example.ask, 60)}" has invalid arguments: {fault}', ""


def _in_placeholders(tool: Tool) -> Iterator[tuple[str, str]]:
    """Other braces are literal, so only a near miss of a parameter's name counts."""
    action, declared = tool.action, tool.parameters["properties"]
    texts = action.argv if isinstance(action, Command) else (action.url,) if isinstance(action, Http) else ()
    for name in re.findall(r"(?<!\$)\{(\w+)\}", " ".join(texts)):
        if name not in declared and (hint := suggest(name, declared)):
            yield f"{{{name}}} is not a parameter, so it is passed as it stands.", hint


def _read_script(script: Path) -> tuple[set[str] | None, str | None]:
    """The names that a script binds, where they can be known, and why it does not compile."""
    try:
        nodes = list(ast.walk(ast.parse(script.read_bytes())))
    except SyntaxError as error:
        return None, f"{script.name}, line {error.lineno}: {error.msg}."
    except (OSError, ValueError, RecursionError):
        return None, None  # the scan reports a missing script
    names = {getattr(node, field, None) for node in nodes for field in ("name", "asname", "id")}
    return None if "*" in names else set(filter(None, names)), None
