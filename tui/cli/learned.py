"""`pegboard learned`: what retrieval has learned beside the manifests."""

from contextlib import aclosing
from typing import TYPE_CHECKING

import click

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit, Notice, Progress
from pegboard.core.text import one_line
from pegboard.tui.cli.options import json_option, with_config
from pegboard.tui.cli.output import report, show, show_json
from pegboard.tui.cli.session import run_with_events

if TYPE_CHECKING:
    from pegboard.core.retrieval.lessons import Lesson

_KINDS = {"pick": "your pick", "wrong": "marked wrong", "written": "model-written"}


@click.group()
def learned() -> None:
    """List, delete and write learned examples."""


@learned.command("list")
@json_option
@with_config()
def list_lessons(config: Config, as_json: bool) -> None:
    """Show your picks, your marks, and the examples that a model wrote."""
    from pegboard.core.retrieval.lessons import Lessons
    from pegboard.core.retrieval.written import WrittenExamples

    lessons = [*Lessons(config).all(), *WrittenExamples.of(config).all()]
    for lesson in lessons:
        show_json(lesson) if as_json else _show(lesson)
    if not lessons:
        report("Nothing has been learned yet.")


@learned.command()
@click.argument("ids", metavar="[ID]...", type=int, nargs=-1)
@click.option("--written", is_flag=True, help="Delete all that a model wrote.")
@click.option("--all", "everything", is_flag=True, help="Delete everything that was learned.")
@with_config()
def delete(config: Config, ids: tuple[int, ...], written: bool, everything: bool) -> None:
    """Forget examples, by the numbers that `list` shows."""
    from pegboard.core.retrieval.lessons import Lessons
    from pegboard.core.retrieval.written import WrittenExamples

    if bool(ids) + written + everything != 1:
        raise click.UsageError("Give either IDs, --written or --all.")
    lessons, cache = Lessons(config), WrittenExamples.of(config)
    cached = {lesson.id: lesson.kind for lesson in cache.all()}
    kinds = {lesson.id: lesson.kind for lesson in lessons.all()} | cached
    if unknown := [str(id) for id in ids if id not in kinds]:
        message = f"No learned example has the number {', '.join(unknown)}. Nothing was deleted."
        raise PegboardError(message, "`pegboard learned list` shows them.")
    chosen = set(ids) or {id for id, kind in kinds.items() if everything or kind == "written"}
    if of_cache := chosen & cached.keys():
        cache.delete(of_cache)
    show(f"Deleted {len(of_cache) + sum(map(lessons.delete, chosen - of_cache)):,}.")


@learned.command()
@click.argument("plugin")
@click.option(
    "--count",
    metavar="N",
    type=click.IntRange(1, 20),
    default=3,
    help="Requests that a tool should have (3).",
)
@with_config("model", "plugins", "yes", "offline")
def write(config: Config, plugin: str, count: int) -> None:
    """Have your model write example requests for a plugin's tools.

    They are marked as model-written, and the manifest is not changed.
    """
    from pegboard.core.agent.authoring import write_requests
    from pegboard.core.engine.local import LocalEngine
    from pegboard.core.evaluation.suite import installed_suite
    from pegboard.core.models.choice import chat_model
    from pegboard.core.retrieval.lessons import Lessons

    async def run(emit: Emit) -> None:
        lessons, installed = Lessons(config), installed_suite(config, emit).tools.values()
        if not (tools := [tool for tool in installed if tool.plugin == plugin]):
            raise PegboardError(
                f"No plugin {plugin} has tools to find.", "`pegboard plugins list` shows them."
            )
        earlier = lessons.all()
        async with aclosing(await LocalEngine.start(await chat_model(config, emit), config)) as engine:
            for done, tool in enumerate(tools):
                emit(Progress("write", "examples", done, len(tools)))
                own = [lesson for lesson in earlier if lesson.tool_id == tool.id]
                wanted = max(0, count - sum(lesson.kind == "written" for lesson in own))
                requests = await write_requests(engine, tool, wanted, [lesson.request for lesson in own])
                for request in requests:
                    _show(lessons.add(tool.id, request, "written"))
                if len(requests) < wanted:
                    emit(Notice(f"The model wrote only {len(requests)} of {wanted} for {tool.id}."))
        emit(Progress("write", "examples", len(tools), len(tools), finished=True))
        report("Read them, and remove poor ones with `pegboard learned delete ID`.")

    run_with_events(run)


def _show(lesson: "Lesson") -> None:
    tool, request = one_line(lesson.tool_id, 60), one_line(lesson.request, 200)
    show(f"{lesson.id:>4}  {_KINDS[lesson.kind]:<13}  {tool}  {request}")
