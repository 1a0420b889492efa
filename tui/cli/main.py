"""The `pegboard` command. With no subcommand it opens the chat."""

import click

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.tui.cli.ask import ask
from pegboard.tui.cli.bench import bench
from pegboard.tui.cli.call import call
from pegboard.tui.cli.egress import egress
from pegboard.tui.cli.evaluate import evaluate
from pegboard.tui.cli.learned import learned
from pegboard.tui.cli.models import models
from pegboard.tui.cli.options import continue_option, with_config
from pegboard.tui.cli.output import report
from pegboard.tui.cli.plugins import plugins
from pegboard.tui.cli.search import search


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@continue_option
@with_config("model", "plugins", "yes", "offline")
def pegboard(config: Config, resume: bool) -> None:
    """Chat with a local model that is handed only the tools it needs."""
    if click.get_current_context().invoked_subcommand is None:
        from pegboard.tui.app import PegboardApp

        PegboardApp(config, resume=resume).run()


pegboard.add_command(call)
pegboard.add_command(ask)
pegboard.add_command(search)
pegboard.add_command(models)
pegboard.add_command(plugins)
pegboard.add_command(bench)
pegboard.add_command(evaluate)
pegboard.add_command(learned)
pegboard.add_command(egress)


def main() -> None:
    try:
        pegboard()
    except PegboardError as error:
        report(error.message, error.hint)
        raise SystemExit(1) from None
