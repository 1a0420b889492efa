"""How other assistants hand a model its tools: as JSON in the system prompt, with no opinion on them."""

import json
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate

from msgspec.structs import replace

from pegboard.core.agent.agent import Agent
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.fitting import reply_reserve
from pegboard.core.agent.planner import Plan, Planner, Request, Style, shown
from pegboard.core.engine.local import LocalEngine
from pegboard.core.evaluation.rig import BriefEngine
from pegboard.core.events import Emit
from pegboard.core.formats.frame import frame_of
from pegboard.core.formats.prompt import PromptWriter
from pegboard.core.messages import Definition, System, User
from pegboard.core.retrieval.ranking import Hit, Ranking, Said
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

Menu = Callable[[str, Sequence[Said]], Awaitable[Sequence[Tool]]]
_STYLE = Style("native", "head", search=False, budget=10**9)
_SPARE_TOKENS = 32


class CompactJson(PromptWriter):
    """Each tool whole, with no spaces between its fields."""

    def definition(self, definition: Definition) -> list[str]:
        whole = {
            "name": definition.alias,
            "description": definition.description,
            "parameters": definition.parameters,
        }
        return [json.dumps(whole, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")]


class _MenuPlanner(Planner):
    """Shows the menu's tools, as many as the context holds, and nothing else."""

    def __init__(self, chat: Chat, toolbox: Toolbox, menu: Menu) -> None:
        super().__init__(chat, toolbox, _STYLE)
        self._menu = menu

    async def plan(self, request: Request, guess: Sequence[Definition] = ()) -> Plan:
        message = User(request.text)
        tools = await self._menu(request.text, self.chat.recent_speech())
        defined = await self.definer.define(tools, request.text, _STYLE.budget)
        definitions = await self._fitting([replace(each, examples=()) for each in defined], message)
        hits = [Hit(tool, 0, "on the menu", 0) for tool in tools[: len(definitions)]]
        step = self.free_step(definitions, {}, 0)
        return Plan(message, Ranking(hits, hits, "doubtful", False), shown(hits), [], definitions, step)

    async def _fitting(self, definitions: list[Definition], message: User) -> list[Definition]:
        conversation = self.chat.conversation
        usage = conversation.usage()
        room = usage.size - usage.chat - reply_reserve(usage.size) - _SPARE_TOKENS
        costs = accumulate(await conversation.cost(definitions))
        del definitions[max(1, sum(cost <= room for cost in costs)) :]
        while len(definitions) > 1:
            if sum(await conversation.cost([System(self.head.text, tuple(definitions)), message])) <= room:
                break
            definitions.pop()
        return definitions


def menu_engine(loaded: LocalEngine, prose_tokens: int) -> BriefEngine:
    engine = BriefEngine(loaded, replace(loaded.profile, mode="native", definitions="json"), prose_tokens)
    frame = frame_of(loaded.loaded.vocabulary, thinking=loaded.thinking)
    engine.writer = CompactJson(frame, engine.syntax, "json")
    return engine


def menu_agent(chat: Chat, toolbox: Toolbox, menu: Menu, emit: Emit) -> Agent:
    agent = Agent(chat, toolbox, _STYLE, emit, read_ahead=False)
    agent.planner = _MenuPlanner(chat, toolbox, menu)
    return agent
