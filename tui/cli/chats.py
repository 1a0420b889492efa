"""`pegboard chats`: the stored chats."""

from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING

import click

from pegboard.core.config import Config
from pegboard.core.text import counted
from pegboard.tui.cli.options import json_option, with_config
from pegboard.tui.cli.output import report, show

if TYPE_CHECKING:
    from pegboard.core.chats.store import ChatStore


@click.group()
def chats() -> None:
    """List, search, export, rename and delete chats. The start of an ID is enough."""


@chats.command("list")
@json_option
@with_config("offline")
def list_chats(config: Config, as_json: bool) -> None:
    """Show the chats, the latest first."""
    _list(config, "", as_json)


@chats.command()
@click.argument("words", nargs=-1, required=True)
@json_option
@with_config("offline")
def search(config: Config, words: tuple[str, ...], as_json: bool) -> None:
    """Show the chats whose title or messages hold all the words."""
    _list(config, " ".join(words), as_json)


@chats.command()
@click.argument("chat", metavar="[ID]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of Markdown.")
@with_config("offline")
def export(config: Config, chat: str | None, as_json: bool) -> None:
    """Print a chat, the latest by default."""
    from pegboard.core.chats import export

    with _opened(config) as store:
        show((export.as_json if as_json else export.as_markdown)(store, store.find(chat)), newline=False)


@chats.command()
@click.argument("chat", metavar="ID")
@click.argument("title", nargs=-1, required=True)
@with_config("offline")
def rename(config: Config, chat: str, title: tuple[str, ...]) -> None:
    """Give a chat a title. An empty one brings back the start of its first request."""
    with _opened(config) as store:
        store.rename(chat := store.find(chat), " ".join(title))
        show(f"{chat}  {store.summary(chat).title}")


@chats.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@with_config("yes", "offline")
def delete(config: Config, ids: tuple[str, ...]) -> None:
    """Delete chats for good, with the model's saved state of them."""
    with _opened(config) as store:
        found = {store.find(each) for each in ids}
        store.delete(*found)
    show(f"Deleted {counted(len(found), 'chat')}.")


def _opened(config: Config) -> "closing[ChatStore]":
    from pegboard.core.chats.store import ChatStore

    return closing(ChatStore.of(config.folders))


def _list(config: Config, query: str, as_json: bool) -> None:
    import json

    from pegboard.core.chats.export import described

    with _opened(config) as store:
        found = store.summaries(query)
    for each in found:
        if as_json:
            click.echo(json.dumps(described(each)))
            continue
        when = f"{datetime.fromtimestamp(each.updated):%Y-%m-%d %H:%M}"
        show(f"{each.id}  {when}  {counted(each.messages, 'message'):>14}  {each.title}")
        if each.excerpt:
            show(f"    {each.excerpt}")
    if not found:
        report("No chat holds all those words." if query else "There is no chat yet.")
