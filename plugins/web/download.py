"""Getting a page whose address a model chose.

`kit.http_get` does not serve: it trusts its address, and follows no redirect to another site.
"""

import asyncio
import functools
import socket
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import NamedTuple

import httpx

from pegboard.core import kit

from . import addresses

MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5
SECONDS = 15.0
CONNECT_SECONDS = 5
_HEADERS = {
    "User-Agent": "pegboard",
    "Accept": "text/html, text/*;q=0.9, */*;q=0.1",
    "Accept-Encoding": "gzip",
}


class Download(NamedTuple):
    url: str  # after redirects
    kind: str  # the media type, or nothing
    charset: str | None
    body: bytes
    is_cut: bool


async def download(url: httpx.URL, allowed: Sequence[str]) -> Download:
    try:
        async with asyncio.timeout(SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                async with aclosing(await _opened(url, allowed)) as response:
                    if not response.has_redirect_location:
                        return await _read(url, response)
                url = addresses.checked(url.join(response.headers["Location"]))
    except TimeoutError as error:
        raise ValueError(f"{url.host} did not send the page within {SECONDS:g} s.") from error
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        raise ValueError(f"Could not fetch {url}: {str(error) or type(error).__name__}") from error
    raise ValueError(f"The page redirected more than {MAX_REDIRECTS} times.")


@functools.cache
def _transport() -> httpx.AsyncHTTPTransport:
    # Connections are pooled by address, so a kept one could serve a name that its certificate lacks.
    return httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))


async def _opened(url: httpx.URL, allowed: Sequence[str]) -> httpx.Response:
    kit.check_online(url.host)  # before the name is looked up, which is traffic too
    name = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    resolved = list(dict.fromkeys(str(each[4][0]) for each in found))
    addresses.check_reach(url, resolved, allowed)

    async def sent(address: str) -> httpx.Response:
        """To an address that was checked: a second look-up of the name could give another."""
        request = httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers=_HEADERS | {"Host": url.netloc.decode()},
            extensions={"sni_hostname": name, "timeout": {"connect": CONNECT_SECONDS}},
        )
        return await _transport().handle_async_request(request)

    for address in resolved[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await sent(address)
    return await sent(resolved[-1])


async def _read(url: httpx.URL, response: httpx.Response) -> Download:
    if not response.is_success:
        raise ValueError(f"{url} answered HTTP {response.status_code} {response.reason_phrase}.")
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if kind and not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise ValueError(f"{url} is {kind}, not a page of text.")
    # Layers of compression could unpack to any size in one step.
    if response.headers.get("Content-Encoding", "").lower() not in ("", "identity", "gzip", "deflate"):
        raise ValueError(f"{url} is compressed in a way that was not asked for.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            break
    return Download(str(url), kind, response.charset_encoding, bytes(body[:MAX_BYTES]), len(body) > MAX_BYTES)
