"""The usual way to do a task of several steps: every tool in a head that never changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.agent import Agent
from pegboard.core.agent.chain import Chain
from pegboard.core.agent.chat import Chat
from pegboard.core.agent.choices import Choices
from pegboard.core.agent.definitions import definition_of
from pegboard.core.agent.planner import Plan, Planner, Request, Step, Style
from pegboard.core.events import Emit
from pegboard.core.messages import Definition, Result, System, User
from pegboard.core.retrieval.ranker import NOTHING
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Arguments, Outcome, Tool

_STYLE = Style("native", search=False)


class _NoUnlocks(Chain):
    def unlocked_by(self, tool: Tool, outcome: Outcome) -> list[Tool]:
        return []


class _NoChoices(Choices):
    """A reference is the newest result, so that this model need not retype rows either."""

    async def narrowed(self, tool: Tool, request: str) -> Tool:
        return _without_references(tool)

    def results_for(self, tool: Tool, arguments: Arguments) -> dict[str, Result | None]:
        results = [each for each in self._chat.history if isinstance(each, Result) and each.id]
        usable = [each for each in results if each.call.id != tool.id] or results
        return dict.fromkeys(tool.references if usable else (), next(reversed(usable), None))

    async def mismatch(self, tool: Tool, arguments: Arguments) -> str | None:
        return None


class _UpFrontPlanner(Planner):
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        super().__init__(chat, toolbox, _STYLE)
        self.chain = _NoUnlocks(chat, toolbox)
        self.choices = _NoChoices(chat, toolbox, newest_only=True, fixed={})

    @property
    def head(self) -> System:
        """Leaves out the tools that no chat is handed: sources of choices, and a sub-agent's own."""
        every = self.toolbox.tools
        tools = [tool for tool in every.values() if not tool.hidden]
        for tool in tools:
            unlocked = filter(None, (tool.find(unlock.tool, every) for unlock in tool.unlocks))
            tools += [each for each in unlocked if each not in tools]
        return System(self.style.system, tuple(definition_of(_without_references(tool)) for tool in tools))

    async def plan(self, request: Request, guess: Sequence[Definition] = ()) -> Plan:
        return Plan(User(request.text), NOTHING, [], [], [], self.free_step((), {}, 0))

    def free_step(
        self, definitions: Sequence[Definition], priors: dict[str, float], call_prior: float
    ) -> Step:
        return super().free_step(definitions, {}, 0)


def up_front_agent(chat: Chat, toolbox: Toolbox, emit: Emit) -> Agent:
    agent = Agent(chat, toolbox, _STYLE, emit, read_ahead=False)
    agent.planner = _UpFrontPlanner(chat, toolbox)
    return agent


def _without_references(tool: Tool) -> Tool:
    schema = tool.parameters
    properties = {name: inner for name, inner in schema["properties"].items() if name not in tool.references}
    required = [name for name in schema.get("required", ()) if name in properties]
    return replace(tool, parameters=schema | {"properties": properties, "required": required})
