"""Narrowing a tool's parameters, as it is loaded, to its live choices and to earlier results."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import islice, product
from pathlib import PurePath

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.stems import stem, stems_of, words_of
from pegboard.core.dates import Period, period_in
from pegboard.core.events import ChoicesLoaded
from pegboard.core.formats.definitions import dumps
from pegboard.core.messages import Definition, Result
from pegboard.core.runtime.feeds import MAX_VALUES, Fed, Value, needs
from pegboard.core.runtime.toolbox import Toolbox
from pegboard.core.schemas.subset import simplify
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Schema, Tool

FEW = 6  # more values than this are narrowed to those that the request speaks of
MAX_OFFERED = 200
MAX_LOOKED_INTO = 12  # values of an earlier parameter whose dependent choices are read
MAX_REFERENCES = 3
_NAMED_IN_A_FAULT = 20


class Choices:
    def __init__(self, chat: Chat, toolbox: Toolbox, fixed: Arguments) -> None:
        """`fixed` values leave no choice at all."""
        self.period: Period | None = None
        self._chat = chat
        self._toolbox = toolbox
        self._fixed = fixed
        self._settled: Arguments = {}
        self._loaded: list[ChoicesLoaded] = []
        self._may_run = True

    def begin(self, request: str, *, draft: bool) -> None:
        self.period = period_in(request, date.today())
        self._settled, self._loaded, self._may_run = {}, [], not draft

    def take_reports(self) -> list[ChoicesLoaded]:
        loaded, self._loaded = self._loaded, []
        return loaded

    async def narrowed(
        self, tool: Tool, request: str, *, firm: bool, references: int = MAX_REFERENCES
    ) -> Tool:
        """Unless it is `firm`, lists are only put in order, and one that is too long admits other values."""
        if not (tool.choices or tool.references or self._fixed):
            return tool
        schemas: dict[str, Schema] = dict(tool.parameters["properties"])
        required = list(tool.parameters.get("required", ()))
        settled = self._fixed | self._settled
        given = {name: [value] for name, value in settled.items() if name in schemas}
        given |= dict.fromkeys(tool.references, self._candidates(tool)[:references])
        options, every = await self._live(tool, stems_of(without(self._fixed, request)), given)
        for name, values in (options | given).items():
            whole, is_whole = (
                ((), True) if firm or name not in every else await self._whole(tool, name, every, given)
            )
            listed = list(dict.fromkeys([*values, *whole]))
            is_cut = not is_whole or len(listed) > MAX_OFFERED or (name in self._settled and not firm)
            if values:
                schemas[name] = _limited(schemas[name], listed[:MAX_OFFERED], suggested=is_cut)
            elif name not in required:
                del schemas[name]
        required += [name for name, values in given.items() if values and name not in required]
        return replace(tool, parameters=tool.parameters | {"properties": schemas, "required": required})

    def widened(self, definition: Definition, *, is_stale: bool) -> Definition:
        """For a grammar: any result, and any value for a live choice whose list may be out of date."""
        tool = self._toolbox.get(definition.id)
        if not (tool and (tool.choices or tool.references)):
            return definition
        original, schemas = simplify(tool.parameters)["properties"], dict(definition.parameters["properties"])
        for name in (schemas.keys() & original.keys()) - self._fixed.keys():
            if name in tool.choices and is_stale:
                schemas[name] = original[name]
            elif name in tool.references and (ids := self._candidates(tool, every=True)):
                schemas[name] = {"enum": ids[:MAX_OFFERED]}
        return replace(definition, parameters=definition.parameters | {"properties": schemas})

    def results_for(self, tool: Tool, arguments: Arguments) -> dict[str, Result | None]:
        results = {each.id: each for each in self._chat.history if isinstance(each, Result) and each.id}
        return {name: results.get(str(arguments[name])) for name in tool.references if name in arguments}

    async def fault(self, tool: Tool, arguments: Arguments) -> str | None:
        """A result or a choice that there is not. The values that a choice depends on are then settled."""
        for name, value in self._fixed.items():  # only a grammar holds the model to these
            is_taken = name in tool.parameters["properties"] and name not in tool.references
            if is_taken and arguments.get(name) != value:
                return f"{name} must be {dumps(value)} in this task."
        for name, result in self.results_for(tool, arguments).items():
            if result is None:
                there = f"there are: {_listed(self._candidates(tool, every=True)) or 'none yet'}"
                return f"{name} takes an earlier result, and there is no result {arguments[name]} ({there})."
        for name in _in_order(tool):
            if arguments.get(name) is None or name in self._fixed:
                continue
            earlier = {each: arguments[each] for each in needs(tool.choices[name]) if each in arguments}
            fed = await self._fetch(tool, name, earlier)
            chosen = arguments[name] if isinstance(arguments[name], list) else [arguments[name]]
            is_whole = 0 < len(fed.values) < MAX_VALUES
            if is_whole and not set(map(str, chosen)) <= set(map(str, fed.values)):
                self._settled = earlier
                beside = f" with {', '.join(map(str, earlier.values()))}" if earlier else ""
                said = stems_of(str(chosen))
                nearest = sorted(fed.values, key=lambda value: -_words_met([value], said))
                return f"{name} cannot be {arguments[name]}{beside}. It can be: {_listed(nearest)}."
        return None

    def _candidates(self, tool: Tool, *, every: bool = False) -> list[Value]:
        """The ids of results, newest first: those that unlocked the tool, if any did."""
        results = [each for each in reversed(self._chat.history) if isinstance(each, Result) and each.id]
        unlocking = [] if every else [each for each in results if tool.id in each.unlocked]
        return [each.id for each in unlocking or results]

    async def _live(
        self, tool: Tool, said: set[str], given: dict[str, list[Value]]
    ) -> tuple[dict[str, list[Value]], dict[str, tuple[Value, ...]]]:
        """Each parameter's likeliest values, and all its values."""
        options, feds = dict(given), {}
        for name in _in_order(tool):
            if name not in given:
                feds[name] = fed = await self._fetch_all(tool, name, options)
                if not fed.problem:
                    options[name] = await self._best(tool, name, fed.values, said, options)
        named = {name: _words_naming(fed.values, said) for name, fed in feds.items()}
        for name, fed in feds.items():
            # A word that is one parameter's whole value says nothing about another's.
            taken = set().union(*named.values()) - named[name]
            if taken and fed.values and not _dependents(tool, name):
                options[name] = await self._best(tool, name, fed.values, said - taken, options)
            problem = fed.problem or ("" if fed.values else "There are none.")
            offered = len(options.get(name, ()))
            self._loaded.append(
                ChoicesLoaded(tool.plugin, tool.name, name, offered, len(fed.values), problem)
            )
        return options, {name: fed.values for name, fed in feds.items()}

    async def _whole(
        self, tool: Tool, name: str, every: dict[str, tuple[Value, ...]], given: dict[str, list[Value]]
    ) -> tuple[Sequence[Value], bool]:
        """A parameter's values, for any of those that it depends on. False if those are too many."""
        earlier = {each: list(every[each]) for each in needs(tool.choices[name]) & every.keys()}
        if not earlier or math.prod(map(len, earlier.values())) > FEW:
            return every[name], not earlier
        return (await self._fetch_all(tool, name, earlier | given)).values, True

    async def _best(
        self, tool: Tool, name: str, values: Sequence[Value], said: set[str], options: dict[str, list[Value]]
    ) -> list[Value]:
        """Best first. The choices that depend on a value count for it too, as columns do for a table."""
        recent = {
            m.call.arguments.get(name)
            for m in self._chat.last_turn
            if isinstance(m, Result) and isinstance(m.call.arguments.get(name), Value)
        }
        fit = {value: _words_met([value], said) + (value in recent) / 2 for value in values}
        ranked = sorted(values, key=lambda value: -fit[value])
        if (dependents := _dependents(tool, name)) and len(values) > 1:
            for value in ranked[:MAX_LOOKED_INTO]:
                feds = [await self._fetch_all(tool, other, options | {name: [value]}) for other in dependents]
                fit[value] += _words_met((each for fed in feds for each in fed.values), said)
            best = max(fit.values())
            return [value for value in ranked if fit[value] == best][:MAX_OFFERED]
        fitting = [value for value in ranked if fit[value]] if len(values) > FEW else []
        return (fitting or ranked)[:MAX_OFFERED]

    async def _fetch_all(self, tool: Tool, name: str, options: dict[str, list[Value]]) -> Fed:
        """The values that go with any of the first few options of the parameters that they depend on."""
        earlier = sorted(each for each in needs(tool.choices[name]) if options.get(each))
        combinations = islice(product(*(options[each] for each in earlier)), FEW)
        feds = [await self._fetch(tool, name, dict(zip(earlier, each, strict=True))) for each in combinations]
        values = tuple(dict.fromkeys(value for fed in feds for value in fed.values))
        return Fed(values, "" if values else feds[0].problem)

    async def _fetch(self, tool: Tool, name: str, earlier: Arguments) -> Fed:
        days = {key: day.isoformat() for key, day in self.period._asdict().items()} if self.period else {}
        feeds, known = self._toolbox.feeds, days | self._fixed | earlier
        feed = tool.choices[name]
        has_models_words = needs(feed) & (self._fixed | earlier).keys()
        held = self._chat.sources if has_models_words else frozenset()
        return await feeds.values(tool, feed, known, self._toolbox.tools, run=self._may_run, held=held)


def without(fixed: Arguments, request: str) -> str:
    """What a request says besides the values that are settled: `plan.md` does not name a section Plan."""
    for value in fixed.values():
        for form in (str(value), PurePath(str(value)).name):  # a model may make a file's name a path
            request = re.sub(rf"(?i)(?<!\w){re.escape(form)}(?!\w)", "", request)
    return request


def _in_order(tool: Tool) -> list[str]:
    """Its parameters with choices, those that depend on no other first."""
    return sorted(tool.choices, key=lambda name: bool(needs(tool.choices[name]) & tool.choices.keys()))


def _listed(values: Sequence[Value]) -> str:
    named = ", ".join(one_line(str(value), 80) for value in values[:_NAMED_IN_A_FAULT])
    return named + (f", and {more} more" if (more := len(values) - _NAMED_IN_A_FAULT) > 0 else "")


def _dependents(tool: Tool, name: str) -> list[str]:
    return [other for other, feed in tool.choices.items() if name in needs(feed)]


def _stems(value: Value) -> set[str]:
    return set(map(stem, words_of(str(value))))


def _words_met(values: Iterable[Value], said: set[str]) -> int:
    return len(set().union(*map(_stems, values)) & said)


def _words_naming(values: Iterable[Value], said: set[str]) -> set[str]:
    return set().union(*(stems for stems in map(_stems, values) if stems <= said))


def _limited(schema: Schema, values: Sequence[Value], *, suggested: bool) -> Schema:
    schema = schema if isinstance(schema, dict) else {}
    kind = schema.get("type")
    if kind == "array":
        return schema | {"items": _limited(schema.get("items", {}), values, suggested=suggested)}
    listed = {"enum": [str(value) if kind == "string" else value for value in values]}
    return schema | ({"anyOf": [listed, {"type": kind or "string"}]} if suggested else listed)
