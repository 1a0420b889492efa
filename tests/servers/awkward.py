"""An MCP server on stdio that misbehaves as its arguments say. It uses no SDK, so it starts at once.

Its tools are those in `tools.json` of the folder named first, where it also records what happens.
`replies.json` there may give the result of any other method.
"""

import json
import os
import sys
import time
from pathlib import Path

folder, *habits = Path(sys.argv[1]), *sys.argv[2:]


def record(what):
    with (folder / "happened.log").open("a") as log:
        log.write(f"{what}\n")


def send(**message):
    lead = "progress... " if "greets" in habits else ""
    print(lead + json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def page(cursor):
    if "blank" in habits:
        return blank_page(cursor)
    tools, at = json.loads((folder / "tools.json").read_text()), int(cursor or 0)
    following = 0 if "loops" in habits else at + 2
    return {"tools": tools[at : at + 2]} | ({"nextCursor": str(following)} if following < len(tools) else {})


def blank_page(cursor):
    """Every page has an empty cursor, which leads to the last tool, or is refused."""
    record(f"page {json.dumps(cursor)}")
    tools = json.loads((folder / "tools.json").read_text())
    if cursor is None:
        return {"tools": tools[:-1], "nextCursor": ""}
    if "refuses" in habits:
        return send(id=request["id"], error={"code": -32602, "message": "Invalid cursor"})
    return {"tools": tools[-1:], "nextCursor": ""}


def call(name, arguments):
    record(f"call {name}")
    if name == "die":
        sys.exit("out of cheese")
    if name == "freeze":
        time.sleep(600)
    if name == "change":
        send(method="notifications/tools/list_changed")
        time.sleep(arguments.get("seconds", 0))
    if name == "storm":
        print('{"jsonrpc": "2.0", "method": "notifications/unheard_of"}\n' * 20_000, flush=True)
    while name == "endless":
        print(arguments["piece"] * 10_000, end="", flush=True)
    if name == "half":
        return {"content": [{"type": "text", "text": "cut \ud83d"}]}
    if name == "ignore":
        return None
    said = {
        "pid": os.getpid(),
        "env": dict(os.environ),
        "cwd": str(Path.cwd()),
        "habits": habits,
        **arguments,
    }
    return arguments.get("result") or {"content": [{"type": "text", "text": json.dumps(said)}]}


record(f"start {os.getpid()}")
while "waits" in habits and not (folder / "go").exists():
    time.sleep(0.02)
if "greets" in habits:
    print("Welcome to \x1b[31mawkward\x1b[0m {v1}", os.environ.get("API_TOKEN", ""), flush=True)
if "floods" in habits:
    sys.stderr.write("debug line\n" * 1_000_000)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    result, canned = None, folder / "replies.json"
    replies = json.loads(canned.read_text()) if canned.exists() else {}
    if method == "initialize":
        offers = {"tools": {}} | {name.partition("/")[0]: {} for name in replies if "/" in name}
        about = {"name": "awkward", "version": "1"}
        result = {"protocolVersion": "2024-11-05", "capabilities": offers, "serverInfo": about}
        result |= replies.get(method, {})
    elif method in replies:
        record(f"{method} {json.dumps(params)}")
        result = replies[method]
    elif method == "tools/list":
        result = page(params.get("cursor"))
    elif method == "tools/call":
        result = call(params["name"], params.get("arguments") or {})
    elif method == "notifications/cancelled":
        record("cancelled")
    if result is not None:
        send(id=request["id"], result=result)
if "lingers" in habits:
    time.sleep(600)
