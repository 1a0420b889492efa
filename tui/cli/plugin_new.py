"""`pegboard plugins new`: write a working plugin to start from."""

import json
import shlex
import sys

import click

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.tui.cli.options import with_config
from pegboard.tui.cli.output import show

KINDS = ("python", "command", "http", "agent", "mcp", "openapi")
_SAMPLE = "one two three"


@click.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), default="python", show_default=True)
@with_config("plugins", "offline")
def new(config: Config, name: str, kind: str) -> None:
    """Write a working plugin into your plugins folder, or the first --plugins folder."""
    from pegboard.core.catalogue.catalogue import Catalogue
    from pegboard.core.manifests.starter import DEMO_SERVER, write_starter

    catalogue = Catalogue(config)
    catalogue.scan()
    for plugin in (*catalogue.plugins.values(), *catalogue.dormant.values()):
        if plugin.name.lower() == name.lower():
            raise PegboardError(
                f"The plugin {plugin.name} exists already, in {plugin.path}.", "Choose another name."
            )
    folder = config.plugins[0] if config.plugins else config.folders.plugins
    files = write_starter(folder, name, kind)

    where = ["--plugins", str(folder)] if config.plugins else []
    lines = [f"Wrote {folder / name}: {', '.join(file.name for file in files)}."]
    if (server := folder / name / DEMO_SERVER) in files:
        lines += ["Start its server in another terminal:", f"  {shlex.join([sys.executable, str(server)])}"]
    call = ["pegboard", "call", f"{name}.count_words", "--args", json.dumps({"text": _SAMPLE}), *where]
    lines += ["Try it:", f"  {shlex.join(call)}"]
    if kind == "agent":
        ask = ["pegboard", "ask", f'how many words is "{_SAMPLE}"?', *where]
        lines += ["That is the sub-agent's tool. The sub-agent itself needs a model:", f"  {shlex.join(ask)}"]
    show("\n".join(lines))
