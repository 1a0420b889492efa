"""Time the app opening a short and a long chat, and streaming a reply in each.

Run `python benchmarks/long_chat.py [--rounds 5]`. The chats take turns, so a busy machine slows both.
"""

import asyncio
import json
import os
import tempfile
import time
from contextlib import closing
from statistics import median

import click

from pegboard.core import events
from pegboard.core.chats.store import Change, ChatStore
from pegboard.core.config import Config
from pegboard.core.messages import Reply, User
from pegboard.tui.app import PegboardApp
from pegboard.tui.screens.chat import ChatScreen

SIZES = (20, 2000)
REQUEST = "Why is the sky blue?"


def write_chat(config: Config, size: int) -> str:
    messages = []
    for number in range(size // 2):
        messages += [User(f"What of crate {number}?"), Reply(f"Crate **{number}** is on shelf {number % 7}.")]
    with closing(ChatStore.of(config.folders)) as store:
        store.apply(chat := store.new_id(), Change(0, 0, messages))
    return chat


async def visit(config: Config, chat: str) -> dict[str, float]:
    first: dict[type, float] = {}
    texts, show = [], ChatScreen.show

    def watch(screen: ChatScreen, event: events.Event) -> None:
        first.setdefault(type(event), time.perf_counter())
        if isinstance(event, events.Text):
            texts.append(time.perf_counter())
        if isinstance(event, events.Error):
            raise click.ClickException(event.message)
        show(screen, event)

    async def until(condition) -> float:
        while not condition():
            await asyncio.sleep(0.01)
        return time.perf_counter()

    ChatScreen.show, started = watch, time.perf_counter()
    try:
        async with PegboardApp(config, resume=chat).run_test(size=(120, 36)) as pilot:
            screen = pilot.app.screen
            shown = await until(lambda: screen.query("MarkdownParagraph"))
            await until(lambda: events.CatalogueCost in first)  # the model has read the chat
            screen.composer.text, sent = REQUEST, time.perf_counter()
            await pilot.press("enter")
            await until(lambda: events.TurnEnd in first)
    finally:
        ChatScreen.show = show
    return {
        "shown_s": shown - started,
        "loaded_s": first[events.Usage] - started,
        "first_token_s": texts[0] - sent,
        "token_s": (texts[-1] - texts[0]) / max(len(texts) - 1, 1),
    }


async def measure(rounds: int) -> dict[int, list[dict[str, float]]]:
    config = Config.load(model="smollm2-135m")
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
