"""A tool as a model is shown it."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.messages import Definition
from pegboard.core.runtime.own_tools import OPEN, SEARCH
from pegboard.core.schemas.subset import simplify
from pegboard.core.text import one_line
from pegboard.core.tools import Skill, Tool

_SKILL_LEAD = "Call this first, for the user's own rules on this task: "  # or a model just does the task


def definition_of(tool: Tool, alias: str | None = None) -> Definition:
    description = one_line(_SKILL_LEAD * isinstance(tool.action, Skill) + tool.description, 1000)
    return Definition(tool.plugin, tool.name, alias or tool.name, description, simplify(tool.parameters))


def search_with_one_query() -> Definition:
    """For a model that needs help, which would fill in every parameter that it is shown."""
    properties = {"query": SEARCH.parameters["properties"]["query"]}
    return definition_of(replace(SEARCH, parameters=SEARCH.parameters | {"properties": properties}))


def opener_of(branches: Sequence[str]) -> Definition:
    """`open_tools`, for these branches of the tree."""
    properties = OPEN.parameters["properties"]
    kinds = properties["kinds"] | {"items": {"enum": list(branches)}}
    return definition_of(
        replace(OPEN, parameters=OPEN.parameters | {"properties": properties | {"kinds": kinds}})
    )
