"""The HTTP transports, with every request of the SDK led through the egress layer."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from pegboard.core.egress.client import Egress, EgressError, Permit
from pegboard.core.mcp.stdio import MAX_MESSAGE


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        is_stream = "event-stream" in self._response.headers.get("content-type", "")  # each event is capped
        try:
            async for chunk in self._response.aiter_bytes():
                if (size := size + len(chunk)) > MAX_MESSAGE and not is_stream:
                    raise httpx2.ReadError(f"The reply passed {MAX_MESSAGE >> 20} MB.")
                yield chunk
        except httpx.HTTPError as error:
            raise httpx2.ReadError(f"The reply was cut short: {error}") from error

    async def aclose(self) -> None:
        await self._response.aclose()


class ThroughEgress(httpx2.AsyncBaseTransport):
    """The SDK speaks httpx2."""

    def __init__(
        self, egress: Egress, permit: Permit, answered: Callable[[httpx.Response], None] = lambda _: None
    ) -> None:
        self._egress = egress
        self._permit = permit
        self._answered = answered

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = [pair for pair in request.headers.raw if pair[0].lower() != b"accept-encoding"]
        ours = httpx.Request(request.method, str(request.url), headers=headers, content=await request.aread())
        try:
            response = await self._egress.open(ours, self._permit)
        except EgressError as error:
            raise httpx2.ConnectError(error.message) from error
        self._answered(response)
        decoded = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
        return httpx2.Response(response.status_code, headers=decoded, stream=_Body(response))


@asynccontextmanager
async def remote(
    url: str, headers: dict[str, str], auth: httpx2.Auth | None, transport: ThroughEgress, *, sse: bool
) -> AsyncIterator[tuple[Any, Any]]:
    def client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=transport, headers=headers, auth=auth, timeout=None)

    if sse:
        async with sse_client(url, httpx_client_factory=client, max_sse_event_size=MAX_MESSAGE) as streams:
            yield streams
        return
    async with (
        client() as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=MAX_MESSAGE) as streams,
    ):
        yield streams
