import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from support.toolbox import call_once, calling, entry, write_plugin


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        target = self.path.partition("/redirect?to=")[2]
        self.send_response(302 if target else 404 if "missing" in self.path else 200)
        self.send_header("Location", unquote(target))
        self.send_header("Set-Cookie", "session=1")
        self.end_headers()
        with suppress(OSError):
            while self.path == "/endless":
                self.wfile.write(b"x" * 65536)
            self.wfile.write(json.dumps({"path": self.path, "body": body, **self.headers}).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving() as running:
        yield running


async def test_arguments_fill_the_path_then_the_query(tmp_path, server):
    tool = entry(takes="abcd", http={"url": server.url + "/x/{a}?b={b}&c={c}&fixed=1"})
    outcome = await call_once(tmp_path, tool, a="é/?#", b="1&z=2", d=[True, "x y"])
    assert outcome.data["path"] == "/x/%C3%A9%2F%3F%23?b=1%26z%3D2&fixed=1&d=true&d=x%20y"


async def test_a_post_has_a_json_body(tmp_path, server):
    tool = entry(takes="ab", http={"url": server.url + "/{a}", "method": "post"})
    outcome = await call_once(tmp_path, tool, a=1, b={"c": None})
    assert (outcome.data["path"], json.loads(outcome.data["body"])) == ("/1", {"b": {"c": None}})


@pytest.mark.parametrize(
    "arguments",
    [{"a": value} for value in ("..", ".", "../admin", "%2e%2e", "x\\..\\y", "", None)]
    + [{"a": "x", "b": "1\r\nEvil: 1"}, {"a": "x", "fixed": 2}],
)
async def test_an_argument_cannot_reshape_the_request(tmp_path, server, arguments):
    tool = entry(takes="ab", http={"url": server.url + "/x/{a}/y?fixed=1", "headers": {"X-B": "{b}"}})
    assert not (await call_once(tmp_path, tool, **arguments)).ok
    assert server.paths == []


async def test_secrets_are_sent_but_never_shown(tmp_path, server, monkeypatch):
    monkeypatch.setenv("TOKEN", 'sesame/"+=')
    monkeypatch.setenv("BASE", server.url)
    http = {"url": "${BASE}/missing?key=${TOKEN}", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    outcome = await call_once(tmp_path, entry(http=http))
    assert "sesame" in server.paths[0]
    assert outcome.content.startswith("HTTP 404 Not Found")
    assert "Bearer ${TOKEN}" in outcome.content
    assert "sesame" not in outcome.content


async def test_redirects_stay_within_the_origin_and_carry_no_cookies(tmp_path, server):
    tool = entry(takes=["to"], http={"url": server.url + "/redirect"})
    moved = (await call_once(tmp_path, tool, to="/moved")).data
    assert (moved["path"], moved.get("Cookie")) == ("/moved", None)
    with serving() as other:
        assert "another origin" in (await call_once(tmp_path, tool, to=other.url)).content
        assert other.paths == []


async def test_an_endless_reply_is_cut(tmp_path, server):
    outcome = await call_once(tmp_path, entry(http={"url": server.url + "/endless"}))
    assert outcome.content.endswith("[Cut: the output passed 1 MB.]")


@pytest.mark.parametrize("offline", [True, False])
async def test_offline_allows_loopback_only(tmp_path, server, monkeypatch, offline):
    monkeypatch.setenv("http_proxy", server.url)  # the "remote" request goes no further than this
    monkeypatch.setenv("no_proxy", "")
    write_plugin(
        tmp_path, entry("far", http={"url": "http://shop.invalid/a"}), entry(http={"url": server.url})
    )
    async with calling(tmp_path, offline=offline) as call:
        assert (await call("p.t")).ok
        assert ("--offline" in (await call("p.far")).content) == offline
    assert server.paths == (["/"] if offline else ["/", "http://shop.invalid/a"])


async def test_a_remote_schema_is_never_fetched(tmp_path, server):
    tool = entry(parameters={"properties": {"a": {"$ref": server.url + "/schema#/a"}}})
    assert (await call_once(tmp_path, tool, a=1)).ok
    assert server.paths == []
