"""Deciding, before the model runs, which tools a request is offered and how its reply starts.

A draft is planned just as a sent request is, so what was read ahead is what the turn needs.
"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pegboard.core.agent import cues
from pegboard.core.agent.chain import Chain
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.choices import Choices, without
from pegboard.core.agent.definer import Definer
from pegboard.core.agent.definitions import definition_of, opener_of
from pegboard.core.agent.grounding import for_filling
from pegboard.core.agent.memory import Memory
from pegboard.core.catalogue.tree import branches
from pegboard.core.engine.conversation import Expectation
from pegboard.core.events import OfferedTool
from pegboard.core.messages import Call, Definition, Reply, Result, System, User
from pegboard.core.retrieval.ranking import Hit, Ranking, Verdict
from pegboard.core.runtime.own_tools import PLUGIN, READ_MORE, RECALL, SEARCH
from pegboard.core.runtime.runner import ATTACHED
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.text import well_formed
from pegboard.core.tools import Arguments, Tool

SYSTEM = (
    "You are Pegboard, a friendly assistant in a text chat. Be brief. "
    "After a tool's result, tell the user what it says."
)
NEAR_MISSES = 4
MAX_PARALLEL_CALLS = 4
CALL_TOKENS = 400
PRIOR_WEIGHT = 1.0
UNRANKED_PRIOR = -5.0
CALL_PRIORS = {"sure": 3.0, "doubtful": 0.0, "none": -3.0}
MET_PRIOR = -7.0  # after a result that seems to meet the request, where a small model would repeat its call
_NEW_TOPIC_WORDS = 4


class Style(Struct, frozen=True):
    """How tools reach a model."""

    mode: Literal["native", "guided"]
    layout: Literal["append", "head"] = "append"
    search: bool = True
    budget: int | None = None  # tokens of definitions a turn; None fits it to the reading speed
    system: str = SYSTEM
    max_steps: int = 8
    within: tuple[str, ...] = ()  # the sub-agents that this chat runs in, outermost first
    finish: str | None = None  # the tool that a sub-agent's last result is handed to
    fixed: Arguments = {}  # values that a sub-agent's calls must have
    held: frozenset[str] = frozenset()  # the sources of what a sub-agent's caller has read


class Request(Struct, frozen=True):
    text: str
    attachment: str = ""
    search: bool = False  # go through search_tools, whatever retrieval says
    tool: str | None = None  # the user's own pick
    draft: bool = False  # still being typed, so no tool may run for it


class Step(Struct, frozen=True):
    """One reply: what it may be, and who decided that."""

    expectation: Expectation
    chosen_by: Literal["model", "retrieval", "user"] = "model"
    call: Call | None = None  # made without asking the model


ANSWER = Step(Expectation(call_prior=MET_PRIOR))


class Plan(Struct, frozen=True):
    message: User
    ranking: Ranking
    offered: list[OfferedTool]
    near_misses: list[OfferedTool]
    definitions: list[Definition]  # of this turn's tools, whether held already or not
    step: Step
    resumed: Call | None = None


def shown(hits: Sequence[Hit]) -> list[OfferedTool]:
    return [
        OfferedTool(hit.tool.plugin, hit.tool.name, round(hit.score, 4), hit.why, hit.tool.group, hit.away)
        for hit in hits
    ]


class Planner:
    def __init__(self, chat: Chat, toolbox: Toolbox, style: Style) -> None:
        self.chat = chat
        self.toolbox = toolbox
        self.style = style
        self.definer = Definer(chat, toolbox)
        self.memory = Memory(chat, toolbox)
        self.chain = Chain(chat, toolbox)
        self.choices = Choices(
            chat,
            toolbox,
            newest_only=style.mode == "guided" or bool(style.within),
            fixed=style.fixed,
            held=lambda: self.held,
        )
        self.pinned: frozenset[str] = frozenset()
        self._parallel_calls = MAX_PARALLEL_CALLS

    @property
    def head(self) -> System:
        if not self.style.search:
            return System(self.style.system, teaches_calls=True)
        top = branches(self.toolbox.tools.values()) if self.style.mode == "native" else {}
        return System(self.style.system, (definition_of(SEARCH), *([opener_of(list(top))] if top else [])))

    @property
    def held(self) -> frozenset[str]:
        """The sources of what the model has read. Replies repeat it, so compaction removes none."""
        sources = set(self.style.held)
        for message in self.chat.history:
            if isinstance(message, User) and message.attachment:
                sources.add(ATTACHED)
            elif isinstance(message, Result) and message.call.plugin != PLUGIN:
                sources.update(message.sources, [message.call.plugin] if message.ok else [])
            elif isinstance(message, Result) and message.call.arguments.get("earlier_chats"):
                sources.add("earlier chats")
        return frozenset(sources)

    async def plan(self, request: Request, guess: Sequence[Definition] = ()) -> Plan:
        """`guess` is what the model has read ahead."""
        history = self.chat.recent_speech(request.attachment)
        self.choices.begin(request.text, draft=request.draft)
        # Given the room, a small model calls every tool that it was offered.
        self._parallel_calls = MAX_PARALLEL_CALLS if cues.SEVERAL.search(request.text[:1000]) else 1
        subject = without(self.style.fixed, request.text)
        ranking = await self.chain.led(subject, await self.toolbox.rank(subject, history))
        resumed = self._resumed(request, ranking)
        hits = self._hits(request, ranking, resumed)
        reminders = await self.memory.notes_for(request.text, statements_only=ranking.verdict == "sure")
        step: Step | None = self._own_step(request, ranking, resumed, reminded=bool(reminders))
        definitions: list[Definition] = []
        if step is None:
            forced = bool(resumed or request.tool)
            definitions, step = await self.offer(
                hits[:1] if forced else hits, request.text, ranking.verdict, forced=forced
            )
            if request.tool:
                step = Step(step.expectation, "user")
            elif self.style.within and step.expectation.prose and definitions:  # it is there to act
                step = self.call_step(definitions, request.text, _priors(hits))
        new = await self.definer.after_guess(self.definer.unread(definitions), guess)
        notes = (*(self._situation() if new else ()), *reminders)
        message = User(request.text, request.attachment, () if self.style.layout == "head" else new, notes)
        if self.style.mode == "native" and definitions:
            hits = [hit for hit in hits if any(each.id == hit.tool.id for each in definitions)]
        near = [*ranking.away, *(hit for hit in ranking.hits if not self.toolbox.runner.obstacle(hit.tool))]
        near = [hit for hit in near if all(hit.tool.id != other.tool.id for other in hits)]
        return Plan(message, ranking, shown(hits), shown(near[:NEAR_MISSES]), definitions, step, resumed)

    async def offer(
        self, hits: Sequence[Hit], request: str, verdict: Verdict, *, forced: bool
    ) -> tuple[list[Definition], Step]:
        """The definitions to read for `hits`, and the step that follows them."""
        priors = _priors(hits)
        if self.style.mode == "guided":
            if not hits or not (forced or verdict == "sure"):
                return [], ANSWER
            hits, forced = hits[:1], True  # among near ties, such a model chooses no better than retrieval
        tools = [await self.choices.narrowed(hit.tool, request) for hit in hits]
        if not forced and self.chat.moved:
            tools.append(RECALL)
        definitions = await self.definer.define(
            tools, request, self.style.budget, worked=forced or verdict != "none"
        )
        if forced:
            return definitions, self.call_step(definitions, request, priors)
        return definitions, self.free_step(definitions, priors, CALL_PRIORS[verdict])

    def call_step(
        self, definitions: Sequence[Definition], request: str = "", priors: dict[str, float] | None = None
    ) -> Step:
        """The model must call one of these."""
        expectation = Expectation(
            tuple(each if each.plugin == PLUGIN else for_filling(each, request) for each in definitions),
            prose=False,
            max_tokens=CALL_TOKENS,
            name_priors=_by_alias(definitions, priors or {}),
        )
        return Step(expectation, "retrieval" if len(definitions) == 1 else "model")

    def free_step(
        self, definitions: Sequence[Definition], priors: dict[str, float], call_prior: float
    ) -> Step:
        """The model may answer, or call any tool that it has read and that still exists."""
        held = {} if self.style.layout == "head" and definitions else self.chat.definitions
        own = self.head.definitions if self.style.layout == "head" else ()
        known = {each.id: each for each in own} | held | {each.id: each for each in definitions}
        tools = tuple(each for each in known.values() if self.toolbox.get(each.id))
        return Step(
            Expectation(
                tools,
                max_calls=self._parallel_calls,
                call_prior=call_prior,
                name_priors=_by_alias(tools, priors),
            )
        )

    def finishing_step(self) -> Step | None:
        """A sub-agent's last call, once there is a result for it."""
        tool = self.toolbox.tools.get(self.style.finish or "")
        results = [m for m in self.chat.history if isinstance(m, Result) and m.id] if tool else []
        if not (tool and results):
            return None
        given = {
            name: value for name, value in self.style.fixed.items() if name in tool.parameters["properties"]
        }
        return _made_call(tool, **given | dict.fromkeys(tool.references, results[-1].id))

    def _own_step(
        self, request: Request, ranking: Ranking, resumed: Call | None, *, reminded: bool
    ) -> Step | None:
        """The step, where the turn starts with one of the agent's own tools."""
        if request.search:
            return Step(self.call_step([definition_of(SEARCH)]).expectation, "user")
        if request.tool or resumed or self.style.within:
            return None
        results = [message for message in self.chat.conversation.messages if isinstance(message, Result)]
        if results and results[-1].continues_at and cues.NEXT_PAGE.match(request.text):
            return _made_call(READ_MORE, start=results[-1].continues_at)
        if cues.OTHER_CHATS.search(request.text[:1000]):
            return _made_call(RECALL, query=request.text[:1000], earlier_chats=True)
        guided = self.style.mode == "guided"
        # A native model follows up on its own last call unaided.
        leaning = (
            ranking.vague and (request.attachment or self.chat.stored) and (guided or not self._last_calls())
        )
        doubtful = (
            guided and ranking.verdict == "doubtful" and not (reminded or ranking.vague or request.attachment)
        )
        if self.style.search and ranking.hits and (leaning or doubtful):
            return self.call_step([definition_of(SEARCH)])
        return None

    def _resumed(self, request: Request, ranking: Ranking) -> Call | None:
        """The call that waits for this answer, unless the user has dropped it or moved on."""
        last = self.chat.last_turn[-1:]
        waiting = last[0].awaiting if last and isinstance(last[0], Reply) else None
        if not waiting or request.search or request.tool or cues.DISMISSAL.match(request.text):
            return None
        moved_on = (
            ranking.verdict == "sure"
            and not ranking.vague
            and len(request.text.split()) >= _NEW_TOPIC_WORDS
            and all(hit.tool.id != waiting.id for hit in ranking.shortlist)
        )
        return None if moved_on or not self.toolbox.get(waiting.id) else waiting

    def _hits(self, request: Request, ranking: Ranking, resumed: Call | None) -> list[Hit]:
        """Retrieval's offer, with the tools that the user or the last turn put there."""
        first = {resumed.id: "waiting for your answer"} if resumed else {}
        first |= {request.tool: "your pick"} if request.tool else {}
        last: dict[str, str] = {}
        if ranking.verdict != "none":
            last = {call.id: "called last turn" for call in self._last_calls()}
            last |= {tool.id: "unlocked" for tool in self.chain.lasting(1) if tool.id not in last}
        last |= dict.fromkeys(sorted(self.pinned), "pinned")
        ranked = {hit.tool.id: hit for hit in ranking.hits}
        offered = {hit.tool.id: hit for hit in ranking.offered}
        hits: list[Hit] = []
        for tool_id in dict.fromkeys([*first, *offered, *last]):
            why = first.get(tool_id) or (
                last.get(tool_id) if tool_id in self.pinned or tool_id not in offered else None
            )
            tool = self.toolbox.get(tool_id)
            if tool and (tool_id in first or not self.toolbox.runner.obstacle(tool)):
                hit = offered.get(tool_id) or ranked.get(tool_id) or Hit(tool, 0, "", UNRANKED_PRIOR)
                hits.append(Hit(tool, hit.score, why or hit.why, hit.log_prior))
        return hits

    def _last_calls(self) -> list[Call]:
        replies = [message for message in self.chat.last_turn if isinstance(message, Reply)]
        return [call for reply in replies for call in reply.calls if call.plugin != PLUGIN]

    def _situation(self) -> list[str]:
        """The date and the working folder, unless the model has read them."""
        note = well_formed(f"(Today is {date.today():%A %Y-%m-%d}. Working folder: {Path.cwd()})")
        requests = [message for message in self.chat.conversation.messages if isinstance(message, User)]
        return [] if any(note in message.notes for message in requests) else [note]


def _priors(hits: Sequence[Hit]) -> dict[str, float]:
    return {hit.tool.id: PRIOR_WEIGHT * hit.log_prior for hit in hits}


def _made_call(tool: Tool, /, **arguments: object) -> Step:
    return Step(Expectation(), "retrieval", Call(tool.plugin, tool.name, tool.name, arguments))


def _by_alias(definitions: Sequence[Definition], priors: dict[str, float]) -> dict[str, float]:
    if not any(priors.values()):
        return {}
    return {each.alias: max(priors.get(each.id, UNRANKED_PRIOR), UNRANKED_PRIOR) for each in definitions}
