"""`pegboard models`: what can be run, and fetching it."""

import click

from pegboard.core.config import Config
from pegboard.core.events import Event, Notice, Progress
from pegboard.tui.cli.options import with_config
from pegboard.tui.cli.output import show
from pegboard.tui.cli.progress import ProgressBars


@click.group()
def models() -> None:
    """List and fetch models."""


@models.command("list")
@with_config("model", "offline")
def list_models(config: Config) -> None:
    """Show the chat models and embedders, and which are here."""
    from pegboard.core.models.choice import names_in_use
    from pegboard.core.models.registry import registry
    from pegboard.core.models.store import Slot

    in_use = names_in_use(config)
    width = max(map(len, registry().entries))
    for heading, entries in (("Chat models", registry().chat), ("Embedders", registry().embedders)):
        show(heading)
        for name, entry in entries.items():
            mark = "*" if name in in_use else " "
            state = Slot(config.folders.models, entry).state()
            show(f"{mark} {name:{width}}  {entry.megabytes:>5,} MB  {state:7}  {entry.about}")
        show("")
    show(f"* chosen. Models are kept in {config.folders.models}")


@models.command()
@click.argument("name", required=False)
@with_config("model", "offline")
def pull(config: Config, name: str | None) -> None:
    """Fetch a model, or verify and repair it.

    With no NAME, do so for the embedder and the chat model, trying the default again.
    """
    import asyncio

    from pegboard.core.models import choice

    with ProgressBars() as bars:

        def emit(event: Event) -> None:
            if isinstance(event, Progress):
                bars(event)
            elif isinstance(event, Notice):
                bars.report(event.message, event.hint)

        entries = asyncio.run(choice.pull(name, config, emit))
    for entry in entries:
        show(f"{entry.name} is ready.")
