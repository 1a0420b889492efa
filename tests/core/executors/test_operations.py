import json
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pegboard.core.executors.operations import build_request
from pegboard.core.executors.templates import CallError, Template
from support.openapi import BASE, TEXT, api, body, parameter, read, request_of, tool_of

SCHEMES = {
    "key": {"type": "apiKey", "in": "query", "name": "k"},
    "jwt": {"type": "http", "scheme": "Bearer"},
    "login": {"type": "http", "scheme": "basic"},
}


def secured(*names, **operation):
    security = [{name: []} if name else {} for name in names]
    return tool_of(operation, security=security, components={"securitySchemes": SCHEMES})


def test_each_argument_goes_to_its_place_though_names_clash():
    listed = [parameter("id", place) for place in ("query", "header", "cookie")]
    item = {
        "parameters": [parameter("id", "path")],
        "put": {"parameters": listed} | body({"properties": {"id": {}}}),
    }
    [tool] = read(api({"/x/{id}": item}))[1]
    request = request_of(tool, id="a/é", query_id="b&c", header_id=True, cookie_id="d; e", body_id=None)
    assert str(request.url) == f"{BASE}/x/a%2F%C3%A9?id=b%26c"
    assert (request.headers["id"], request.headers["cookie"]) == ("true", "id=d%3B%20e")
    assert (request.headers["content-type"], json.loads(request.content)) == (
        "application/json",
        {"id": None},
    )


@pytest.mark.parametrize(
    ("place", "fields", "value", "end"),
    [
        ("query", {}, [1, 2], "?a=1&a=2"),
        ("query", {}, {"k": 1}, "?k=1"),
        ("query", {"explode": False}, [1, "x,y"], "?a=1,x%2Cy"),
        ("query", {"style": "pipeDelimited"}, [1, 2], "?a=1%7C2"),
        ("query", {"style": "deepObject"}, {"k": [1]}, "?a%5Bk%5D%5B0%5D=1"),
        ("query", {"content": {"application/json": {}}}, [1], "?a=%5B1%5D"),
        ("path", {}, {"k": 1}, "/k,1"),
        ("path", {"style": "label", "explode": True}, [1, 2], "/.1.2"),
        ("path", {"style": "matrix", "explode": True}, [1, 2], "/;a=1;a=2"),
    ],
)
def test_styles(place, fields, value, end):
    tool = tool_of({"parameters": [parameter("a", place, **fields)]}, "/x/{a}" if place == "path" else "/x")
    assert str(request_of(tool, a=value).url) == f"{BASE}/x{end}"


def test_swagger_forms_and_a_token_that_the_model_never_sees(monkeypatch):
    monkeypatch.setenv("SHOP_OAUTH", "t0ken")
    listed = [
        {"name": "token", "in": "header", "type": "string", "required": True},
        {"name": "ids", "in": "query", "type": "array"},
        {"name": "tags", "in": "formData", "type": "array", "collectionFormat": "multi"},
    ]
    top = {"host": "127.0.0.1:9", "schemes": ["http"], "basePath": "/v1", "security": [{"oauth": []}]}
    tool = tool_of(
        {"parameters": listed}, swagger="2.0", securityDefinitions={"oauth": {"type": "oauth2"}}, **top
    )
    request = request_of(tool, ids=[1, 2], tags=["a b", "c"])
    assert list(tool.parameters["properties"]) == ["ids", "tags"]
    assert (str(request.url), request.content) == (f"{BASE}/x?ids=1,2", b"tags=a+b&tags=c")
    assert (request.headers["authorization"], request.headers["token"]) == ("Bearer t0ken", "t0ken")


def test_other_bodies():
    assert request_of(tool_of(body({"type": "array"})), body=[1]).content == b"[1]"
    assert request_of(tool_of(body(TEXT, "text/csv")), body="a,b").content == b"a,b"
    open_ended = tool_of(body({"properties": {"a": {}}, "additionalProperties": True}))
    assert request_of(open_ended, b=1).content == b'{"b":1}'
    upload = tool_of(body({"properties": {"f": TEXT | {"format": "binary"}}}, "multipart/form-data"))
    request = request_of(upload, f="notes.txt")
    assert request.headers["content-type"].startswith("multipart/form-data; boundary=")
    assert b'filename="f"' in request.content and b"\r\n\r\nnotes.txt\r\n" in request.content


def test_credentials_come_from_the_environment_and_are_hidden(monkeypatch):
    with pytest.raises(CallError, match="SHOP_KEY, or else SHOP_LOGIN is not set"):
        request_of(secured("key", "login"))
    assert "authorization" not in request_of(secured("", "login")).headers
    monkeypatch.setenv("SHOP_LOGIN", "ann:opensesame")
    template = Template(tool := secured("", "key", "login"), {})
    sent = build_request(tool.action, template).headers["authorization"]
    assert sent == "Basic YW5uOm9wZW5zZXNhbWU="
    assert template.hide(f"{sent} opensesame") == "Basic [hidden] ${SHOP_LOGIN}"
    monkeypatch.setenv("SHOP_KEY", "a&b")
    keyed = secured("key", parameters=[parameter("k", "query"), parameter("filter", "query")])
    assert request_of(keyed).url.query == b"k=a%26b"
    with pytest.raises(CallError, match="set by the tool"):
        request_of(keyed, filter={"k": "mine"})


def test_an_overlay_replaces_the_base_and_the_credential(monkeypatch):
    monkeypatch.setenv("MINE", "s3cret")
    tool = secured("jwt")
    action = tool.action.overridden("http://127.0.0.1:8", {"JWT": "${MINE}"}, {"X-Org": "7"})
    assert action.describe() == "POST http://127.0.0.1:8/x [X-Org: 7] [Authorization: ${MINE}]"
    assert request_of(replace(tool, action=action)).headers["authorization"] == "Bearer s3cret"
    by_header = replace(tool, action=tool.action.overridden("", {}, {"authorization": "Own ${MINE}"}))
    assert request_of(by_header).headers.get_list("authorization") == ["Own s3cret"]


def test_servers(monkeypatch):
    own = {"servers": [{"url": "http://127.0.0.1:{port}/", "variables": {"port": {"default": 8}}}]}
    assert str(request_of(tool_of(own)).url) == "http://127.0.0.1:8/x"
    relative = tool_of({}, servers=[{"url": "/api"}])
    with pytest.raises(CallError, match="SHOP_BASE_URL"):
        request_of(relative)
    monkeypatch.setenv("SHOP_BASE_URL", "http://127.0.0.1:7/")
    assert str(request_of(relative).url) == "http://127.0.0.1:7/api/x"
    assert str(request_of(tool_of(own)).url) == "http://127.0.0.1:7/x"


def test_a_document_cannot_name_a_variable_or_offer_the_host(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    operation = {"parameters": [parameter("Host", "header")]}
    tool = tool_of(operation, "/${SECRET}", servers=[{"url": BASE + "/}${SECRET}"}])
    assert unquote(str(request_of(tool).url)) == BASE + "/}${SECRET}/${SECRET}"
    assert tool.parameters["properties"] == {}


PIECES = st.lists(st.sampled_from([".", "..", "/", "\\", "%2e", "@", "?", "#", ";", "a", "\n"]), max_size=4)
VALUES = PIECES.map("".join) | PIECES


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(VALUES, VALUES, st.sampled_from(["simple", "label", "matrix"]))
def test_no_argument_changes_the_host_or_climbs_the_path(a, b, style):
    tool = tool_of({"parameters": [parameter("a", "path", style=style)]}, "{a}{b}/end")
    try:
        url = build_request(tool.action, Template(tool, {"a": a, "b": b})).url
    except CallError as error:
        assert "step" in error.message
        return
    _, first, middle, last = url.raw_path.decode().split("/")
    assert (url.netloc, first, last) == (b"127.0.0.1:9", "v1", "end")
    assert not {".", ".."} & set(unquote(unquote(middle)).replace("\\", "/").split("/"))
