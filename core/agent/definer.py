"""Turning tools into the definitions that a model reads, within what it can read quickly."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, count

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.definitions import definition_of
from pegboard.core.bounded.waiting import off_loop
from pegboard.core.messages import Definition, Name
from pegboard.core.retrieval.words import keywords
from pegboard.core.runtime.own_tools import OWN_TOOLS
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.schemas.subset import simplify, without_notes
from pegboard.core.tools import Example, Schema, Tool

READING_SECONDS = 4  # the wait that a turn's definitions may cost when nothing was read ahead
LEAST_BUDGET = 350
NAMES_SHARE = 1 / 5  # of the budget
CONTEXT_SHARE = 1 / 4
STALE_TOKENS = 120  # of wrong guesses that a request may carry
WORKED_EXAMPLES = 2
_EXAMPLE_CHARS = 300


class Definer:
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        self._chat = chat
        self._toolbox = toolbox

    @property
    def budget(self) -> int:
        conversation = self._chat.conversation
        affordable = max(LEAST_BUDGET, READING_SECONDS * (conversation.reading_speed or 0))
        return int(min(affordable, CONTEXT_SHARE * conversation.usage().size))

    async def define(
        self,
        tools: Sequence[Tool],
        request: str,
        budget: int,
        *,
        worked: bool = True,
        unlikely: Container[str] = (),
    ) -> list[Definition]:
        """A definition of each tool that fits, best first. One that the model holds costs nothing.

        With `worked`, the first gets examples. Later ones lose their notes, then their place.
        Those that are `unlikely` have no notes from the start.
        """
        held, aliases = self._chat.definitions, self._aliases()
        left = budget
        definitions: list[Definition] = []
        fulls = [await off_loop(_defined, tool, aliases) for tool in tools]
        for tool, full in zip(tools, fulls, strict=True):
            brief = _brief(full)
            forms = [brief] if tool.id in unlikely else [full, brief]
            if worked and not definitions:
                rivals = [each for each in fulls[1:] if each.id not in unlikely and each.id not in held]
                forms.insert(0, await self._worked(tool, full, request, rivals, budget))
            known = held.get(tool.id)
            bare = known and replace(known, examples=())
            # A tool that was an also-ran is read again, with notes and examples, when it comes first.
            is_enough = bare == full or (bare == brief and bool(definitions))
            if known and is_enough and (known.examples or not forms[0].examples):
                definitions.append(known)
                continue
            costs = await self._chat.conversation.cost(forms)
            fitting = next((at for at, cost in enumerate(costs) if cost <= left), None)
            if fitting is not None or not definitions:
                at = -1 if fitting is None else fitting
                definitions.append(forms[at])
                left -= costs[at]
        return definitions

    async def name(self, tools: Sequence[Tool], beside: Sequence[Definition], budget: int) -> list[Name]:
        """As many of the first as fit."""
        aliases = self._aliases() | {each.alias: each.id for each in beside}
        names = [Name(tool.plugin, tool.name, _alias_of(tool, aliases)) for tool in tools]
        costs = await self._chat.conversation.cost([f" {each.alias}," for each in names]) if names else []
        return [name for name, total in zip(names, accumulate(costs), strict=True) if total <= budget]

    async def define_all(self, tools: Sequence[Tool], budget: int) -> list[Definition]:
        """For a head: each with its examples, or not at all."""
        aliases, fitting = self._aliases(), []
        every = [
            replace(await off_loop(_defined, tool, aliases), examples=self._examples(tool, ""))
            for tool in tools
        ]
        for definition, cost in zip(every, await self._chat.conversation.cost(every), strict=True):
            if cost <= budget:
                fitting.append(definition)
                budget -= cost
        return fitting

    def unread(self, definitions: Sequence[Definition]) -> tuple[Definition, ...]:
        held = self._chat.definitions
        return tuple(definition for definition in definitions if held.get(definition.id) != definition)

    async def after_guess(
        self, wanted: Sequence[Definition], guess: Sequence[Definition]
    ) -> tuple[Definition, ...]:
        """Order `wanted` so that as much as possible of a guess that was read ahead stays valid."""
        wanted = [next((read for read in guess if _brief(read) == each), each) for each in wanted]
        kept: list[Definition] = []
        stale = 0
        clashes = {key for each in wanted for key in (each.id, each.alias)}
        for definition, cost in zip(guess, await self._chat.conversation.cost(guess), strict=True):
            if definition not in wanted:
                stale += cost
                if stale > STALE_TOKENS or {definition.id, definition.alias} & clashes:
                    break
            kept.append(definition)
        missing = [definition for definition in wanted if definition not in kept]
        if missing or len(kept) < len(guess) or not wanted:  # the text is read again anyway
            while kept and kept[-1] not in wanted:
                kept.pop()
        return (*kept, *missing)

    def _aliases(self) -> dict[str, str]:
        held = {each.alias: each.id for each in self._chat.names}
        held |= {each.alias: each.id for each in self._chat.definitions.values()}
        return held | {tool.name: tool.id for tool in OWN_TOOLS.values()}

    async def _worked(
        self, tool: Tool, full: Definition, request: str, rivals: Sequence[Definition], budget: int
    ) -> Definition:
        """With examples. A second one is worth less than the place of a likely rival."""
        worked = replace(full, examples=self._examples(tool, request))
        if len(worked.examples) > 1 and rivals:
            costs = await self._chat.conversation.cost([worked, *map(_brief, rivals)])
            if sum(costs) > budget:
                return replace(full, examples=self._examples(tool, request, 1))
        return worked

    def _examples(self, tool: Tool, request: str, most: int = WORKED_EXAMPLES) -> tuple[Example, ...]:
        """The worked examples nearest the request, in their own order so that typing seldom changes them."""
        examples = [each for each in self._toolbox.worked_examples(tool) if len(each.ask) <= _EXAMPLE_CHARS]
        words = set(keywords(request))

        def nearness(example: Example) -> float:
            own = set(keywords(example.ask))
            return len(words & own) / (len(own) + 1)

        nearest = sorted(examples, key=nearness, reverse=True)[:most]
        schema = simplify(tool.parameters)
        return tuple(_as_written(example, schema) for example in examples if example in nearest)


def _defined(tool: Tool, aliases: dict[str, str]) -> Definition:
    return definition_of(tool, _alias_of(tool, aliases))


def _alias_of(tool: Tool, aliases: dict[str, str]) -> str:
    """A name that `aliases` has free, and now holds."""
    return next(name for name in _names_for(tool) if aliases.setdefault(name, tool.id) == tool.id)


def _brief(definition: Definition) -> Definition:
    return replace(definition, parameters=without_notes(definition.parameters), examples=())


def _as_written(example: Example, schema: Schema) -> Example:
    """The grammar fixes the order of arguments, and some references. An example must not teach otherwise."""
    schemas, given = schema["properties"], example.arguments or {}
    choices = {name: schemas[name].get("enum", ()) for name in schema.get("required", ())}
    given = {name: values[0] for name, values in choices.items() if len(values) == 1} | given
    return Example(example.ask, {name: given[name] for name in schemas if name in given})


def _names_for(tool: Tool) -> Iterator[str]:
    name, plugin = (
        re.sub(r"[^A-Za-z0-9_.-]+", "_", text).strip("_")[:64] for text in (tool.name, tool.plugin)
    )
    if name:
        yield name
    qualified = "_".join(filter(None, (plugin, name))) or "tool"
    yield qualified
    yield from (f"{qualified}_{number}" for number in count(2))
