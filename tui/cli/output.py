"""Results go to standard output; problems go to standard error."""

from collections.abc import Iterable

import click

from pegboard.core.text import printable
from pegboard.core.tools import Problem


def show(text: str, *, newline: bool = True) -> None:
    click.echo(printable(text), nl=newline)


def report(message: str, hint: str = "") -> None:
    click.echo(printable(f"{message} {hint}".strip()), err=True)


def report_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        line = f":{problem.line}" if problem.line else ""
        report(f"{problem.path}{line}: {problem.message}", problem.hint)
