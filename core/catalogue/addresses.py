"""Finding out what an address holds: a document to save, or an MCP server."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path, PurePosixPath

import httpx

from pegboard.core.catalogue.adding import add_document, add_servers, name_of_address
from pegboard.core.config import Config
from pegboard.core.egress.client import Egress, Permit, read_body
from pegboard.core.egress.log import EgressLog
from pegboard.core.egress.reach import Reach, is_local, origin_of
from pegboard.core.errors import PegboardError
from pegboard.core.manifests.documents import PARSERS
from pegboard.core.manifests.limits import MAX_BYTES
from pegboard.core.variables import Variables

SECONDS = 60


async def add_address(config: Config, folder: Path, url: str, name: str, headers: Mapping[str, str]) -> Path:
    variables = Variables()

    def admits(origin: str) -> bool:
        return is_local(origin_of(url)) or not is_local(origin)

    try:
        sent = {key: variables.expand(value) for key, value in headers.items()}
        request = httpx.Request("GET", url, headers={"User-Agent": "pegboard"} | sent)
        async with (
            asyncio.timeout(SECONDS),
            aclosing(Egress(Reach(config.offline), EgressLog(config.folders.logs))) as egress,
        ):
            permit = Permit("plugins add", admits, variables.hide)
            async with aclosing(
                await egress.send(request, permit, repeatable=True, seconds=SECONDS)
            ) as reply:
                is_stream = "event-stream" in reply.headers.get("content-type", "")
                content = await read_body(reply, MAX_BYTES) if reply.is_success and not is_stream else b""
    except (httpx.InvalidURL, UnicodeError) as error:
        raise PegboardError(f"That is not a web address: {error}") from error
    except TimeoutError as error:
        raise PegboardError(f"{url} did not answer within {SECONDS} s.") from error
    if len(content) > MAX_BYTES:
        raise PegboardError(f"{url} gives more than {MAX_BYTES >> 20} MB.")
    if content and (saved := add_document(folder, url, content, name)):
        return saved
    is_page = reply.is_success and "html" in reply.headers.get("content-type", "")
    if is_page or PurePosixPath(request.url.path).suffix.lower() in PARSERS:
        what = "a web page" if is_page else f"HTTP {reply.status_code}"
        raise PegboardError(
            f"{url} gives {what}.", "Name an OpenAPI document, a manifest or an MCP endpoint."
        )
    name = name or name_of_address(url)
    entry = {"type": "sse" if is_stream and request.url.path.endswith("sse") else "http", "url": url}
    return add_servers(folder, name, {name: entry | ({"headers": headers} if headers else {})})
