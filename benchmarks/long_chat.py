"""Time the app opening a short and a long chat, and streaming a reply in each.

Run `python benchmarks/long_chat.py [--rounds 5]`. The chats take turns, so a busy machine slows both.
"""

import asyncio
import json
import os
import tempfile
import time
from collections import Counter
from contextlib import closing
from statistics import median

import click
import psutil

from pegboard.core import events
from pegboard.core.chats.store import Change, ChatStore
from pegboard.core.config import Config
from pegboard.core.messages import Reply, User
from pegboard.tui.app import PegboardApp
from pegboard.tui.screens.chat import ChatScreen

SIZES = (20, 2000)
TOKENS = 30
REQUEST = "Why is the sky blue?"


def write_chat(config: Config, size: int) -> str:
    messages = []
    for number in range(size // 2):
        messages += [User(f"What of crate {number}?"), Reply(f"Crate **{number}** is on shelf {number % 7}.")]
    with closing(ChatStore.of(config.folders)) as store:
        store.apply(chat := store.new_id(), Change(0, 0, messages))
    return chat


def now() -> tuple[float, float]:
    """The wall clock, and the CPU time of the app and the model."""
    children = [sum(child.cpu_times()[:2]) for child in psutil.Process().children()]
    return time.perf_counter(), time.process_time() + sum(children)


async def visit(config: Config, chat: str) -> dict[str, float]:
    first: dict[type, tuple[float, float]] = {}
    counts, show = Counter[type](), ChatScreen.show

    def watch(screen: ChatScreen, event: events.Event) -> None:
        if type(event) not in first:
            first[type(event)] = now()
        counts[type(event)] += 1
        show(screen, event)

    async def until(condition) -> tuple[float, float]:
        while not condition():
            if events.Error in first:
                raise click.ClickException("The app reported an error.")
            await asyncio.sleep(0.02)
        return now()

    ChatScreen.show, started = watch, now()
    try:
        async with PegboardApp(config, resume=chat).run_test(size=(120, 36)) as pilot:
            screen = pilot.app.screen
            shown = await until(lambda: screen.query("MarkdownParagraph"))
            await until(lambda: events.Usage in first)  # the model has the chat
            screen.composer.text, sent = REQUEST, now()
            await pilot.press("enter")
            last = await until(lambda: events.TurnEnd in first or counts[events.Text] >= TOKENS)
            written = max(counts[events.Text] - 1, 1)
            await pilot.press("escape")
            await until(lambda: not screen.busy)
    finally:
        ChatScreen.show = show
    spans = {
        "shown": (started, shown, 1),
        "loaded": (started, first[events.Usage], 1),
        "first_token": (sent, first[events.Text], 1),
        "token": (first[events.Text], last, written),
    }
    return {
        f"{name}_{clock}": round((end[at] - start[at]) / count, 4)
        for name, (start, end, count) in spans.items()
        for at, clock in enumerate(("s", "cpu_s"))
    }


async def measure(rounds: int) -> dict[int, list[dict[str, float]]]:
    config = Config.load(model="smollm2-135m").with_settings(self_test=False)
    chats = {size: write_chat(config, size) for size in SIZES}
    runs: dict[int, list[dict[str, float]]] = {size: [] for size in SIZES}
    for _ in range(rounds + 1):  # the first builds the index and the saved states, as use would have
        for size, chat in chats.items():
            runs[size].append(await visit(config, chat))
            click.echo(f"{size} {runs[size][-1]}", err=True)
    return {size: each[1:] for size, each in runs.items()}


@click.command()
@click.option("--rounds", default=5)
def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["PEGBOARD_HOME"] = home
        runs = asyncio.run(measure(rounds))
    for name in runs[SIZES[0]][0]:
        short, long = (median(run[name] for run in runs[size]) for size in SIZES)
        figures = {"short": round(short, 4), "long": round(long, 4), "ratio": round(long / short, 2)}
        click.echo(json.dumps({"figure": name} | figures))


if __name__ == "__main__":
    main()
