"""Kill `pegboard ask` at random moments. Does each chat open whole and go on, and does any process stay?

Run `nice python benchmarks/kills.py [--kills 100]`. It needs Linux or macOS.
"""

import asyncio
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import apsw
import click
import psutil

from pegboard.core.assistant import Assistant
from pegboard.core.chats.export import as_markdown
from pegboard.core.chats.store import ChatStore
from pegboard.core.config import Config
from pegboard.core.messages import Message, Reply, Result, User

MODEL = "smollm2-135m"
KILLS_A_CHAT = 4
SECONDS_TO_LEAVE = 15
MARK = "PEGBOARD_KILLED"  # in the environment of the victim and of all that it starts
REQUESTS = ("Take a short nap.", "Why is the sky blue? One sentence.", "Name three fruits.")
NAP = """
[[tools]]
name = "nap"
description = "Take a short nap."
effect = "read"
command = ["sh", "-c", "sleep 1; echo rested"]
"""


class Victim:
    def __init__(self, config: Config, request: str, resume: bool) -> None:
        self.request = request
        self.events: list[dict] = []
        self.began = asyncio.Event()
        self._home = str(config.folders.data)
        self._words = [request, "--json", "--yes", "--model", MODEL, "--plugins", str(config.plugins[0])]
        self._words += ["-c"] * resume

    async def start(self) -> None:
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", "from pegboard.tui.cli.main import main; main()", "ask", *self._words),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=os.environ | {MARK: self._home},
        )
        self.listening = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        async for line in self.process.stdout:
            with suppress(ValueError):  # the kill may cut a line
                self.events.append(json.loads(line))
            if self.seen("tools_offered"):
                self.began.set()
        await self.process.wait()
        self.began.set()

    def seen(self, kind: str) -> list[dict]:
        return [event for event in self.events if event["type"] == kind]

    def phase(self, stored: bool) -> str:
        if self.seen("turn_end"):
            return "closing"
        if len(self.seen("tool_call")) > len(self.seen("tool_result")):
            return "in a tool"
        if self.seen("text"):
            return "streaming"
        return "reading" if self.seen("tools_offered") else "loading" if stored else "starting"

    def survivors(self) -> list[psutil.Process]:
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get(MARK) == self._home]


def faults(victim: Victim, before: list[Message], after: list[Message]) -> list[str]:
    """What the victim had shown or found, and the store lacks."""
    new = after[len(before) :]
    kept = "".join("".join(each.text for each in new if isinstance(each, Reply)).split())
    shown = "".join("".join(event["delta"] for event in victim.seen("text")).split())
    checks = {
        "earlier messages changed": after[: len(before)] != before,
        "the request is lost": victim.seen("tools_offered") and not new,
        "the request is not first": new and not (isinstance(new[0], User) and new[0].text == victim.request),
        "the partial reply is lost": shown and not kept,
        "the reply differs": not (shown.startswith(kept) or kept.startswith(shown)),
        "a finished reply is cut": victim.seen("turn_end") and kept != shown,
    }
    return [fault for fault, found in checks.items() if found]


async def goes_on(assistant: Assistant, chat: str) -> bool:
    await assistant.open_chat(chat)
    if await assistant.ask("Thanks!") is None or assistant.chat_id != chat:
        return False
    stored = list(assistant.chats.messages(chat).values())
    calls = sum(len(each.calls) for each in stored if isinstance(each, Reply))
    return calls == sum(isinstance(each, Result) for each in stored) and stored == assistant.messages


async def kill_once(
    config: Config, assistant: Assistant, victim: Victim, chat: str | None, *, in_turn: bool, delay: float
) -> tuple[str | None, str, list[str]]:
    """The chat, the phase that the kill met, and what is wrong."""
    earlier = assistant.chats.latest()
    before = list(assistant.chats.messages(chat).values()) if chat else []
    await victim.start()
    if in_turn:
        await victim.began.wait()
    await asyncio.wait([victim.listening], timeout=delay)
    if victim.process.returncode is not None:
        return chat, "missed", ["it failed by itself"] * bool(victim.process.returncode)
    victim.process.kill()
    await victim.listening
    deadline = time.monotonic() + SECONDS_TO_LEAVE
    while (left := victim.survivors()) and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    with closing(ChatStore.of(config.folders)) as store, closing(apsw.Connection(str(store.path))) as db:
        chat = chat or (store.latest() if store.latest() != earlier else None)
        after = list(store.messages(chat).values()) if chat else []
        wrong = faults(victim, before, after) + ["an orphan stays"] * bool(left)
        wrong += ["the file is damaged"] * (db.pragma("integrity_check") != "ok")
        if chat and not (as_markdown(store, chat) and await goes_on(assistant, chat)):
            wrong.append("the chat does not go on")
    return chat, victim.phase(len(after) > len(before)), wrong


async def run(home: Path, kills: int, seed: int) -> tuple[Counter[str], list[str]]:
    (home / "tools").mkdir(parents=True)
    (home / "tools" / "rest.toml").write_text(NAP)
    config = Config.load(model=MODEL, plugins=(home / "tools",), yes=True)
    dice, phases, problems, chat = random.Random(seed), Counter[str](), [], None
    async with Assistant(config, lambda event: None) as assistant:
        await assistant.start(live=False)
        whole, started = Victim(config, REQUESTS[0], resume=False), time.monotonic()
        await whole.start()
        await whole.began.wait()
        lead = time.monotonic() - started
        await whole.listening
        turn = time.monotonic() - started - lead
        while (done := phases.total()) < kills:
            chat = chat if done % KILLS_A_CHAT else None
            victim, in_turn = Victim(config, dice.choice(REQUESTS), resume=bool(chat)), done % 3 != 1
            delay = dice.uniform(0, turn if in_turn else lead)
            chat, phase, wrong = await kill_once(
                config, assistant, victim, chat, in_turn=in_turn, delay=delay
            )
            if phase == "missed":
                if wrong:
                    raise click.ClickException(f"`pegboard ask` failed unharmed: {victim.events[-1:]}")
                turn *= 0.9
                continue
            phases[phase] += 1
            problems += [f"kill {done + 1}, {phase}: {each}" for each in wrong]
            click.echo(f"{done + 1} {phase} {', '.join(wrong) or 'ok'}", err=True)
    return phases, problems


@click.command()
@click.option("--kills", default=100)
@click.option("--seed", default=0)
def main(kills: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["PEGBOARD_HOME"] = home
        phases, problems = asyncio.run(run(Path(home), kills, seed))
    click.echo(json.dumps({"kills": phases.total(), "phases": phases, "problems": problems}))
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()
