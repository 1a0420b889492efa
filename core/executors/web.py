"""`http` tools."""

import re
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import httpx

from pegboard.core.executors.templates import CallError, Template, as_text
from pegboard.core.tools import Http

_WITH_BODY = ("POST", "PUT", "PATCH")
_QUERY_MARK = re.compile(r"\?(?![^{]*\})")  # not one inside a variable's default


def build_request(http: Http, template: Template) -> httpx.Request:
    address, query = [*_QUERY_MARK.split(http.url.partition("#")[0], maxsplit=1), ""][:2]
    pairs = [template.fill(p, escape) for p in query.split("&") if p and not template.omitted_in(p)]
    headers = httpx.Headers({"User-Agent": "pegboard", "Accept": "*/*"})
    for name, text in http.headers.items():
        if not template.omitted_in(text):
            headers.update(httpx.Headers({name.encode(): header_value(name, template.fill(text))}))

    used = {name for text in (http.url, *http.headers.values()) for name in template.names_in(text)}
    rest = {name: value for name, value in template.arguments.items() if name not in used}
    if http.method not in _WITH_BODY:
        fixed = {unquote(pair.partition("=")[0]) for pair in pairs}
        if clash := sorted(fixed & rest.keys()):
            raise CallError(f"{clash[0]} is set by the tool and cannot be given.")
        for name, value in rest.items():
            values = value if isinstance(value, list) else [value]
            pairs += [
                urlencode({name: as_text(each)}, quote_via=quote) for each in values if each is not None
            ]

    url = _fill_address(address, template)
    if pairs:
        url += ("&" if "?" in url else "?") + "&".join(pairs)
    try:
        return httpx.Request(
            http.method, url, headers=headers, json=rest if http.method in _WITH_BODY else None
        )
    except httpx.InvalidURL as error:
        raise CallError(f"{http.url} does not give a valid address.") from error


def _fill_address(address: str, template: Template) -> str:
    if omitted := template.omitted_in(address):
        raise CallError(f"{omitted[0]} is needed: it is part of the address.")
    url = template.fill(address, escape)
    values = [template.arguments[name] for name in template.names_in(address)]
    check_address(url, template.fill(address, lambda _: "x"), values)
    return url


def check_address(url: str, neutral: str, values: list[Any]) -> None:
    """`url` was filled with `values`, and `neutral` with a letter for each."""
    if urlsplit(url)[:2] != urlsplit(neutral)[:2]:
        raise CallError("An argument cannot change the host.")
    if _steps(url) != _steps(neutral) or "" in values:
        raise CallError('An argument in the address cannot be empty or hold a "." or ".." step.')


def _steps(url: str) -> int:
    """Count the dot segments that a server could see, if it decoded the path before resolving it."""
    segments = re.split(r"[/\\]", unquote(unquote(urlsplit(url).path)))
    return sum(segment.partition(";")[0] in (".", "..") for segment in segments)


def escape(value: Any) -> str:
    return quote(as_text(value), safe="")


def header_value(name: str, value: str) -> bytes:
    if not value.strip().isprintable():
        raise CallError(f"The {name} header cannot hold a line break or a control character.")
    return value.strip().encode()
