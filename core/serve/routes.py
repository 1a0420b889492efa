"""The control API's routes."""

import asyncio
from pathlib import Path as File
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPBearer

from pegboard.core.manifests import documents
from pegboard.core.manifests.limits import ManifestError
from pegboard.core.retrieval.ranking import Hit
from pegboard.core.serve.errors import RequestError
from pegboard.core.serve.manifest_store import NAME, Conditions, etag_of
from pegboard.core.serve.replies import Fault, Found, Plugins, PluginSummary, Search, refusals
from pegboard.core.serve.service import Service
from pegboard.core.text import well_formed
from pegboard.core.tools import Plugin

MAX_QUERY = 4000
_MANIFEST: dict[str, Any] = {"content": {"application/json": {"schema": {"type": "object"}}}}
_EXAMPLE = {"name": "orders", "description": "List orders.", "http": {"url": "http://127.0.0.1:8080/orders"}}
_BODY = {"application/json": {"schema": {"type": "object"}, "example": {"tools": [_EXAMPLE]}}}
router = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])  # for the page: the gate checks it


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _conditions(
    if_match: Annotated[str | None, Header(description="The ETag that the plugin must still have")] = None,
    if_none_match: Annotated[str | None, Header(description="`*`: only if there is no such plugin")] = None,
) -> Conditions:
    return Conditions(if_match, if_none_match)


Held = Annotated[Service, Depends(_service)]
Expected = Annotated[Conditions, Depends(_conditions)]
Name = Annotated[str, Path(pattern=NAME)]


@router.get("/plugins", responses=refusals())
async def list_plugins(service: Held) -> Plugins:
    """Every plugin that is on, and every problem."""
    return _listed(service, list(service.catalogue.plugins.values()), None)


@router.get("/plugins/{name}", responses=refusals(404, 422) | {200: _MANIFEST})
async def get_plugin(name: str, request: Request, service: Held) -> Response:
    """For an admin, the manifest of NAME.json with its ETag. Otherwise the tools, without how they run."""
    content = await asyncio.to_thread(service.manifests.read, name)
    if content is not None and request.state.caller.is_admin:
        try:
            manifest = await asyncio.to_thread(documents.parse, content, ".json")
        except ManifestError as error:
            raise RequestError(422, error.message, error.hint, {"ETag": etag_of(content)}) from error
        return _json(manifest, content)
    named = service.catalogue.plugins.get(name)
    plugins = service.plugins_in(service.manifests.path(name)) if content else [named] if named else []
    if not plugins:
        raise RequestError(404, f"There is no plugin {name[:200]}.")
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "effect": tool.effect,
            "parameters": tool.parameters,
        }
        for plugin in plugins
        for tool in plugin.tools
    ]
    return _json({"name": name, "description": plugins[0].description, "tools": tools}, content)


@router.put(
    "/plugins/{name}",
    responses=refusals(400, 403, 404, 409, 412, 413, 422, 507) | {201: {"model": Plugins}},
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def put_plugin(
    name: Name, request: Request, response: Response, service: Held, expected: Expected
) -> Plugins:
    """Add or replace a plugin: `http` tools, an OpenAPI document, or a config of remote MCP servers."""
    content = await _body(request, service.settings.max_body_mb)
    # A client that hangs up must not leave a change half made.
    existed = await asyncio.shield(service.put(name, content, expected, request.state.caller.name))
    response.status_code, response.headers["ETag"] = 200 if existed else 201, etag_of(content)
    return _listed(service, service.plugins_in(path := service.manifests.path(name)), path)


@router.delete("/plugins/{name}", status_code=204, responses=refusals(403, 404, 409, 412, 422, 507))
async def delete_plugin(name: Name, request: Request, service: Held, expected: Expected) -> None:
    await asyncio.shield(service.delete(name, expected, request.state.caller.name))


@router.get("/search", responses=refusals(422))
async def search(q: Annotated[str, Query(max_length=MAX_QUERY)], service: Held) -> Search:
    """The 20 tools that fit best, and those of them that a model would be offered, in full or by name."""
    ranking = await service.search(q)
    ranked, offered, named = (
        list(map(_found, hits)) for hits in (ranking.hits, ranking.offered, ranking.named)
    )
    return Search(ranked=ranked, offered=offered, named=named)


async def _body(request: Request, megabytes: int) -> bytes:
    too_large = RequestError(413, f"A manifest may have {megabytes} MB.")
    if int(request.headers.get("content-length", 0)) > megabytes << 20:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > megabytes << 20:
            raise too_large
    try:
        await asyncio.to_thread(documents.parse, bytes(body), ".json")
    except ManifestError as error:
        raise RequestError(400, error.message, error.hint) from error
    return bytes(body)


def _json(value: Any, content: bytes | None) -> Response:
    headers = {} if content is None else {"ETag": etag_of(content)}
    return Response(msgspec.json.encode(value), headers=headers, media_type="application/json")


def _listed(service: Service, plugins: list[Plugin], only: File | None) -> Plugins:
    return Plugins(
        plugins=[
            PluginSummary(
                name=each.name,
                description=each.description,
                tools=len(each.tools),
                file=well_formed(each.path.name),
            )
            for each in plugins
        ],
        problems=[
            Fault(
                file=File(each.path).name,
                message=service.without_paths(each.message),
                hint=service.without_paths(each.hint),
            )
            for each in service.catalogue.problems
            if only in (None, File(each.path))
        ],
    )


def _found(hit: Hit) -> Found:
    tool = hit.tool
    return Found(
        plugin=tool.plugin, name=tool.name, score=round(hit.score, 4), description=tool.description[:400]
    )
