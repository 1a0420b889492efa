"""`pegboard plugins check` and `schema`: finding mistakes in manifests, afterwards or while typing."""

import click

from pegboard.core.config import Config
from pegboard.tui.cli.options import with_config
from pegboard.tui.cli.output import show


@click.command()
@with_config("plugins", "yes", "offline")
def check(config: Config) -> None:
    """Check every manifest, schema, example and link between tools. Runs no tool."""
    from pegboard.core.catalogue.catalogue import Catalogue
    from pegboard.core.catalogue.checking import checked
    from pegboard.tui.cli.plugins import report_problems

    catalogue = Catalogue(config)
    catalogue.scan()
    problems = checked(catalogue)
    report_problems(problems)
    tools, found = len(catalogue.tools), len(problems)
    show(f"Checked {tools:,} tool{'s' * (tools != 1)}: {found:,} problem{'s' * (found != 1)}.")
    if problems:
        raise SystemExit(1)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a manifest, for an editor."""
    from pegboard.core.manifests.editor_schema import schema_text

    show(schema_text(), newline=False)
