"""One short chat with made-up tools: how fast a model is here, and which mode and layout suit it."""

import time
import tomllib
from contextlib import aclosing
from pathlib import Path
from statistics import median
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.agent.agent import Agent
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.planner import Request, Style
from pegboard.core.chats.store import ChatStore
from pegboard.core.config import Config, Settings
from pegboard.core.engine.conversation import Expectation
from pegboard.core.engine.local import LocalEngine
from pegboard.core.evaluation.rig import BriefEngine, fresh_engine, indexed
from pegboard.core.evaluation.scoring import wrong_arguments
from pegboard.core.evaluation.suite import Suite
from pegboard.core.events import Emit, Event, Progress, ToolCall, TurnEnd
from pegboard.core.messages import System, User
from pegboard.core.models.choice import ChatModel
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

Mode = Literal["native", "guided"]
Layout = Literal["append", "head"]

MARGIN = 2  # in so short a chat, one more right answer is luck
SLOW_TURN_SECONDS = 15
TURN_TOKENS_READ, TURN_TOKENS_WRITTEN = 250, 60  # a pasted request with its tools; a call and a brief answer
_PLUGIN = "sample"
_PROSE_TOKENS = 6
_TIMED_TOKENS = 24
_CHAT_FILE = Path(__file__).with_suffix(".toml")


class _Case(Struct, frozen=True):
    query: str
    tool: str | None = None
    arguments: dict[str, list[Any]] = {}  # the accepted values


class _Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, str] = {}  # their types


class _Script(Struct, frozen=True):
    cases: list[_Case]
    tools: list[_Tool]


class Trial(Struct, frozen=True):
    mode: Mode
    layout: Layout
    right: int
    total: int
    first_token_s: float  # the median


class Speed(Struct, frozen=True):
    """In tokens a second."""

    reading: float
    writing: float

    @property
    def turn_seconds(self) -> float:
        return TURN_TOKENS_READ / self.reading + TURN_TOKENS_WRITTEN / self.writing

    @property
    def is_slow(self) -> bool:
        return self.turn_seconds > SLOW_TURN_SECONDS


class SelfTest(Struct, frozen=True):
    model: str
    speed: Speed
    trials: list[Trial]  # the first is what the settings say now

    @property
    def recommended(self) -> Trial:
        return best_of(self.trials)

    @property
    def change(self) -> dict[str, str]:
        """What to put under `[models."NAME"]`; empty where the settings are right as they are."""
        best = self.recommended
        return {} if best is self.trials[0] else {"mode": best.mode, "layout": best.layout}


def best_of(trials: list[Trial]) -> Trial:
    """A trial displaces an earlier one only if it is clearly better. `head` reads more, so it must be."""
    best = trials[0]
    for trial in trials[1:]:
        if trial.layout == "append" and best.layout == "head":
            best = best if best.right >= trial.right + MARGIN else trial
        elif trial.right >= best.right + MARGIN:
            best = trial
    return best


async def self_test(model: ChatModel, config: Config, emit: Emit, *, brief: bool = False) -> SelfTest:
    """Try the present mode and layout, the other mode, and then the other layout.

    A `brief` one leaves out `head`, what could not win, and every trial on a slow machine.
    """
    own = config.settings
    kept = Settings(embedder=own.embedder, context_size=own.context_size, threads=own.threads)
    config = replace(config, settings=kept)
    script = msgspec.convert(tomllib.loads(_CHAT_FILE.read_text("utf-8")), _Script)
    tools = {tool.id: tool for tool in map(_tool_of, script.tools)}
    emit(Progress("load", model.name))
    async with fresh_engine(model, config) as engine:
        emit(Progress("load", model.name, finished=True))
        emit(Progress("measure", "speed"))
        speed = await _speed_of(engine, script)
        emit(Progress("measure", "speed", finished=True))
        if brief and speed.is_slow:
            return SelfTest(model.name, speed, [Trial(engine.mode, model.profile.layout, 0, 0, 0)])
        async with indexed(Suite(tools, [], (_CHAT_FILE,)), config, emit) as toolbox:

            async def attempt(mode: Mode, layout: Layout) -> Trial:
                return await _play(script.cases, Style(mode, layout), engine, toolbox, emit)

            trials = [first := await attempt(engine.mode, model.profile.layout)]
            if not brief or first.right + MARGIN <= first.total:
                trials.append(await attempt("guided" if first.mode == "native" else "native", first.layout))
            if not brief:
                trials.append(
                    await attempt(best_of(trials).mode, "head" if first.layout == "append" else "append")
                )
    return SelfTest(model.name, speed, trials)


def _tool_of(tool: _Tool) -> Tool:
    properties = {name: {"type": kind} for name, kind in tool.parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool(_PLUGIN, tool.name, tool.description, schema, effect="read")


async def _speed_of(engine: LocalEngine, script: _Script) -> Speed:
    timed = BriefEngine(engine, engine.profile, _TIMED_TOKENS)
    chat = await timed.open([System("You are a helpful assistant.")])
    await chat.warm("")  # the first reading also brings the weights in from the disk
    await chat.append(
        User("Explain each of these at length. " + " ".join(t.description for t in script.tools))
    )
    unread, started = chat.usage().chat, time.perf_counter()
    written = await chat.generate(Expectation(max_tokens=_TIMED_TOKENS), lambda event: None)
    return Speed(unread / (written.first_token_at - started), max(written.tokens, 1) / written.seconds)


async def _play(cases: list[_Case], style: Style, loaded: LocalEngine, toolbox: Toolbox, emit: Emit) -> Trial:
    engine = BriefEngine(loaded, replace(loaded.profile, mode=style.mode, layout=style.layout), _PROSE_TOKENS)
    subject = f"{style.mode} mode, {style.layout} layout"
    events: list[Event] = []
    right, waits = 0, []
    agent = Agent(Chat(ChatStore(None)), toolbox, style, engine.listening(events.append), read_ahead=False)
    async with aclosing(agent):
        await agent.open(engine)
        for done, case in enumerate(cases):
            emit(Progress("measure", subject, done, len(cases)))
            await agent.settled()
            events.clear()
            await agent.ask(Request(case.query))
            right += _is_right(case, [e for e in events if isinstance(e, ToolCall) and e.plugin == _PLUGIN])
            waits += [e.first_token_s for e in events if isinstance(e, TurnEnd) and e.first_token_s]
    emit(Progress("measure", subject, len(cases), len(cases), finished=True))
    return Trial(style.mode, style.layout, right, len(cases), median(waits or [0]))


def _is_right(case: _Case, calls: list[ToolCall]) -> bool:
    if not case.tool or not calls:
        return not case.tool and not calls
    return calls[0].name == case.tool and not wrong_arguments(case.arguments, calls[0].arguments)
