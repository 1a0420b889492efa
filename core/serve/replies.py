"""What the control API answers, as its OpenAPI page describes it."""

from typing import Any

from pydantic import BaseModel


class Refusal(BaseModel):
    message: str
    hint: str


class Health(BaseModel):
    status: str
    indexed: bool


class PluginSummary(BaseModel):
    name: str
    description: str
    tools: int
    file: str


class Fault(BaseModel):
    file: str
    message: str
    hint: str


class Plugins(BaseModel):
    plugins: list[PluginSummary]
    problems: list[Fault]


class Found(BaseModel):
    plugin: str
    name: str
    score: float
    description: str


class Search(BaseModel):
    ranked: list[Found]
    offered: list[Found]
    named: list[Found]


_MEANINGS = {
    400: "The body is not JSON",
    401: "No token, or a wrong one",
    403: "A reader may not write",
    404: "No such plugin",
    409: "The name belongs to a file that the API does not manage",
    412: "The ETag does not match",
    413: "The body is too large",
    422: "The request or the manifest is not valid, or not allowed",
    429: "Too many requests",
    503: "The sign-on provider cannot be reached",
    507: "The change could not be stored",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {each: {"model": Refusal, "description": _MEANINGS[each]} for each in (401, 429, 503, *statuses)}
