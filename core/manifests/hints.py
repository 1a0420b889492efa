"""Completing Python tools from their functions' signatures and docstrings. No code of a plugin runs."""

import functools
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pegboard.core.manifests.entries import check_choices
from pegboard.core.manifests.limits import MAX_PROBLEMS, ManifestError
from pegboard.core.tools import Plugin, Problem, Python, Tool

if TYPE_CHECKING:
    from pegboard.core.manifests.signatures import Script


def with_hints(plugin: Plugin) -> tuple[Plugin, list[Problem]]:
    """A tool with a problem stays as far as it could be completed, so that a call can say what is wrong."""
    if not any(isinstance(tool.action, Python) and tool.action.hinted for tool in plugin.tools):
        return plugin, []
    from pegboard.core.manifests.signatures import Script

    script_at = functools.cache(Script)
    tools, problems = [], []
    for tool in plugin.tools:
        if isinstance(action := tool.action, Python) and action.hinted:
            try:
                tool = _completed(tool, action, script_at(action.script))
                _check(tool, action, script_at(action.script))
            except ManifestError as error:
                message, place = f'Tool "{tool.name}": {error.message}', ("tools", tool.name, "python")
                problems.append(Problem(str(plugin.path), message, error.hint, place=place))
        tools.append(tool)
    return replace(plugin, tools=tuple(tools)), problems[:MAX_PROBLEMS]


def _completed(tool: Tool, action: Python, script: "Script") -> Tool:
    if not (function := script.function(action.function)):
        return tool
    found = {"description": function.description, "parameters": function.parameters}
    return replace(tool, **{key: found[key]() for key in action.hinted})


def _check(tool: Tool, action: Python, script: "Script") -> None:
    if script.is_missing:  # the scan reports that
        return
    if "description" in action.hinted and not tool.description:
        hint = f"Write one, or a docstring in the `def {action.function}` of {action.script.name}."
        raise ManifestError("It needs a `description`.", hint)
    check_choices(tool.choices, tool.parameters)
