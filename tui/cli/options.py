"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pegboard.core.config import Config

Command = Callable[..., None]

continue_option = click.option("-c", "--continue", "resume", is_flag=True, help="Continue the last chat.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")

_SHARED = {
    "model": click.option("--model", metavar="NAME|PATH", help="A listed model, or a GGUF file."),
    "plugins": click.option(
        "--plugins",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Use this folder instead of the bundled plugins and yours. Repeatable.",
    ),
    "yes": click.option("--yes", is_flag=True, help="Approve everything but deny rules, for this run."),
    "offline": click.option("--offline", is_flag=True, help="Contact nothing but this machine."),
}


def with_config(*names: str) -> Callable[[Command], Command]:
    """Give a command the named options, and call it with the resulting `Config` first."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**parameters: Any) -> None:
            # Options given before the subcommand count too.
            given = click.get_current_context().meta.setdefault("pegboard.options", {})
            given.update({name: value for name in names if (value := parameters.pop(name))})
            command(Config.load(**given), **parameters)

        decorated: Command = run
        for name in reversed(names):
            decorated = _SHARED[name](decorated)
        return decorated

    return decorate
