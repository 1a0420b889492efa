"""A self-test's result in words, and what to do about it."""

from pegboard.core.config import Config
from pegboard.core.evaluation.self_test import SLOW_TURN_SECONDS, SelfTest, Speed, Trial
from pegboard.core.models.first_run import smaller_model
from pegboard.core.models.registry import ChatEntry
from pegboard.core.settings_file import SettingsFile


def speed_text(speed: Speed) -> str:
    return (
        f"Reads {speed.reading:,.0f} tokens a second and writes {speed.writing:,.1f}: "
        f"about {speed.turn_seconds:,.0f} s for a turn with a tool."
    )


def trial_text(trial: Trial) -> str:
    return (
        f"{trial.mode} mode, {trial.layout} layout: {trial.right} of {trial.total} right, "
        f"first token in {trial.first_token_s:.1f} s."
    )


def quicker_model(
    speed: Speed, megabytes: int, config: Config, refused: frozenset[str] = frozenset()
) -> ChatEntry | None:
    """For a slow model. Speed is taken to go with size."""
    share = SLOW_TURN_SECONDS / speed.turn_seconds
    return smaller_model(megabytes, share, config, refused) if speed.is_slow else None


def apply(result: SelfTest, config: Config) -> Config:
    """Write the recommendation to `settings.toml`."""
    if not result.change:
        return config
    file = SettingsFile(config.folders.settings, config.settings)
    file.set_for_model(result.model, result.change)
    file.refresh()
    return config.with_settings(models=file.settings.models)
