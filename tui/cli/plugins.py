"""`pegboard plugins`: see and check the catalogue."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
import msgspec

from pegboard.core.config import Config
from pegboard.core.text import one_line, well_formed
from pegboard.core.tools import Problem
from pegboard.tui.cli.options import json_option, with_config
from pegboard.tui.cli.output import report, show

if TYPE_CHECKING:
    from pegboard.core.catalogue.catalogue import Catalogue


@click.group()
@with_config("plugins", "offline")
def plugins(config: Config) -> None:
    """List and check the plugins."""


@plugins.command("list")
@json_option
@with_config("plugins", "yes", "offline")
def list_tools(config: Config, as_json: bool) -> None:
    """Show every tool, every problem, and where your plugins go."""
    catalogue = _scanned(config)
    summary = catalogue.summary()
    if as_json:
        tools = [
            {
                "plugin": tool.plugin,
                "name": tool.name,
                "description": tool.description,
                "effect": tool.effect,
                "hidden": tool.hidden,
                "path": well_formed(str(catalogue.plugins[tool.plugin].path)),
            }
            for tool in catalogue.tools.values()
        ]
        listing = {"tools": tools, "problems": summary.problems, "folders": summary.folders}
        click.echo(msgspec.json.encode(listing))
        return
    width = min(max(map(len, catalogue.tools), default=0), 40)
    rows = [f"{t.id:{width}}  {t.effect:5}  {one_line(t.description, 80)}" for t in catalogue.tools.values()]
    total = f"{_count(summary.tools, 'tool')} in {_count(summary.plugins, 'plugin')}."
    show("\n".join([*rows, f"{total} Yours go in {' or '.join(summary.folders)}"]))
    report_problems(summary.problems)


@plugins.command()
@with_config("plugins", "yes", "offline")
def check(config: Config) -> None:
    """Check every manifest, schema, example and link between tools. Runs no tool."""
    from pegboard.core.catalogue.links import link_problems
    from pegboard.core.manifests.inspection import inspect

    catalogue = _scanned(config)
    problems = catalogue.problems + [
        each for plugin in catalogue.plugins.values() for each in inspect(plugin)
    ]
    problems += link_problems(catalogue.tools, catalogue.plugins)
    report_problems(problems)
    show(f"Checked {_count(len(catalogue.tools), 'tool')}: {_count(len(problems), 'problem')}.")
    if problems:
        raise SystemExit(1)


def report_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        line = f":{problem.line}" if problem.line else ""
        report(f"{problem.path}{line}: {problem.message}", problem.hint)


def _scanned(config: Config) -> "Catalogue":
    from pegboard.core.catalogue.catalogue import Catalogue

    catalogue = Catalogue(config)
    catalogue.scan()
    return catalogue


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
