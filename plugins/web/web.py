"""The web plugin's tools."""

import asyncio
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from pegboard.core import kit

from . import download
from .addresses import SETTING, url_from
from .readable import readable

MAX_TEXT = 200_000
MAX_RESULTS = 5


class Options(Struct, forbid_unknown_fields=True):
    searxng: str = ""
    allow: tuple[str, ...] = ()


class Hit(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class Hits(Struct):
    """SearXNG's reply, and our result."""

    results: list[Hit]
    unresponsive_engines: list[Any] = []


def options() -> Options:
    try:
        return msgspec.convert(kit.options("web"), Options)
    except msgspec.ValidationError as error:
        raise ValueError(
            f"{error}, {SETTING}. `searxng` is an address, and `allow` a list of hosts."
        ) from error


async def fetch_page(url: str) -> str:
    page = await download.download(url_from(url), options().allow)
    title, text = readable(page)
    source = f"{kit.one_line(title, 200)} ({page.url})" if title else page.url
    if not text:
        return f"{source} has no text. It may need JavaScript, which is not run."
    cut = f"\n[Cut at the limit of {download.MAX_BYTES // 10**6} MB.]" * page.is_cut
    if len(text) > MAX_TEXT:
        cut = f"\n[Cut at the limit of {MAX_TEXT:,} characters.]"
    return f"{source} says:\n{text[:MAX_TEXT]}{cut}"


async def search_web(query: str) -> dict[str, Any]:
    if not (wanted := kit.one_line(query, 500)):
        raise ValueError("Say what to search for.")
    reply = await asked(wanted)
    hits = [
        Hit(hit.url, kit.one_line(hit.title or hit.url, 100), kit.one_line(hit.content or "", 200))
        for hit in reply.results
        if hit.url
    ][:MAX_RESULTS]
    if not hits and reply.unresponsive_engines:
        raise ValueError("SearXNG found nothing, and some of its engines did not answer. Try again later.")
    lines = [f"{n}. {hit.title} ({hit.url})\n{hit.content}".rstrip() for n, hit in enumerate(hits, 1)]
    heading = f'The web has {"these pages" if hits else "nothing"} on "{wanted}"{":" if hits else "."}'
    return {"results": msgspec.to_builtins(hits), "summary": "\n".join([heading, *lines])}


async def asked(query: str) -> Hits:
    """The user chose this server, so it may be a private one."""
    try:
        server = httpx.URL(options().searxng.strip())
    except httpx.InvalidURL:
        server = httpx.URL()
    if server.scheme not in ("http", "https") or not server.host:
        raise ValueError(f'Searching needs a SearXNG server. Set searxng = "https://HOST" {SETTING}.')
    path = server.path.rstrip("/").removesuffix("/search") + "/search"
    url = server.copy_with(path=path).copy_merge_params({"q": query, "format": "json"})
    try:
        async with asyncio.timeout(download.SECONDS):
            reply = await kit.http_get(str(url), download.MAX_BYTES)
    except TimeoutError as error:
        raise ValueError(f"SearXNG did not answer within {download.SECONDS:g} s.") from error
    if reply.status != 200:
        hint = " Add json to `search.formats` in its settings.yml." * (reply.status == 403)
        raise ValueError(f"SearXNG answered HTTP {reply.status} {reply.reason}.{hint}")
    try:
        return msgspec.json.decode(reply.body, type=Hits)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(
            f"{server.host} did not answer as SearXNG does. Check `searxng` {SETTING}."
        ) from error


async def open_result(found: Any = None, number: int = 1) -> str:
    try:
        hits = msgspec.convert(found, Hits).results
    except msgspec.ValidationError as error:
        raise ValueError("That is not the result of a search. Search the web first.") from error
    if number > len(hits):
        raise ValueError(f"There is no result {number}: the search gave {len(hits)}.")
    return await fetch_page(hits[number - 1].url or "")
