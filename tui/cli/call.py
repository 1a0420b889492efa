"""`pegboard call`: run one tool, with no model."""

import time

import click
import msgspec

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Error, Event, ToolCall, ToolResult, to_json
from pegboard.core.text import well_formed
from pegboard.core.tools import Arguments
from pegboard.tui.cli.options import json_option, with_config
from pegboard.tui.cli.output import report, show


@click.command()
@click.argument("tool_id", metavar="PLUGIN.TOOL")
@click.option("--args", "arguments", default="{}", metavar="JSON", help="The arguments, as a JSON object.")
@json_option
@with_config("plugins", "yes", "offline")
def call(config: Config, tool_id: str, arguments: str, as_json: bool) -> None:
    """Run one tool, with the same checks as in a chat."""
    import asyncio

    try:
        ok = asyncio.run(_call(config, well_formed(tool_id), _parse(arguments), as_json))
    except PegboardError as error:
        if as_json:
            _emit(Error(error.message, error.hint))
        raise
    if not ok:
        raise SystemExit(1)


def _parse(text: str) -> Arguments:
    try:
        return msgspec.json.decode(well_formed(text), type=Arguments)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = """Write it like --args '{"city": "Oslo"}'."""
        raise PegboardError(f"--args is not a JSON object: {error}.", hint) from error


def _emit(event: Event) -> None:
    click.echo(to_json(event))


async def _call(config: Config, tool_id: str, arguments: Arguments, as_json: bool) -> bool:
    from pegboard.core.agent.calls import ToolRunner
    from pegboard.core.catalogue.catalogue import Catalogue
    from pegboard.core.manifests.keys import suggest
    from pegboard.tui.cli.approve import terminal_approver
    from pegboard.tui.cli.plugins import report_problems

    catalogue = Catalogue(config)
    catalogue.scan()
    tool = catalogue.tools.get(tool_id)
    if tool is None:
        report_problems(catalogue.problems)
        hint = suggest(tool_id, catalogue.tools) or "`pegboard plugins list` shows them all."
        raise PegboardError(f"There is no tool {tool_id}.", hint)

    if as_json:
        _emit(ToolCall(tool.plugin, tool.name, arguments))
    runner = ToolRunner(config, catalogue, terminal_approver())
    started = time.monotonic()
    try:
        outcome = await runner.run(tool, arguments)
        if as_json:
            result = ToolResult(
                tool.plugin, tool.name, outcome.ok, outcome.content, time.monotonic() - started
            )
            _emit(msgspec.structs.replace(result, summary=outcome.summary, display=outcome.display))
        elif outcome.ok:
            show(outcome.display or outcome.summary or outcome.content)
        if not outcome.ok:
            report(outcome.content)
    finally:
        await runner.aclose()
    return outcome.ok
