"""The checks in order, and the self-test as findings."""

from collections.abc import Iterator

from msgspec.structs import replace

from pegboard.core.config import Config
from pegboard.core.doctor import machine, stored
from pegboard.core.doctor.finding import Finding, fault
from pegboard.core.engine.remote.served import ServedModel, served_model
from pegboard.core.errors import PegboardError
from pegboard.core.evaluation import advice
from pegboard.core.evaluation.self_test import SelfTest, self_test
from pegboard.core.events import Emit
from pegboard.core.models.choice import chat_model

NEEDED_FOR_SELF_TEST = ("build", "models", "memory", "index")


def examine(config: Config) -> Iterator[Finding]:
    """A check that fails does not stop the others."""
    checks = {
        "folders": machine.check_folders(config.folders),
        "build": machine.check_build(),
        "models": stored.check_models(config),
        "memory": stored.check_memory(config),
        "index": stored.check_index(config),
        "chats": stored.check_chats(config),
        "plugins": stored.check_plugins(config),
    }
    reported = set()
    for name, findings in checks.items():
        try:
            yield from findings
        except PegboardError as error:
            repeated = error.message in reported
            yield (
                Finding(name, "skipped", "It depends on the fault above.") if repeated else fault(name, error)
            )
            reported.add(error.message)
        except OSError as error:
            yield Finding(name, "fault", f"{error}.", "Check the file and its permissions.")


async def _check_server(model: ServedModel, config: Config, emit: Emit) -> Finding:
    from pegboard.core.engine.remote.connect import connect

    try:
        engine, name = await connect(model, config, emit)
    except PegboardError as error:
        return fault("server", error)
    await engine.aclose()
    return Finding(
        "server", "ok", f"{name} answers: {engine.mode} mode, {engine.context:,} tokens of context."
    )


async def run_self_test(config: Config, emit: Emit) -> tuple[SelfTest | None, list[Finding]]:
    if served := served_model(config):
        skipped = Finding("self-test", "skipped", "It needs a local model.")
        return None, [await _check_server(served, config, emit), skipped]
    offline = replace(config, offline=True)
    try:
        model = await chat_model(offline, emit)
        result = await self_test(model, offline, emit)
    except PegboardError as error:
        return None, [fault("self-test", error)]
    speed = Finding("speed", "ok", advice.speed_text(result.speed))
    if result.speed.is_slow:
        small = advice.quicker_model(result.speed, model.path.stat().st_size // 10**6, config)
        hint = f"Try a smaller model: `pegboard --model {small.name}`." if small else "Close other programs."
        speed = replace(speed, status="warning", hint=hint)
    trials = [Finding("self-test", "ok", advice.trial_text(trial)) for trial in result.trials]
    if 2 * result.recommended.right < result.recommended.total:
        hint = "Choose a larger model, or one that was trained on tools."
        trials.append(Finding("self-test", "warning", f"{model.name} got most requests wrong.", hint))
    return result, [speed, *trials]
