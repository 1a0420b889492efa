"""A tool as a model is shown it."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.messages import Definition
from pegboard.core.runtime.own_tools import OPEN, SEARCH
from pegboard.core.schemas.subset import simplify
from pegboard.core.text import one_line
from pegboard.core.tools import Example, Skill, Tool

_SKILL_LEAD = "Call this first, for the user's own rules on this task: "  # or a model just does the task


def definition_of(tool: Tool, alias: str | None = None) -> Definition:
    description = one_line(_SKILL_LEAD * isinstance(tool.action, Skill) + tool.description, 1000)
    return Definition(tool.plugin, tool.name, alias or tool.name, description, simplify(tool.parameters))


def search_with_one_query() -> Definition:
    """For a model that needs help, which would fill in every parameter that it is shown."""
    properties = {"query": SEARCH.parameters["properties"]["query"]}
    return definition_of(replace(SEARCH, parameters=SEARCH.parameters | {"properties": properties}))


def search_in_english() -> Definition:
    """For a request that the embedder cannot read. A model follows the examples, and not the words alone."""
    examples = (
        Example("Mach das Radio lauter", {"query": "turn up the volume of the radio"}),
        Example("¿Cuánto cuesta hoy la gasolina?", {"query": "today's price of petrol"}),
    )
    description = (
        "Find the function for any action or live data, instead of saying that you cannot. "
        "Translate the request into English for the query."
    )
    return replace(search_with_one_query(), description=description, examples=examples)


def opener_of(branches: Sequence[str]) -> Definition:
    """`open_tools`, for these branches of the tree."""
    properties = OPEN.parameters["properties"]
    kinds = properties["kinds"] | {"items": {"enum": list(branches)}}
    return definition_of(
        replace(OPEN, parameters=OPEN.parameters | {"properties": properties | {"kinds": kinds}})
    )
