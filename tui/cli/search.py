"""`pegboard search`: the ranking, with no chat model."""

import sys
from typing import TYPE_CHECKING

import click
import msgspec
from msgspec import Struct

from pegboard.core.config import Config
from pegboard.core.events import Error
from pegboard.core.text import one_line, well_formed
from pegboard.tui.cli.exits import interruptible
from pegboard.tui.cli.options import with_config
from pegboard.tui.cli.output import report, show, show_json
from pegboard.tui.cli.session import run_with_events

if TYPE_CHECKING:
    from pegboard.core.events import Emit
    from pegboard.core.retrieval.ranking import Hit
    from pegboard.core.runtime.toolbox import Toolbox

SHOWN = 10
_VERDICTS = {
    "sure": "* is offered.",
    "doubtful": "* is offered, but the match is doubtful.",
    "none": "None is offered: the request seems to need no tool.",
}


class _Earlier(Struct):
    role: str = "user"
    content: str | None = None


class _Line(Struct):
    query: str
    history: list[_Earlier | str] | None = None


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1)
@click.option("--jsonl", is_flag=True, help="Rank each line of standard input, as a line of JSON.")
@with_config("plugins", "yes", "offline")
def search(config: Config, words: tuple[str, ...], jsonl: bool) -> None:
    """Show which tools fit a request, and why. Needs no chat model.

    --jsonl reads lines of {"query", "history"?} and writes lines of {"ranked", "offered", "named"},
    whose items are {"plugin", "name", "score"}.
    """
    if jsonl == bool(words):
        raise click.UsageError("Give either TEXT or --jsonl.")

    async def run(emit: "Emit") -> bool:
        from pegboard.core.runtime.toolbox import installed_tools
        from pegboard.tui.cli.approve import terminal_approver

        async with installed_tools(config, emit, terminal_approver()) as toolbox:
            return await (_rank_lines(toolbox) if jsonl else _explain(toolbox, well_formed(" ".join(words))))

    if not run_with_events(run):
        raise SystemExit(1)


async def _explain(toolbox: "Toolbox", text: str) -> bool:
    ranking = await toolbox.rank(text)
    hits = ranking.hits[: max(SHOWN, len(ranking.offered) + len(ranking.named))]
    names = [one_line(hit.tool.id, 60) for hit in hits]
    for hit, name in zip(hits, names, strict=True):
        mark = "*" if hit in ranking.offered else "+" if hit in ranking.named else " "
        show(f"{mark} {hit.score:.2f}  {name:<{max(map(len, names))}}  {one_line(hit.why, 80)}")
    for hit in ranking.away:
        report(f"{one_line(hit.tool.id, 60)} would fit, but it is {hit.away}.")
    report(_VERDICTS[ranking.verdict] if hits else "No tool matches.")
    if ranking.named:
        report("+ is listed by its name alone.")
    return True


async def _rank_lines(toolbox: "Toolbox") -> bool:
    """A bad line gets an error in its place, so that the output stays in step with the input."""
    from pegboard.core.retrieval.ranking import Said

    ok = True
    for number, data in enumerate(iter(_next_line, b""), 1):
        if not (text := data.decode("utf-8-sig", errors="replace").strip()):
            continue
        try:
            line = msgspec.json.decode(text, type=_Line)
        except (msgspec.DecodeError, RecursionError) as error:
            ok, problem = (
                False,
                Error(f"Line {number}: {error}.", 'Each line is like {"query": "time in Oslo"}.'),
            )
            report(problem.message, problem.hint)
            show_json(problem)
            continue
        earlier = [_Earlier(content=each) if isinstance(each, str) else each for each in line.history or ()]
        history = [
            Said("user" if each.role.lower() == "user" else "assistant", each.content)
            for each in earlier
            if each.content and each.role.lower() in ("user", "assistant")
        ]
        ranking = await toolbox.rank(line.query, history)
        tiers = {"ranked": ranking.hits, "offered": ranking.offered, "named": ranking.named}
        show_json({tier: _items(hits) for tier, hits in tiers.items()})
    return ok


def _next_line() -> bytes:
    with interruptible():
        return sys.stdin.buffer.readline()


def _items(hits: "list[Hit]") -> list[dict[str, object]]:
    return [{"plugin": hit.tool.plugin, "name": hit.tool.name, "score": round(hit.score, 4)} for hit in hits]
