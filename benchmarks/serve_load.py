"""Sixteen clients search a server while one writes, against one loop that searches in process.

    python benchmarks/serve_load.py TOOLS.json[.gz] CASES.jsonl HOME

HOME keeps the index between runs, because embedding a large catalogue takes minutes.
"""

import asyncio
import gzip
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import httpx

from pegboard.core.config import Config
from pegboard.core.runtime.toolbox import installed_tools

CLIENTS = 16
SECONDS = 60
ALONE_SECONDS = 20
TOKEN = "benchmark"
ENDPOINT = {"url": "http://127.0.0.1:9/never-called"}


def install(tools_file: Path, folder: Path) -> None:
    content = tools_file.read_bytes()
    tools = json.loads(gzip.decompress(content) if tools_file.suffix == ".gz" else content)["tools"]
    seen: Counter[str] = Counter()
    entries = []
    for tool in tools:
        seen[tool["name"]] += 1
        name = tool["name"] + (f"_{seen[tool['name']]}" if seen[tool["name"]] > 1 else "")
        described = {"description": tool.get("description") or "", "parameters": tool.get("inputSchema")}
        entries.append({"name": name, "http": ENDPOINT} | described)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "all.json").write_text(json.dumps({"tools": entries}))
    for left in folder.glob("added-*.json"):
        left.unlink()


def requests_of(cases: Path) -> Iterator[str]:
    """Numbered, so that no cache has seen one."""
    queries = [json.loads(line)["query"][:1000] for line in cases.read_text().splitlines()]
    return (f"{query} {number}" for number, query in enumerate(itertools.cycle(queries)))


async def in_process(folder: Path, queries: Iterator[str]) -> float:
    async with installed_tools(Config.load(plugins=(folder,)), lambda _: None) as toolbox:
        print("tools:", len(toolbox.tools))
        count, started = 0, time.perf_counter()
        while time.perf_counter() < started + ALONE_SECONDS:
            toolbox.retriever.rank(next(queries))
            count += 1
        return count / (time.perf_counter() - started)


async def under_load(origin: str, queries: Iterator[str]) -> float:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with httpx.AsyncClient(base_url=origin, headers=headers, timeout=120, trust_env=False) as client:
        while not (await client.get("/health")).json()["indexed"]:
            await asyncio.sleep(0.5)
        statuses: Counter[int] = Counter()
        written: list[str] = []
        deadline = time.perf_counter() + SECONDS

        async def search() -> None:
            while time.perf_counter() < deadline:
                statuses[(await client.get("/search", params={"q": next(queries)})).status_code] += 1

        async def is_found(name: str) -> bool:
            ranked = (await client.get("/search", params={"q": f"run {name.replace('-', '_')}"})).json()[
                "ranked"
            ]
            return bool(ranked[0]["plugin"] == name)

        async def write() -> None:
            while time.perf_counter() < deadline:
                name = f"added-{len(written)}"
                tool = {"name": name.replace("-", "_"), "description": "Count the stock.", "http": ENDPOINT}
                (await client.put(f"/plugins/{name}", json={"tools": [tool]})).raise_for_status()
                assert await is_found(name), f"{name} was not searchable at once"
                written.append(name)

        writing, started = asyncio.create_task(write()), time.perf_counter()
        await asyncio.gather(*(search() for _ in range(CLIENTS)))
        rate = statuses[200] / (time.perf_counter() - started)
        await writing
        lost = [name for name in written if not await is_found(name)]
        print(f"statuses: {dict(statuses)}; writes: {len(written)}, lost: {len(lost)}")
        return rate


def main() -> None:
    tools_file, cases, home = map(Path, sys.argv[1:])
    os.environ |= {"PEGBOARD_HOME": str(home), "PEGBOARD_TOKEN": TOKEN}
    install(tools_file, folder := home / "load")
    alone = asyncio.run(in_process(folder, requests_of(cases)))
    command = [
        str(Path(sys.executable).with_name("pegboard")),
        "serve",
        "--port",
        "0",
        "--plugins",
        str(folder),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            origin = re.findall(r"http://[\d.:]+", server.stderr.readline())[0]
            served = asyncio.run(under_load(origin, requests_of(cases)))
        finally:
            server.terminate()
    print(f"searches a second: {alone:.1f} in process, {served:.1f} served, ratio {served / alone:.2f}")


if __name__ == "__main__":
    main()
