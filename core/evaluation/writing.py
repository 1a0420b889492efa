"""How fast prose is written under the grammar, beside llama-cpp-python on its own."""

import asyncio
import sys
from itertools import islice

import msgspec
from msgspec import Struct

from pegboard.core.agent.definitions import definition_of
from pegboard.core.agent.planner import MAX_PARALLEL_CALLS, SYSTEM
from pegboard.core.config import Config
from pegboard.core.engine.conversation import Expectation
from pegboard.core.errors import EngineError
from pegboard.core.evaluation.rig import BriefEngine, fresh_engine
from pegboard.core.evaluation.suite import Suite
from pegboard.core.events import Emit, Progress
from pegboard.core.messages import System, User
from pegboard.core.models.choice import ChatModel

ROUNDS = 4
TOKENS = 64
_REQUEST = "Use no tool. Tell me a long story about a lighthouse keeper."
_NEVER = -100.0


class Writing(Struct, frozen=True):
    tokens: int  # that each side wrote
    tokens_per_s: float
    bare_tokens_per_s: float
    ratio: float


async def measure_writing(suite: Suite, model: ChatModel, config: Config, emit: Emit) -> Writing:
    """The two take turns, so that a slow moment of the machine falls on both."""
    five = tuple(
        definition_of(tool, f"tool_{number}") for number, tool in enumerate(islice(suite.tools.values(), 5))
    )
    expectation = Expectation(five, max_calls=MAX_PARALLEL_CALLS, max_tokens=TOKENS, call_prior=_NEVER)
    tokens, ours, bare = 0, 0.0, 0.0
    async with fresh_engine(model, config) as loaded:
        engine = BriefEngine(loaded, model.profile, TOKENS)
        conversation = await engine.open([System(SYSTEM), User(_REQUEST, definitions=five)])
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "pegboard.core.evaluation.bare", model.path),
            *(str(engine.loaded.context), str(config.settings.threads or 0)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            for engine.seed in range(ROUNDS):
                emit(Progress("measure", "writing", engine.seed, ROUNDS))
                written = await conversation.generate(expectation, lambda event: None)
                bare += await _bare_seconds(child, engine.last_prompt, written.tokens)
                tokens, ours = tokens + written.tokens, ours + written.seconds
        finally:
            if child.returncode is None:
                child.kill()
            await child.wait()
    emit(Progress("measure", "writing", ROUNDS, ROUNDS, finished=True))
    return Writing(tokens, tokens / ours, tokens / bare, bare / ours)


async def _bare_seconds(child: asyncio.subprocess.Process, prompt: list[int], count: int) -> float:
    assert child.stdin and child.stdout
    child.stdin.write(msgspec.json.encode([prompt, count]) + b"\n")
    if not (line := await child.stdout.readline()):
        await child.wait()
        hint = "It needs memory for a second copy of the model. Leave `writing` out of --layouts."
        raise EngineError("llama-cpp-python stopped while its speed was measured.", hint)
    return float(line)
