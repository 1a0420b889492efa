"""Putting cases to a model: each is one turn of a chat, stopped once its tools are called."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, closing, suppress

from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.agent.agent import Agent
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.loop import Loop
from pegboard.core.agent.steps import Request
from pegboard.core.chats.store import ChatStore, Context
from pegboard.core.config import Config
from pegboard.core.engine.conversation import Engine
from pegboard.core.engine.local import LocalEngine
from pegboard.core.engine.starting import Model, started_apart
from pegboard.core.errors import PegboardError
from pegboard.core.evaluation.attempts import Attempt, SavedAttempts, digest
from pegboard.core.evaluation.bare import bare_model
from pegboard.core.evaluation.baselines import menu_loop, menu_model
from pegboard.core.evaluation.brief import Brief
from pegboard.core.evaluation.peer import attempt_alone, menus_for
from pegboard.core.evaluation.plain import Plain
from pegboard.core.evaluation.rig import HoldingToolbox, indexed
from pegboard.core.evaluation.scoring import reached
from pegboard.core.evaluation.suite import Case, Suite, opening_cases
from pegboard.core.evaluation.verdicts import Trial, judged
from pegboard.core.events import Emit, Event, Notice, Progress, Prompt, Text, ToolCall, ToolsOffered
from pegboard.core.messages import Reply, User
from pegboard.core.models.choice import ChatModel
from pegboard.core.retrieval.ranking import Said
from pegboard.core.runtime.own_tools import PLUGIN, SEARCH
from pegboard.core.schemas.validation import argument_fault
from pegboard.core.tools import Tool
from pegboard.core.wiring import loop_for

_PLAIN_MENUS = ("fit", "top5")
_LEAST_TOKENS_A_TOOL = 20
SPARE_CALLS = 1  # that a case may make beyond those that it needs


class Options(Struct, frozen=True):
    menus: Sequence[str] = ("ours",)
    turns: Sequence[int] = (1,)
    prose_tokens: int = 16
    budget: int | None = None
    fresh: bool = False  # reuse no earlier result


class _CalledError(Exception):
    """The case's calls are known."""


def earlier_turns(cases: Sequence[Case], count: int) -> list[Case]:
    """The requests that come before a late turn. They are not scored."""
    opening = opening_cases(cases, count)
    others = [case for case in cases if not case.history and case not in opening]
    if len(earlier := [*opening, *others][:count]) < count or len(cases) == count:
        raise PegboardError(
            f"Turn {count + 1} needs {count} cases with no history to come first, and one more to score.",
            "Leave out --turns, or add cases.",
        )
    return earlier


async def run_trials(
    suite: Suite, earlier: Sequence[Case], model: Model, options: Options, config: Config, emit: Emit
) -> AsyncGenerator[Trial, None]:
    config = replace(config, settings=replace(config.settings, model=None, saved_state_mb=0))
    async with (
        indexed(suite, config, emit) as toolbox,
        started_apart(model, config, emit, calibrated=False) as (loaded, _, _),
    ):
        assert toolbox.embedder
        plain = await Plain.of(toolbox, config, emit) if {*_PLAIN_MENUS} & {*options.menus} else None
        learned = toolbox.retriever.lessons.all()
        setup = digest(
            (
                *(
                    type(loaded),
                    loaded.identity,
                    loaded.context,
                    loaded.profile,
                    toolbox.embedder.model.key,
                    config.settings,
                ),
                *(suite.tools, suite.has_written, learned, options.prose_tokens, options.budget),
            )
        )
        if "peer" in options.menus and not isinstance(model, ChatModel):
            emit(Notice("peer is not measured: it needs the model's file.", "top5 is the nearest menu."))
        elif "peer" in options.menus:
            assert isinstance(model, ChatModel) and isinstance(loaded, LocalEngine)
            async for trial in _run_peer(suite, model, loaded, options, config, emit):
                yield trial
        for menu in (each for each in options.menus if each != "peer"):
            for turn in options.turns:
                before = earlier[: turn - 1]
                saved = SavedAttempts(config.folders.cache / "eval", (setup, menu, before))
                done = [None if options.fresh else saved.get(case) for case in suite.cases]
                if kept := sum(map(bool, done)):
                    emit(Notice(f"{menu}, turn {turn}: {kept} of {len(done)} cases are from an earlier run."))
                sitting = _Sitting(menu, toolbox, loaded, plain, options, holds_out=suite.is_installed)
                label = f"{menu}, turn {turn}"
                emit(Progress("measure", label, 0, len(done)))
                if kept < len(done):
                    await sitting.play(before)
                for number, (case, attempt) in enumerate(zip(suite.cases, done, strict=True), 1):
                    if attempt is None:
                        saved.add(case, attempt := await sitting.attempt(case))
                    emit(Progress("measure", label, number, len(done), finished=number == len(done)))
                    yield judged(menu, turn, case, attempt)


async def _run_peer(
    suite: Suite, model: ChatModel, loaded: LocalEngine, options: Options, config: Config, emit: Emit
) -> AsyncGenerator[Trial, None]:
    """Only at a chat's first turn, which is its best."""
    menus = menus_for(suite)
    setup = (loaded.loaded.fingerprint, "peer", menus, options.prose_tokens)
    saved = SavedAttempts(config.folders.cache / "eval", setup)
    async with bare_model(model.path, loaded.context, config.settings.threads) as bare:
        for number, (case, menu) in enumerate(menus, 1):
            if options.fresh or not (attempt := saved.get(case)):
                saved.add(
                    case, attempt := await attempt_alone(case, menu, bare, loaded, options.prose_tokens)
                )
            emit(Progress("measure", "peer", number, len(menus), finished=number == len(menus)))
            yield judged("peer", 1, case, attempt)


class _Sitting:
    """One menu. The earlier turns are played once, and every case goes on from a copy of that chat."""

    def __init__(
        self,
        menu: str,
        toolbox: HoldingToolbox,
        loaded: Engine,
        plain: Plain | None,
        options: Options,
        *,
        holds_out: bool,
    ) -> None:
        self._menu = menu
        self._toolbox = toolbox
        self._plain = plain
        self._budget = options.budget
        self._holds_out = holds_out
        self._brief = (
            menu_model(loaded, options.prose_tokens)
            if menu in _PLAIN_MENUS
            else Brief(loaded, loaded.profile, options.prose_tokens)
        )
        self._engine = self._brief.engine
        self._start = Chat(ChatStore(None))

    async def play(self, cases: Sequence[Case]) -> None:
        self._toolbox.held_out = None
        # A head that fills the context would take minutes a turn, and nothing of it stays in the chat.
        menu = "top5" if self._menu == "fit" else self._menu
        quiet = self._brief.listening(lambda event: None)
        async with aclosing(Agent(self._loop(menu, self._start), quiet, read_ahead=False)) as agent:
            await agent.open(self._engine)
            for case in cases:
                await agent.ask(Request(case.query.strip()))
                await agent.settled()

    async def attempt(self, case: Case) -> Attempt:
        events: list[Event] = []
        called: list[str] = []
        first: Attempt | None = None

        def so_far() -> Attempt:
            return _attempt(events, chat, self._brief.tokens_written - written, time.perf_counter() - started)

        def watch(event: Event) -> None:
            nonlocal first
            events.append(event)
            if isinstance(event, ToolCall) and self._would_run(event):
                first = first or so_far()
                called.append(f"{event.plugin}.{event.name}")
                if all(reached(case, called)) or len(called) >= len(case.tools) + SPARE_CALLS:
                    raise _CalledError

        self._toolbox.held_out = case.query if self._holds_out else None
        with closing(ChatStore(None)) as store:
            chat = self._copy_into(store)
            loop = self._loop(self._menu, chat)
            await chat.attach(self._engine, loop.policy.head)
            if self._menu in _PLAIN_MENUS:
                await chat.show_in_head(())
            for said in case.speech:
                await chat.append(User(said.text) if said.role == "user" else Reply(said.text))
            await loop.recall.prepare()
            if loop.setup.layout == "append":  # as a chat does while its user reads
                await chat.conversation.warm(chat.id)
            started, written = time.perf_counter(), self._brief.tokens_written
            with suppress(_CalledError):
                await loop.run(Request(case.query.strip()), self._brief.listening(watch))
            return replace(first or so_far(), called=called)

    def _would_run(self, call: ToolCall) -> bool:
        """A call that fails its schema is sent back to the model, as in a chat."""
        tool = self._toolbox.tools.get(f"{call.plugin}.{call.name}")
        return tool is not None and not argument_fault(tool.parameters, call.arguments)

    def _copy_into(self, store: ChatStore) -> Chat:
        start = self._start
        if numbers := [store.add(start.id, message) for message in start.history]:
            context = Context(numbers[-1], list(start.conversation.messages))
            store.save_context(start.id, context, start.conversation.snapshot())
        return Chat(store, start.id)

    def _loop(self, menu: str, chat: Chat) -> Loop:
        engine = self._engine

        async def nearest(text: str, history: Sequence[Said]) -> list[Tool]:
            assert self._plain
            return self._plain.nearest(text, 5 if menu == "top5" else engine.context // _LEAST_TOKENS_A_TOOL)

        if menu in _PLAIN_MENUS:
            return menu_loop(chat, self._toolbox, engine.profile, nearest)
        return loop_for(chat, self._toolbox, engine.profile, search=menu == "ours", budget=self._budget)


def _attempt(events: Sequence[Event], chat: Chat, written: int, seconds: float) -> Attempt:
    calls = [each for each in events if isinstance(each, ToolCall)]
    made = next((each for each in reversed(calls) if each.plugin != PLUGIN), None)
    last = chat.last_turn[-1]
    awaiting = last.awaiting if isinstance(last, Reply) else None
    call = awaiting or made
    offered = next(each for each in events if isinstance(each, ToolsOffered))
    return Attempt(
        tool=f"{call.plugin}.{call.name}" if call else None,
        arguments=call.arguments if call else None,
        asked=awaiting is not None,
        text="".join(each.delta for each in events if isinstance(each, Text)),
        offered=[f"{tool.plugin}.{tool.name}" for tool in offered.tools],
        named=[f"{tool.plugin}.{tool.name}" for tool in offered.named],
        searches=[str(c.arguments.get("query")) for c in calls if f"{c.plugin}.{c.name}" == SEARCH.id],
        tokens_read=sum(each.evaluated for each in events if isinstance(each, Prompt)),
        tokens_written=written,
        seconds=seconds,
        estimated=any(each.estimated for each in events if isinstance(each, Prompt)),
    )
