"""Small OpenAPI documents, and the requests that their tools make."""

from pathlib import Path

from pegboard.core.executors.operations import build_request
from pegboard.core.executors.templates import Template
from pegboard.core.manifests.openapi.document import read_openapi
from pegboard.core.schemas.validation import argument_fault

BASE = "http://127.0.0.1:9/v1"
TEXT = {"type": "string"}


def api(paths, **top):
    head = {} if "swagger" in top else {"openapi": "3.0.3", "servers": [{"url": BASE}]}
    return head | {"paths": paths} | top


def read(document):
    return read_openapi(document, "shop", Path("shop.json"))


def tool_of(operation, path="/x", method="post", **top):
    _, [tool], problems = read(api({path: {method: operation}}, **top))
    assert not problems
    return tool


def parameter(name, place, schema=None, **fields):
    return {"name": name, "in": place, "schema": schema or {}, **fields}


def body(schema, media="application/json"):
    return {"requestBody": {"required": True, "content": {media: {"schema": schema}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def request_of(tool, /, **arguments):
    """Built, and never sent."""
    assert argument_fault(tool.parameters, arguments) is None
    request = build_request(tool.action, Template(tool, arguments))
    request.read()
    return request
