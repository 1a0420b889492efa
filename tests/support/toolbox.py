"""Plugins in a scratch folder, and a runner over them."""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager

import psutil

from pegboard.core.catalogue.catalogue import Catalogue
from pegboard.core.config import Config
from pegboard.core.runtime.runner import ToolRunner

SHOW_ARGV = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def entry(name="t", takes=(), **fields):
    """A `read` tool. `takes` names parameters that admit any value."""
    if not {"http", "python", "command"} & fields.keys():
        fields["command"] = ["echo", "ran"]
    parameters = {"type": "object", "properties": {each: {} for each in takes}}
    return {"name": name, "description": "Does it.", "effect": "read", "parameters": parameters, **fields}


def write_plugin(folder, *tools, name="p", **top):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.json"
    path.write_text(json.dumps({"tools": tools, **top}))
    return path


def scanned(*folders):
    catalogue = Catalogue(Config.load(plugins=folders))
    catalogue.scan()
    return catalogue


@asynccontextmanager
async def calling(*folders, approver=None, yes=True, offline=False):
    """Gives `call(tool_id, **arguments)`."""
    catalogue = scanned(*folders)
    runner = ToolRunner(Config.load(plugins=folders, yes=yes, offline=offline), catalogue, approver)
    try:
        yield lambda tool_id, /, **arguments: runner.run(catalogue.tools[tool_id], arguments)
    finally:
        await runner.aclose()


async def call_once(folder, tool, /, **arguments):
    write_plugin(folder, tool)
    async with calling(folder) as call:
        return await call(f"p.{tool['name']}", **arguments)


async def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
