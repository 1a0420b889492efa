"""Which tools are on offer, and the steps in which the model may call them."""

from collections.abc import Container, Mapping, Sequence

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.choices import Choices
from pegboard.core.agent.definer import NAMES_SHARE, Definer
from pegboard.core.agent.definitions import definition_of, opener_of, search_with_one_query
from pegboard.core.agent.prompts import head_for
from pegboard.core.agent.recall import speaks_of_other_chats
from pegboard.core.agent.steps import Request, Setup
from pegboard.core.catalogue.tree import branches
from pegboard.core.events import OfferedTool
from pegboard.core.memory.facts import is_memory_tool
from pegboard.core.messages import Definition, Name, System
from pegboard.core.retrieval.ranking import Hit, Ranking
from pegboard.core.runtime.own_tools import RECALL, SEARCH
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.tools import Tool

UNRANKED_PRIOR = -5.0


def shown(hits: Sequence[Hit]) -> list[OfferedTool]:
    return [
        OfferedTool(hit.tool.plugin, hit.tool.name, round(hit.score, 4), hit.why, hit.tool.group, hit.away)
        for hit in hits
    ]


class Offers:
    def __init__(self, chat: Chat, toolbox: Toolbox, setup: Setup) -> None:
        self.pinned: frozenset[str] = frozenset()
        self.choices = Choices(chat, toolbox, setup.fixed)
        self.definer = Definer(chat, toolbox)
        self._chat = chat
        self._toolbox = toolbox
        self._setup = setup

    @property
    def head(self) -> System:
        if not self._setup.search:
            return head_for(self._setup, ())
        search = search_with_one_query() if self._setup.prompt == "brief" else definition_of(SEARCH)
        top = branches(self._toolbox.tools.values()) if self._setup.mode == "native" else {}
        return head_for(self._setup, (search, *([opener_of(list(top))] if top else [])))

    def hits(
        self, request: Request, ranking: Ranking, *, follows_up: bool, first: Mapping[str, str]
    ) -> list[Hit]:
        """Retrieval's offer, after the tools that go `first`, by id and with the reason, and the user's pick.

        Pinned tools follow and, if the request `follows_up`, those of the last turn.
        """
        first = {**first, **({request.tool: "your pick"} if request.tool else {})}
        last: dict[str, str] = {}
        if follows_up:
            last = {call.id: "called last turn" for call in self._chat.last_calls}
            last |= {tool_id: "unlocked" for tool_id in self._chat.unlocked(1) if tool_id not in last}
        last |= dict.fromkeys(sorted(self.pinned), "pinned")
        ranked = {hit.tool.id: hit for hit in ranking.hits}
        offered = {hit.tool.id: hit for hit in ranking.offered}
        hits: list[Hit] = []
        for tool_id in dict.fromkeys([*first, *offered, *last]):
            why = first.get(tool_id) or (
                last.get(tool_id) if tool_id in self.pinned or tool_id not in offered else None
            )
            tool = self._toolbox.get(tool_id)
            if tool and (tool_id in first or not self._toolbox.runner.obstacle(tool)):
                hit = offered.get(tool_id) or ranked.get(tool_id) or Hit(tool, 0, "", UNRANKED_PRIOR)
                hits.append(Hit(tool, hit.score, why or hit.why, hit.log_prior))
        return hits

    async def define(
        self,
        tools: Sequence[Tool],
        request: str,
        *,
        worked: bool,
        forced: bool,
        unlikely: Container[str] = (),
    ) -> list[Definition]:
        """With `recall` too, where the model has a choice and may need what is not in its context."""
        recall = [RECALL] if not forced and (self._chat.moved or speaks_of_other_chats(request)) else []
        budget = self._budget - self._budget_for_names
        return await self.definer.define([*tools, *recall], request, budget, worked=worked, unlikely=unlikely)

    async def name(self, hits: Sequence[Hit], beside: Sequence[Definition]) -> list[Name]:
        """Of those that are not defined `beside` them. The memory's tools run unasked, so they get none."""
        defined = {each.id for each in beside}
        further = (hit.tool for hit in hits if hit.tool.id not in defined and not is_memory_tool(hit.tool))
        tools = {tool.id: tool for tool in further}
        reachable = [tool for tool in tools.values() if not self._toolbox.runner.obstacle(tool)]
        return await self.definer.name(reachable, beside, self._budget_for_names)

    @property
    def _budget(self) -> int:
        return self._setup.budget or self.definer.budget

    @property
    def _budget_for_names(self) -> int:
        return int(NAMES_SHARE * self._budget) if self._setup.layout == "append" else 0

    def within_reach(self, definitions: Sequence[Definition]) -> tuple[Definition, ...]:
        """These, and every tool that the model has read and that still exists."""
        rewrites_head = self._setup.layout == "head"
        read = {} if rewrites_head and definitions else self._chat.definitions
        own = {each.id: each for each in self.head.definitions} if rewrites_head else {}
        known = own | read | {each.id: each for each in definitions}
        return tuple(each for each in known.values() if self._toolbox.get(each.id))
