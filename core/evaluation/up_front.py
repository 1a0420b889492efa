"""The usual way to do a task of several steps: every tool in a head that never changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.choices import Choices
from pegboard.core.agent.definitions import definition_of
from pegboard.core.agent.loop import Loop
from pegboard.core.agent.offer import Offers
from pegboard.core.agent.policy import PlainPolicy
from pegboard.core.agent.steps import Offer, Request, Setup, Turn
from pegboard.core.messages import Definition, Result, System
from pegboard.core.models.registry import Profile
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Arguments, Tool


class _NoChoices(Choices):
    """A reference is the newest result, so that this model need not retype rows either."""

    def widened(self, definition: Definition, *, is_stale: bool) -> Definition:
        return definition

    def results_for(self, tool: Tool, arguments: Arguments) -> dict[str, Result | None]:
        results = [each for each in self._chat.history if isinstance(each, Result) and each.id]
        usable = [each for each in results if each.call.id != tool.id] or results
        return dict.fromkeys(tool.references if usable else (), next(reversed(usable), None))

    async def fault(self, tool: Tool, arguments: Arguments) -> str | None:
        return None


class _UpFrontPolicy(PlainPolicy):
    def __init__(self, chat: Chat, toolbox: Toolbox, setup: Setup, offers: Offers) -> None:
        super().__init__(chat, toolbox, setup, offers)
        offers.choices = _NoChoices(chat, toolbox, {})
        self._toolbox = toolbox

    @property
    def head(self) -> System:
        """Leaves out the tools that no chat is handed: sources of choices, and a sub-agent's own."""
        every = self._toolbox.tools
        tools = [tool for tool in every.values() if not tool.hidden]
        for tool in tools:
            unlocked = filter(None, (tool.find(unlock.tool, every) for unlock in tool.unlocks))
            tools += [each for each in unlocked if each not in tools]
        return replace(super().head, definitions=tuple(definition_of(_without_references(t)) for t in tools))

    async def first(self, request: Request, ranking: Ranking, *, reminded: bool) -> Offer:
        return await self._offer([], request.text)

    async def retry(self, turn: Turn, hit: Hit) -> Offer:
        return await self._offer([], turn.request.text)

    async def after(self, turn: Turn, result: Result, unlocked: Sequence[Hit]) -> Offer:
        return await self._offer([], turn.request.text)


def up_front_loop(chat: Chat, toolbox: Toolbox, profile: Profile) -> Loop:
    return Loop(
        chat, toolbox, Setup("native", prompt=profile.prompt or "brief", search=False), _UpFrontPolicy
    )


def _without_references(tool: Tool) -> Tool:
    schema = tool.parameters
    properties = {name: inner for name, inner in schema["properties"].items() if name not in tool.references}
    required = [name for name in schema.get("required", ()) if name in properties]
    return replace(tool, parameters=schema | {"properties": properties, "required": required})
