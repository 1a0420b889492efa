"""`pegboard completion`, and the names that the shell is offered."""

import shlex
from collections.abc import Callable, Iterable
from contextlib import closing

import click
from click.shell_completion import CompletionItem, get_completion_class

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.text import one_line, printable

Source = Callable[[Config], Iterable[tuple[str, str]]]  # names, each with a description


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    For bash, add `eval "$(pegboard completion bash)"` to ~/.bashrc, and the like for zsh.
    For fish, add `pegboard completion fish | source` to config.fish.
    """
    kind = get_completion_class(shell)
    assert kind
    root = click.get_current_context().find_root().command
    click.echo(kind(root, {}, "pegboard", "_PEGBOARD_COMPLETE").source())


class Name(click.ParamType[str]):
    """Any text, completed from the sources. With `or_file`, a path where no name fits."""

    name = "text"

    def __init__(self, *sources: Source, or_file: bool = False) -> None:
        self._sources = sources
        self._or_file = or_file

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem[str]]:
        try:
            config = Config.load(plugins=ctx.params.get("plugins") or ctx.find_root().params["plugins"] or ())
            known = {name: about for source in self._sources for name, about in source(config)}
        except PegboardError:  # the command itself reports it
            known = {}
        items = [
            CompletionItem(name, help=one_line(printable(about), 60))
            for name, about in known.items()
            if name.startswith(incomplete) and shlex.quote(name) == name  # bash inserts it unquoted
        ]
        return items or [CompletionItem(incomplete, type="file")] * self._or_file


def tools(config: Config) -> Iterable[tuple[str, str]]:
    from pegboard.tui.cli.session import scanned

    return ((tool.id, tool.description) for tool in scanned(config).tools.values())


def plugins(config: Config) -> Iterable[tuple[str, str]]:
    from pegboard.tui.cli.session import scanned

    return ((plugin.name, plugin.description) for plugin in scanned(config).plugins.values())


def chat_models(config: Config) -> Iterable[tuple[str, str]]:
    from pegboard.core.models.registry import registry

    listed = registry(config)
    return (
        *((name, entry.about) for name, entry in listed.chat.items()),
        *((name, "") for name in listed.servers),
    )


def models(config: Config) -> Iterable[tuple[str, str]]:
    from pegboard.core.models.registry import registry

    return ((name, entry.about) for name, entry in registry(config).entries.items())


def chats(config: Config) -> Iterable[tuple[str, str]]:
    from pegboard.core.chats.store import ChatStore

    with closing(ChatStore.of(config.folders)) as store:
        return [(chat.id, chat.title) for chat in store.summaries()]


# What each command's first free argument names.
ARGUMENTS = {
    "call": Name(tools),
    "chats delete": Name(chats),
    "chats export": Name(chats),
    "chats rename": Name(chats),
    "learned write": Name(plugins),
    "models pull": Name(models),
    "models remove": Name(models),
    "models use": Name(models, or_file=True),
    "plugins log": Name(plugins),
    "plugins login": Name(plugins),
    "plugins logout": Name(plugins),
    "plugins remove": Name(plugins),
    "plugins rule": Name(plugins, tools),
}


def complete_arguments(command: click.Command, path: str) -> None:
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    if path in ARGUMENTS:
        next(each for each in arguments if not isinstance(each.type, click.Choice)).type = ARGUMENTS[path]
    if isinstance(command, click.Group):
        for name, subcommand in command.commands.items():
            complete_arguments(subcommand, f"{path} {name}")
