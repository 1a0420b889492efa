"""The request for an operation of an OpenAPI document."""

import base64
import re
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import httpx

from pegboard.core.executors import styles
from pegboard.core.executors.templates import CallError, Template, as_text
from pegboard.core.executors.web import check_address, escape, header_value
from pegboard.core.operations import MULTIPART, URLENCODED, Credential, Operation, Slot, is_json

Given = list[tuple[Slot, Any]]
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_IN_COOKIE = "!#$%&'()*+/:<=>?@[]^`{|}"
_FILE_NAME_ARGUMENTS = ("filename", "file_name", "fileName")


def build_request(operation: Operation, template: Template) -> httpx.Request:
    arguments = template.arguments
    given: Given = [
        (slot, arguments[slot.argument]) for slot in operation.slots if slot.argument in arguments
    ]
    if operation.open_body:
        taken = {slot.argument for slot in operation.slots}
        given += [(Slot(name, "field", name), arguments[name]) for name in arguments if name not in taken]
    url = _url(operation, template, given)
    secrets = _secrets(operation, template)
    if query := _query(operation, given, secrets, urlsplit(url).query):
        url += ("&" if "?" in url else "?") + query
    headers = _headers(operation, template, given + secrets)
    body = _body(operation, given + secrets)
    if "content" in body:
        headers.setdefault("Content-Type", operation.media)
    try:
        return httpx.Request(operation.method, url, headers=headers, **body)
    except httpx.InvalidURL as error:
        raise CallError(f"{operation.base}{operation.path} does not give a valid address.") from error


def _url(operation: Operation, template: Template, given: Given) -> str:
    base = template.expand(operation.base).strip().rstrip("/")
    if not (parts := re.fullmatch(r"(?i)https?://[^/?#\s]+(/[^?#]*)?", base)):
        hint = "It starts with http:// or https:// and has no query."
        raise CallError(f"{operation.base} does not give a base URL.", hint)
    base += "" if parts[1] else operation.prefix
    values = {
        slot.name: styles.inline(slot, value, escape)
        for slot, value in given
        if slot.place == "path" and value is not None
    }
    for slot in operation.slots:
        if slot.place == "path" and slot.name not in values:
            raise CallError(f"{slot.argument} is needed: it is part of the address.")
    url = base + _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), operation.path)
    check_address(url, base + _PLACEHOLDER.sub("x", operation.path), list(values.values()))
    return url


def _query(operation: Operation, given: Given, secrets: Given, fixed: str) -> str:
    reserved = {unquote(pair.partition("=")[0]) for pair in fixed.split("&") if pair}
    reserved |= {each.name for together in operation.security for each in together if each.place == "query"}
    pairs = _pairs(given, "query", escape)
    if clash := sorted(reserved & {unquote(name) for name, _ in pairs}):  # the keys of an object are free
        raise CallError(f"{clash[0]} is set by the tool and cannot be given.")
    return "&".join(map("=".join, pairs + _pairs(secrets, "query", escape)))


def _pairs(given: Given, place: str, write: styles.Write = as_text) -> list[tuple[str, str]]:
    return [
        pair
        for slot, value in given
        if slot.place == place and value is not None
        for pair in styles.pairs(slot, value, write)
    ]


def _headers(operation: Operation, template: Template, given: Given) -> httpx.Headers:
    texts = [("User-Agent", "pegboard"), ("Accept", "application/json, */*;q=0.8")]
    texts += [
        (slot.name, styles.inline(slot, value))
        for slot, value in given
        if slot.place == "header" and value is not None
    ]
    texts += [(name, template.expand(text)) for name, text in operation.headers.items()]
    cookies = _pairs(given, "cookie", lambda value: quote(as_text(value), safe=_IN_COOKIE))
    if cookies:
        own = [text for name, text in texts if name.lower() == "cookie"]
        texts.append(("Cookie", "; ".join([*own, *map("=".join, cookies)])))
    last = {name.lower(): (name.encode(), header_value(name, text)) for name, text in texts}
    return httpx.Headers(list(last.values()))


def _secrets(operation: Operation, template: Template) -> Given:
    """The fullest set of credentials that the environment has."""
    own = {name.lower() for name in operation.headers}
    usable: list[Given] = []
    lacking: list[str] = []
    for together in operation.security:
        wanted = [each for each in together if each.place != "header" or each.name.lower() not in own]
        texts = [(each, _expanded(each, template)) for each in wanted]
        if missing := [each.text for each, text in texts if not text and not each.optional]:
            names = [name for text in missing for name in re.findall(r"\$\{(\w+)", text)]
            lacking.append(" and ".join(dict.fromkeys(names)))
        else:
            usable.append(
                [(Slot("", c.place, c.name), _spelled(c, text, template)) for c, text in texts if text]
            )
    if lacking and not usable:
        raise CallError(
            f"The environment variable {', or else '.join(dict.fromkeys(lacking))} is not set.",
            "Set it to the API's credential and start Pegboard again.",
        )
    return max(usable, key=len, default=[])


def _expanded(credential: Credential, template: Template) -> str:
    try:
        return template.expand(credential.text).strip()
    except CallError:
        return ""


def _spelled(credential: Credential, text: str, template: Template) -> str:
    # A server may echo the token without its "Bot", or the password without its user.
    core = text.partition(":")[2] if credential.kind == "basic" else text.split()[-1]
    if len(core) >= 6 and template.hide(core) == core:
        template.conceal(core, credential.text if "${" in credential.text else "[hidden]")
    if credential.kind == "basic":
        encoded = base64.b64encode((text if ":" in text else f"{text}:").encode()).decode()
        template.conceal(encoded, "[hidden]")
        return f"Basic {encoded}"
    if credential.kind == "bearer" and not text.lower().startswith("bearer "):
        return f"Bearer {text}"
    return text


def _body(operation: Operation, given: Given) -> dict[str, Any]:
    """The body, as the keyword arguments of a request."""
    fields = [(slot, value) for slot, value in given if slot.place == "field"]
    for whole in (value for slot, value in given if slot.place == "body"):
        if is_json(operation.media):
            return {"content": styles.as_json(whole).encode()}
        if operation.media not in (URLENCODED, MULTIPART) or not isinstance(whole, dict):
            return {"content": as_text(whole).encode()}
        fields = [(Slot(name, "field", name), value) for name, value in whole.items()] + fields
    if not fields and not operation.needs_body:
        return {}
    if operation.media == MULTIPART:
        return {"files": _parts(fields)}
    if operation.media == URLENCODED:
        return {"content": urlencode(_pairs(fields, "field")).encode()}
    return {"content": styles.as_json({slot.name: value for slot, value in fields}).encode()}


def _parts(fields: Given) -> list[tuple[str, tuple[str | None, bytes, str | None]]]:
    """A file's part holds the argument's text. No argument is ever read as a path on this machine."""
    file_name = next((as_text(v) for slot, v in fields if slot.name in _FILE_NAME_ARGUMENTS and v), None)
    parts: list[tuple[str, tuple[str | None, bytes, str | None]]] = []
    for slot, value in fields:
        if isinstance(value, dict):
            parts.append((slot.name, (None, styles.as_json(value).encode(), "application/json")))
        else:
            called = (file_name or slot.name) if slot.style == "file" else None
            parts += [
                (name, (called, text.encode(), None)) for name, text in _pairs([(slot, value)], "field")
            ]
    return parts
