"""The HTTP that `http` tools send."""

import http.cookiejar
import ipaddress
from typing import NamedTuple

import httpx

from pegboard.core.errors import PegboardError

MAX_REDIRECTS = 5


class EgressError(PegboardError):
    """A request was refused here, or got no reply."""


class Reply(NamedTuple):
    status: int
    reason: str
    body: bytes
    encoding: str


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Egress:
    def __init__(self, offline: bool) -> None:
        self._offline = offline
        self._clients: dict[bool, httpx.AsyncClient] = {}

    async def send(self, request: httpx.Request, limit: int) -> Reply:
        """Follow redirects within the origin, and stop reading once past `limit` bytes."""
        local = is_loopback(request.url.host)
        if self._offline and not local:
            raise EgressError("--offline allows no host but this machine.")
        try:
            for _ in range(MAX_REDIRECTS + 1):
                response = await self._client(local).send(request, stream=True)
                try:
                    if response.next_request is None:
                        return await _read(response, limit)
                finally:
                    await response.aclose()
                if _origin(response.next_request.url) != _origin(request.url):
                    target = _origin(response.next_request.url)
                    raise EgressError(f"The server redirected to another origin, {target}: not followed.")
                request = response.next_request
        except httpx.HTTPError as error:
            reason = str(error) or type(error).__name__
            raise EgressError(f"The request to {_origin(request.url)} failed: {reason}") from error
        raise EgressError(f"The server redirected more than {MAX_REDIRECTS} times.")

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    def _client(self, local: bool) -> httpx.AsyncClient:
        if local not in self._clients:
            no_cookies = http.cookiejar.CookieJar(http.cookiejar.DefaultCookiePolicy(allowed_domains=[]))
            # With a transport of its own, a client takes no proxy from the environment.
            direct = httpx.AsyncHTTPTransport() if local else None
            self._clients[local] = httpx.AsyncClient(transport=direct, cookies=no_cookies, timeout=None)
        return self._clients[local]


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


async def _read(response: httpx.Response, limit: int) -> Reply:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            break
    return Reply(response.status_code, response.reason_phrase, bytes(body), response.encoding or "utf-8")
