import json
import os
import subprocess
import sys

import pytest
from starlette.responses import JSONResponse, Response

from support.plugins import write_files
from support.servers import Awkward, hosting, write_servers
from support.toolbox import entry, write_plugin


@pytest.fixture
def run(tmp_path):
    def pegboard(*words, code=0):
        main = [sys.executable, "-c", "from pegboard.tui.cli.main import main; main()", *map(str, words)]
        env = os.environ | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path / "config")}
        done = subprocess.run(
            main, capture_output=True, text=True, stdin=subprocess.DEVNULL, cwd=tmp_path, env=env
        )
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return pegboard


def test_a_command_is_added_listed_called_and_removed(run, tmp_path, home):
    server = Awkward(tmp_path / "server").entry("greets")
    argv = [server["command"], *server["args"]]
    assert "awkward: 1 tool" in run("plugins", "add", "--yes", "--env", "HOME", "--", *argv)
    assert "greets" in run("call", "awkward.echo", "--yes")
    assert "Welcome to \\x1b[31m" in run("plugins", "log", "awkward")
    assert "already has" in run("plugins", "add", "--", *argv, code=1)
    run("plugins", "rule", "deny", "awkward.*")
    assert "denied" in run("call", "awkward.echo", "--yes", code=1)
    run("plugins", "remove", "awkward")
    assert not (home / "plugins/awkward.json").exists()
    assert [path.name for path in (home / "removed").glob("*/*")] == ["awkward.json"]


def test_other_programs_servers_are_imported_without_the_rest_of_their_files(run, tmp_path, home):
    state = {
        "oauthAccount": {"email": "private"},
        "mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}},
    }
    write_files(tmp_path, {".claude.json": json.dumps(state), "here.py": ""})
    write_servers(tmp_path, ".mcp.json", c={"command": "python", "args": ["here.py"]})
    assert "--yes" in run("plugins", "add", "--from", "all")
    imported = home / "plugins/claude-code.json"
    assert json.loads(imported.read_text())["mcpServers"]["c"]["args"] == [str(tmp_path / "here.py")]
    assert ("private" in imported.read_text(), imported.stat().st_mode & 0o077) == (False, 0)
    run("plugins", "remove", "b")
    assert list(json.loads(imported.read_text())["mcpServers"]) == ["a", "c"]
    assert "No MCP servers" in run("plugins", "add", "--from", "cursor", code=1)


def test_a_manifest_brings_its_scripts_and_a_broken_one_is_not_added(run, tmp_path, home):
    write_plugin(write_files(tmp_path / "src", {"f.py": "def f(): return 'ran'"}), entry(python="f.py:f"))
    run("plugins", "add", "src/p.json")
    assert run("call", "p.t", "--yes") == "ran\n"
    write_files(tmp_path, {"bad.json": '{\n"tools": [}'})
    assert "bad.json:2" in run("plugins", "add", "bad.json", code=1)
    assert "comes with" in run("plugins", "remove", "clock", code=1)
    assert not list(home.glob("plugins/bad*"))


def test_an_address_is_a_document_or_else_a_server(run, home):
    def site(origin):
        operation = {"get": {"operationId": "ping", "responses": {}}}
        document = {
            "openapi": "3.0.0",
            "info": {},
            "servers": [{"url": "/v1"}],
            "paths": {"/ping": operation},
        }
        pages = {"/api-docs": JSONResponse(document), "/v1/ping": Response("pong")}

        async def app(scope, receive, send):
            if scope["type"] == "http":
                await pages.get(scope["path"], Response(status_code=405))(scope, receive, send)

        return app

    with hosting(site) as origin:
        assert "shop: 1 tool" in run("plugins", "add", f"{origin}/api-docs", "--name", "shop")
        assert run("call", "shop.ping", "--yes") == "pong\n"
        assert "HTTP 405" in run("plugins", "add", f"{origin}/gone.yaml", code=1)
        run("plugins", "add", f"{origin}/mcp", "--header", "X-Key: ${HOME}")
    server = json.loads((home / "plugins/remote.json").read_text())["mcpServers"]["remote"]
    assert server == {"type": "http", "url": f"{origin}/mcp", "headers": {"X-Key": "${HOME}"}}
    assert f"shop.ping  GET {origin}/v1/ping" in run("egress")


def test_a_copied_config_keeps_its_folders_and_a_removal_takes_the_right_server(run, tmp_path, home):
    own = {"command": "x", "envFile": ".env", "cwd": "${HOME}", "disabled": True}
    run(
        "plugins",
        "add",
        write_servers(tmp_path / "a", "github.json", github=own, clock={"command": "y"}) / "github.json",
    )
    run("plugins", "remove", "github-clock")
    left = json.loads((home / "plugins/github.json").read_text())["mcpServers"]
    assert left == {"github": own | {"envFile": str(tmp_path / "a/.env")}}
    assert "github is off" in run("call", "github.issues", code=1)


def test_the_list_shows_what_is_denied_and_a_rule_for_nothing_is_pointed_out(run, tmp_path):
    folder = write_plugin(write_servers(tmp_path / "p", s={"command": "x"}), entry()).parent
    assert "No plugin or tool" in run("plugins", "rule", "deny", "p.tt", "--plugins", folder)
    for target in ("s", "p.t"):
        assert "No plugin" not in run("plugins", "rule", "deny", target, "--plugins", folder)
    assert "p.t  deny   Does it.\nSwitched off: s." in run("plugins", "list", "--plugins", folder)
    assert "NAME: VALUE" in run("plugins", "add", "--header", "Bearer x", "http://127.0.0.1:1", code=2)
