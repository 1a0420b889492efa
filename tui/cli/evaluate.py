"""`pegboard eval`: how often the right tool is found, and called."""

from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource
from msgspec.structs import asdict, replace

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.events import Emit
from pegboard.tui.cli.eval_report import show_audit, show_misses, show_results, show_retrieval
from pegboard.tui.cli.measuring import SUITE, comma_separated, show_json, tools_option
from pegboard.tui.cli.options import json_option, with_config
from pegboard.tui.cli.output import show
from pegboard.tui.cli.session import run_with_events

if TYPE_CHECKING:
    from pegboard.core.engine.starting import Model
    from pegboard.core.evaluation.suite import Case, Suite

MENUS = ("fit", "top5", "ours", "ours_no_search", "peer")
TASK_MENUS = ("ours", "all")
_PROFILE_OPTIONS = ("mode", "definitions", "layout", "prompt", "lean")


@click.command("eval")
@click.argument("folder", metavar="[SUITE]", type=SUITE, required=False)
@tools_option
@click.option("--examples", type=click.IntRange(0), default=0, help="Give each tool N from examples.json.")
@click.option("--written", is_flag=True, help="Have your model write examples for the suite's tools first.")
@click.option("--part", type=click.Choice(["tune", "test", "all"]), default="all", help="Half of the cases.")
@click.option("--limit", type=click.IntRange(1), help="Use a seeded sample of N cases.")
@click.option("--multi-step", is_flag=True, help="Play tasks with the bundled tools, in a scratch folder.")
@click.option(
    "--tasks",
    metavar="A,B",
    callback=comma_separated(click.STRING),
    help="With --multi-step: play only these, such as fix-bug or skill-2.",
)
@click.option(
    "--transcripts",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="With --multi-step: save what the model read and wrote in this folder.",
)
@click.option("--calls", is_flag=True, help="Put the cases to your model. Implied by the options below.")
@click.option(
    "--menus",
    metavar="A,B",
    callback=comma_separated(click.Choice([*MENUS, "all"], case_sensitive=False)),
    help=f"Compare some of: {', '.join(MENUS)}. With --multi-step: {', '.join(TASK_MENUS)}.",
)
@click.option(
    "--turns",
    default="1",
    metavar="1,8",
    callback=comma_separated(click.IntRange(1)),
    help="Put each case at these turns of a chat.",
)
@click.option("--mode", type=click.Choice(["native", "guided"]), help="Override the model's mode.")
@click.option("--definitions", type=click.Choice(["signature", "json"]), help="Override their form.")
@click.option("--layout", type=click.Choice(["append", "head"]), help="Override where they go.")
@click.option("--prompt", type=click.Choice(["example", "instructed", "brief"]), help="Override its wording.")
@click.option("--lean", type=click.FloatRange(-20, 20), help="Override the lean towards calling.")
@click.option("--budget", type=click.IntRange(1), help="Fix the tokens of definitions a turn.")
@click.option("--prose-tokens", type=click.IntRange(1), default=16, help="Cut prose after N tokens (16).")
@click.option("--fresh", is_flag=True, help="Reuse no result of an earlier run.")
@json_option
@with_config("model", "plugins", "yes", "offline")
def evaluate(
    config: Config,
    folder: Path | None,
    tool_files: tuple[Path, ...],
    examples: int,
    written: bool,
    part: str,
    limit: int | None,
    multi_step: bool,
    tasks: list[str],
    transcripts: Path | None,
    as_json: bool,
    **calling: Any,
) -> None:
    """Measure how often the right tool is found or, with a model, called.

    With no SUITE, test your own plugins, with each of their examples held out in turn.
    No tool runs, except under --multi-step.
    """
    from pegboard.core.evaluation.rig import with_written_examples
    from pegboard.core.evaluation.suite import installed_suite, read_suite, sample, with_tools
    from pegboard.core.evaluation.trials import earlier_turns

    if (examples or written) and not folder:
        raise click.UsageError(f"{'--examples' if examples else '--written'} needs a SUITE.")
    calling["menus"] = calling["menus"] or (TASK_MENUS if multi_step else ["ours"])
    if not {*calling["menus"]} <= {*(TASK_MENUS if multi_step else MENUS)}:
        raise click.UsageError(f"--multi-step has the menus {' and '.join(TASK_MENUS)}, and only it has all.")
    if multi_step:
        if folder or tool_files or config.plugins:
            raise click.UsageError("--multi-step brings its own tasks and tools.")
        return run_with_events(
            lambda emit: _measure_tasks(tasks, limit, transcripts, calling, config, emit, as_json)
        )
    if tasks or transcripts:
        raise click.UsageError("--tasks and --transcripts need --multi-step.")
    context = click.get_current_context()
    with_model = ("model" in context.meta["pegboard.options"] and not written) or any(
        context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in calling
    )

    async def run(emit: Emit) -> None:
        if folder:
            suite = read_suite(folder, tool_files, examples)
        else:
            suite = with_tools(installed_suite(config, emit), tool_files)
        if not suite.cases and (with_model or not suite.tools):
            raise PegboardError(
                "No tool has examples to test.", "Add `examples` to a manifest, or name a suite."
            )
        earlier = earlier_turns(suite.cases, max(calling["turns"]) - 1)
        cases = sample([case for case in suite.cases if case not in earlier], part, limit)
        if suite.cases and not cases:
            raise PegboardError(f"No case is in the part {part}.", "Leave out --part.")
        suite = replace(suite, cases=cases, controls=sample(suite.controls, part, limit))
        if written:
            suite = await with_written_examples(suite, config, emit)
        if with_model:
            await _measure_calls(suite, earlier, calling, config, emit, as_json)
        else:
            await _measure_retrieval(suite, config, emit, as_json)

    return run_with_events(run)


async def _measure_tasks(
    names: list[str],
    limit: int | None,
    transcripts: Path | None,
    given: dict[str, Any],
    config: Config,
    emit: Emit,
    as_json: bool,
) -> None:
    from pegboard.core.evaluation.tasks import Tasks
    from pegboard.tui.cli.multistep import measure_tasks

    suite = Tasks.bundled().only(names or ["*"])
    suite, model = replace(suite, tasks=suite.tasks[:limit]), await _model(given, config, emit)
    await measure_tasks(
        model, given["menus"], suite, transcripts, given["prose_tokens"], config, emit, as_json
    )


async def _model(given: dict[str, Any], config: Config, emit: Emit) -> "Model":
    from pegboard.core.engine.starting import chosen_model

    model = await chosen_model(config, emit)
    return replace(model, profile=replace(model.profile, **_overrides(given)))


def _overrides(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in _PROFILE_OPTIONS if given[name] is not None}


async def _measure_retrieval(suite: "Suite", config: Config, emit: Emit, as_json: bool) -> None:
    from pegboard.core.evaluation.audit import audit
    from pegboard.core.evaluation.retrieval import groups_of, measure_retrieval

    found, costs = await measure_retrieval(suite, config, emit)
    groups, findings = groups_of(found), audit(suite, found) if suite.is_installed else None
    if as_json:
        for each in found:
            show_json(each)
        summary = {"type": "summary", "tools": len(suite.tools), "groups": groups, **asdict(costs)}
        show_json(summary | (asdict(findings) if findings else {}))
        return
    show(f"{len(suite.tools):,} tools, {len(suite.cases):,} {'examples' if findings else 'cases'}")
    if groups:
        show_retrieval({"all": groups["all"]} if findings else groups, costs)
    if findings:
        show_audit(findings)


async def _measure_calls(
    suite: "Suite", earlier: "list[Case]", given: dict[str, Any], config: Config, emit: Emit, as_json: bool
) -> None:
    from pegboard.core.evaluation.trials import Options, run_trials
    from pegboard.core.evaluation.verdicts import results_of

    model, overrides = await _model(given, config, emit), _overrides(given)
    options = Options(**{name: given[name] for name in Options.__struct_fields__})
    trials = []
    async with aclosing(run_trials(suite, earlier, model, options, config, emit)) as running:
        async for trial in running:
            trials.append(trial)
            if as_json:
                show_json(trial)
    if as_json:
        about = {"type": "summary", "model": model.name, "profile": model.profile, "tools": len(suite.tools)}
        show_json(about | {"results": results_of(trials)})
        return
    show_misses(trials)
    show(
        ", ".join(
            [
                model.name,
                *map(str, overrides.values()),
                f"{len(suite.tools):,} tools, {len(suite.cases):,} cases",
            ]
        )
    )
    show_results(results_of(trials))
