"""Every request here goes to a server that the test starts. Other addresses meet only pure functions."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from pegboard.core.manifests.inspection import inspect
from pegboard.plugins.web import addresses, download, web
from support.plugins import write_settings
from support.toolbox import calling, scanned

PAGE = """<!doctype html><title>Café  hours</title><style>p {}</style>
<nav><a href="/">Home</a><button>Menu</button></nav>
<main><h1>Opening</h1><p>We open at <b>nine</b>,
and close at five &amp; a half.<script>track()</script><p hidden>Secret
<ul><li>Tea<li><p>Crêpes</ul>
<table><tr><th>Day</th> <th>Hours<tr><td>Mon<td>9</table>
<pre>if open:
    <i>enter</i>()</pre></main><footer>Cookies</footer>"""
TEXT = """Opening
We open at nine, and close at five & a half.
- Tea
- Crêpes
Day | Hours
Mon | 9
if open:
    enter()"""
HTML = {"Content-Type": "text/html"}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        status, headers, body = self.server.pages.get(urlsplit(self.path).path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            while self.path == "/endless":
                self.wfile.write(body)
            if self.path == "/stalled":
                self.rfile.read()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen, server.pages = [], {"/": (200, HTML, PAGE.encode())}
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def configure(home, **options):
    lines = [f"{key} = {json.dumps(value)}" for key, value in options.items()]
    write_settings(home, "\n".join(['enable = ["web"]', "[plugins.web]", *lines]))


@pytest.fixture
def site(home):
    with serving() as site:
        configure(home, allow=[site.host], searxng=site.url)
        yield site


def test_it_is_off_until_switched_on(home):
    assert "web" not in scanned().plugins
    configure(home)
    assert list(inspect(scanned().plugins["web"])) == []


async def test_a_search_leads_to_a_page(site, call):
    hits = [{"url": f"{site.url}/", "title": "Café", "content": "Open\ndaily"}, {"url": None}]
    site.pages["/search"] = (200, {}, json.dumps({"results": hits * 9}).encode())
    found = await call("web.search_web", query="tea & cake")
    assert parse_qs(urlsplit(site.seen[0][0]).query) == {"q": ["tea & cake"], "format": ["json"]}
    assert found.summary.splitlines()[1:3] == [f"1. Café ({site.url}/)", "Open daily"]
    page = await call("web.open_result", found=found.data, number=2)
    assert page.content == f"Café hours ({site.url}/) says:\n{TEXT}"
    assert "the search gave 5" in (await call("web.open_result", found=found.data, number=6)).content


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({}, PAGE.encode()),
        (HTML, PAGE.replace("\n", "\r\n").encode("utf-8-sig")),
        (HTML, PAGE.encode("utf-16")),
        (HTML, f'<meta charset="windows-1252">{PAGE}'.encode("cp1252")),
        ({"Content-Type": "text/html; charset=ISO-8859-1"}, PAGE.encode("latin-1")),
        ({"Content-Type": "text/html; charset=nonsense"}, PAGE.encode()),
        (HTML | {"Content-Encoding": "gzip"}, gzip.compress(PAGE.encode())),
        ({"Content-Type": "text/plain"}, TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
    ],
    ids=["untyped", "bom", "utf-16", "meta", "header", "unknown", "gzip", "plain"],
)
async def test_a_page_reads_the_same_however_it_is_sent(site, headers, body):
    site.pages["/"] = (200, headers, body)
    assert (await web.fetch_page(site.url)).endswith(f" says:\n{TEXT}")


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ((404, {}, b""), "HTTP 404 Not Found"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF"), "application/pdf, not a page"),
        ((200, {}, b"\0\1"), "binary data"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "compressed"),
        ((200, {"Content-Encoding": "gzip"}, b"not so"), "Could not fetch"),
        ((302, {"Location": "/"}, b""), "more than 5 times"),
        ((302, {"Location": "file:///page.html"}, b""), "Only http and https"),
    ],
)
async def test_what_cannot_be_read(site, page, reason):
    site.pages["/"] = page
    with pytest.raises(ValueError, match=reason):
        await web.fetch_page(site.url)


async def test_limits_are_stated(site, monkeypatch):
    site.pages |= {
        "/endless": (200, {}, b"word " * 9999),
        "/stalled": (200, HTML, b""),
        "/app": (200, HTML, b""),
    }
    assert (await web.fetch_page(f"{site.url}/endless")).endswith("limit of 200,000 characters.]")
    site.pages["/endless"] = (200, HTML, b"<p>a</p><!--" + b"-" * 9999 + b">")
    assert (await web.fetch_page(f"{site.url}/endless")).endswith("a\n[Cut at the limit of 2 MB.]")
    assert "may need JavaScript" in await web.fetch_page(f"{site.url}/app")
    monkeypatch.setattr(download, "SECONDS", 0.1)
    with pytest.raises(ValueError, match=r"within 0\.1 s"):
        await web.fetch_page(f"{site.url}/stalled")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
async def test_this_machine_is_refused_under_any_name(site, home, host):
    configure(home, searxng=site.url)
    with pytest.raises(ValueError, match=r"private network.*`allow`"):
        await web.fetch_page(f"http://{host}:{site.server_port}/")
    assert site.seen == []


async def test_every_redirect_is_checked(site, home):
    with serving() as other:
        site.pages["/"] = (302, {"Location": other.url, "Set-Cookie": "id=1"}, b"")
        with pytest.raises(ValueError, match="private network"):
            await web.fetch_page(site.url)
        assert other.seen == []
        configure(home, allow=["127.0.0.1"])
        assert (await web.fetch_page(site.url)).startswith(f"Café hours ({other.url})")
        [(_, headers)] = other.seen
        assert (headers["Host"], headers["Cookie"]) == (other.host, None)


async def test_offline_only_plain_loopback_names_are_reached(site, home):
    alias = f"http://2130706433:{site.server_port}"  # the same server, by a name that must be looked up
    configure(home, allow=["2130706433", site.host], searxng=alias)
    async with calling(offline=True) as call:
        assert "--offline" in (await call("web.fetch_page", url=alias)).content
        assert "--offline" in (await call("web.search_web", query="tea")).content
        assert site.seen == []
        assert (await call("web.fetch_page", url=site.url)).ok
    assert TEXT in await web.fetch_page(alias)


def test_which_addresses_are_public():
    inward = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 240.0.0.1
    ::1 :: fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 2002:a00:1:: 64:ff9b::a00:1"""
    assert list(filter(addresses.is_public, inward.split())) == []
    assert all(map(addresses.is_public, ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e"]))
    url, mixed = httpx.URL("https://wiki.example"), ["93.184.215.14", "10.0.0.1"]
    with pytest.raises(ValueError, match="private network"):
        addresses.check_reach(url, mixed, ["example", "wiki.example:80"])
    assert addresses.is_allowed(url, ["Wiki.Example:443"])


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("example.com/a?b=1", "https://example.com/a?b=1"),
        ("'http://example.com/a'.", "http://example.com/a"),
        ("<HTTPS://Example.com>", "https://example.com"),
        ("example.com:8443/x", "https://example.com:8443/x"),
    ],
)
def test_addresses_as_people_write_them(text, url):
    assert str(addresses.url_from(text)) == url


@pytest.mark.parametrize(
    "text",
    [
        "",
        "the news",
        "ftp://example.com",
        "data:text/html,x",
        "http://a:b@example.com",
        "http://a:99999",
        "a\0",
    ],
)
def test_what_is_no_web_address(text):
    with pytest.raises(ValueError, match="address"):
        addresses.url_from(text)


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ((403, {}, b""), "search.formats"),
        ((200, HTML, b"<html>"), "did not answer as SearXNG does"),
        ((200, {}, b'{"results": [], "unresponsive_engines": [["a", "timeout"]]}'), "did not answer. Try"),
    ],
)
async def test_a_failed_search_says_why(site, call, page, reason):
    site.pages["/search"] = page
    outcome = await call("web.search_web", query="tea")
    assert not outcome.ok
    assert reason in outcome.content


@pytest.mark.parametrize("options", [{}, {"searxng": "nowhere"}, {"allow": "a"}, {"searx": "a"}])
async def test_faulty_settings_are_named(home, options):
    configure(home, **options)
    with pytest.raises(ValueError, match=r"\[plugins\.web\]"):
        await web.search_web("tea")
