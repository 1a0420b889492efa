"""Results go to standard output; problems go to standard error."""

import click

from pegboard.core.text import printable


def show(text: str, *, newline: bool = True) -> None:
    click.echo(printable(text), nl=newline)


def report(message: str, hint: str = "") -> None:
    click.echo(printable(f"{message} {hint}".strip()), err=True)
