"""A model's first use: the self-test runs, is skipped, or is said not to have run."""

import asyncio

from msgspec.structs import replace

from pegboard.core.calibration.advice import FAILED_HINT, failure_text, store_result, trial_text
from pegboard.core.calibration.self_test import best_of, change_from, self_test
from pegboard.core.config import Config
from pegboard.core.engine.conversation import Engine
from pegboard.core.engine.starting import Started, ready
from pegboard.core.errors import PegboardError, StoreError
from pegboard.core.events import Emit, Notice
from pegboard.core.models.calibrations import Calibration, calibration_of, store_calibration
from pegboard.core.models.choice import settings_for

_LATER = "`pegboard doctor --apply` runs it, and chooses the prompt that suits the model."


class FirstUse:
    def __init__(self, emit: Emit) -> None:
        self.runs_test = False
        self._emit = emit
        self._testing: asyncio.Task[Engine] | None = None

    def skip(self) -> bool:
        """False if no test is running."""
        return bool(self._testing and self._testing.cancel())

    async def engine_of(self, started: Started, config: Config) -> Engine:
        """Nothing that goes wrong here keeps the model from being used."""
        engine, name = started.engine, started.name
        try:
            stored = calibration_of(engine.identity, config.folders)
        except StoreError:  # it was reported when the engine started
            return engine
        try:
            if not config.settings.self_test or (stored and stored.status != "mentioned"):
                return engine
            if self.runs_test:
                return await self._tested(started, config)
            if not stored:
                self._emit(Notice(f"{name} has not had its self-test.", _LATER))
                store_calibration(engine.identity, Calibration(name, "mentioned"), config.folders)
        except PegboardError as error:
            self._emit(Notice(f"The self-test was not finished. {error.message}", error.hint))
        return engine

    async def _tested(self, started: Started, config: Config) -> Engine:
        self._testing = testing = asyncio.create_task(self._test(started, config))
        try:
            await asyncio.wait([testing])
        finally:
            testing.cancel()
            await asyncio.wait([testing])
        if not testing.cancelled():
            return testing.result()
        self._emit(Notice("The self-test was skipped.", _LATER))
        store_calibration(started.engine.identity, Calibration(started.name, "skipped"), config.folders)
        return started.engine

    async def _test(self, started: Started, config: Config) -> Engine:
        engine, name = started.engine, started.name
        self._emit(Notice(f"{name} is new here, so a short self-test chooses its prompt.", "Esc skips it."))
        fixed = settings_for(started.settings_key, config.settings)
        trials = await self_test(engine, config, self._emit, fixed=fixed)
        best = best_of(trials)
        passed = Notice(f"{name} passed its self-test.", f"Using {trial_text(best)}")
        self._emit(passed if best.passes else Notice(failure_text(name, best), FAILED_HINT))
        store_result(started, trials, config)
        if change := change_from(trials):
            engine = engine.with_profile(replace(engine.profile, **change))
            self._emit(ready(engine, name))
        return engine
