"""A self-test's result in words, and what to do about it."""

from msgspec.structs import replace

from pegboard.core.calibration.self_test import Trial, best_of, change_from
from pegboard.core.calibration.speed import SLOW_TURN_SECONDS, Speed
from pegboard.core.config import Config, ModelSettings
from pegboard.core.engine.starting import Started
from pegboard.core.models.calibrations import Calibration, calibration_of, store_calibration
from pegboard.core.models.first_run import smaller_model
from pegboard.core.models.registry import ChatEntry

FAILED_HINT = (
    "Expect wrong and missing calls. Try a model of 3B or more that was trained on tools, such as "
    "`--model smollm3-3b`, or a larger quantisation of this one."
)


def speed_text(speed: Speed) -> str:
    return (
        f"Reads {speed.reading:,.0f} tokens a second and writes {speed.writing:,.1f}: "
        f"about {speed.turn_seconds:,.0f} s for a turn with a tool."
    )


def trial_text(trial: Trial) -> str:
    way = "assisted" if trial.assist else f"lean {trial.lean:g}"
    return (
        f"{trial.mode} mode, {trial.layout} layout, {trial.prompt} prompt, {way}: "
        f"{trial.right} of {trial.total} right, "
        f"first token in {trial.first_token_s:.1f} s."
    )


def failure_text(name: str, best: Trial) -> str:
    return f"{name} failed its self-test: at best, {best.right} of {best.total} requests were right."


def quicker_model(
    speed: Speed, megabytes: int, config: Config, refused: frozenset[str] = frozenset()
) -> ChatEntry | None:
    """For a slow model. Speed is taken to go with size."""
    share = SLOW_TURN_SECONDS / speed.turn_seconds
    return smaller_model(megabytes, share, config, refused) if speed.is_slow else None


def store_result(started: Started, trials: list[Trial], config: Config) -> None:
    """The first trial already had any earlier result in it."""
    identity, best = started.engine.identity, best_of(trials)
    earlier = calibration_of(identity, config.folders)
    change = replace(earlier.change if earlier else ModelSettings(), **change_from(trials))
    result = Calibration(started.name, "passed" if best.passes else "failed", change, best.right, best.total)
    store_calibration(identity, result, config.folders)
