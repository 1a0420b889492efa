"""`pegboard plugins rule`, `login`, `logout` and `log`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from pegboard.core.config import Config
from pegboard.core.events import Emit
from pegboard.tui.browser import open_in_browser
from pegboard.tui.cli.options import with_config
from pegboard.tui.cli.output import report, show
from pegboard.tui.cli.session import run_with_events, running

if TYPE_CHECKING:
    from pegboard.core.runtime.management import PluginManager


@click.command()
@click.argument("kind", type=click.Choice(["allow", "ask", "deny", "none"]))
@click.argument("target", metavar="PLUGIN[.TOOL]")
@with_config("plugins")
def rule(config: Config, kind: str, target: str) -> None:
    """Set the rule for a plugin or a tool, in which * matches any text."""
    from pegboard.core.runtime.rules import RULES

    if not target.strip():
        raise click.UsageError("Name a plugin or a tool.")

    async def set_rule(manager: "PluginManager") -> None:
        await manager.set_rule(target, next((each for each in RULES if each == kind), None))
        if kind != "none" and not manager.is_named_by(target):
            report(f"No plugin or tool is called {target} at present.", "`pegboard plugins list` shows them.")

    _with_manager(config, set_rule)
    show(f"{target}: {'no rule' if kind == 'none' else kind}, in {config.folders.settings}")


@click.command()
@click.argument("name", metavar="SERVER")
@with_config("plugins", "yes", "offline")
def login(config: Config, name: str) -> None:
    """Sign in to a remote MCP server, in your browser."""

    async def open_url(url: str) -> None:
        report(f"Opening {url} in your browser.")
        open_in_browser(url)

    _with_manager(config, lambda manager: manager.sign_in(name, open_url))
    show(f"Signed in to {name}.")


@click.command()
@click.argument("name", metavar="SERVER")
@with_config("plugins", "yes", "offline")
def logout(config: Config, name: str) -> None:
    """Forget a remote MCP server's tokens, and have them revoked."""
    _with_manager(config, lambda manager: manager.sign_out(name))
    show(f"Signed out of {name}.")


@click.command()
@click.argument("name", metavar="SERVER")
@with_config("plugins")
def log(config: Config, name: str) -> None:
    """Show what an MCP server wrote when it last ran."""

    async def print_log(manager: "PluginManager") -> None:
        show(manager.log(manager.named(name)).rstrip() or f"{name} has no log.")

    _with_manager(config, print_log)


def _with_manager(config: Config, work: "Callable[[PluginManager], Awaitable[None]]") -> None:
    from pegboard.core.runtime.management import PluginManager

    async def run(emit: Emit) -> None:
        async with running(config, emit) as (catalogue, runner):
            await work(PluginManager(catalogue, runner))

    run_with_events(run)
