"""What the panel knows of a turn's tools, and the rows that show it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from textual.content import Content

from pegboard.core import events
from pegboard.core.events import OfferedTool
from pegboard.core.runtime.own_tools import LOAD
from pegboard.tui.display import (
    FAINT,
    MUTED,
    bar,
    clipped,
    dotted,
    duration,
    heading,
    literal,
    spread,
    stacked,
)
from pegboard.tui.widgets.call_card import chooser, is_search
from pegboard.tui.widgets.tool_tree import tree_lines

TurnEvent = events.ToolCall | events.ToolResult | events.ToolsAdded | events.ChoicesLoaded
_ADDED_TITLES = {
    "search": "SEARCH",
    "tree": "OPENED",
    "unlock": "UNLOCKED",
    "name": "LOADED",
    "step": "NEXT STEP",
}


def tool_id(tool: OfferedTool | events.ToolCall | events.ToolResult) -> str:
    return f"{tool.plugin}.{tool.name}"


class Row(NamedTuple):
    content: Content
    tool: str | None = None  # the id, in a row that can be selected


@dataclass
class Addition:
    """Tools that came in during a turn, and the calls that followed."""

    why: str
    query: str
    tools: list[OfferedTool] | None = None  # None while the search runs
    calls: list[events.ToolCall] = field(default_factory=list)


@dataclass
class TurnTools:
    offered: events.ToolsOffered
    additions: list[Addition] = field(default_factory=list)
    called: dict[str, bool | None] = field(default_factory=dict)  # whether it worked; None while it runs
    choices: dict[tuple[str, str], events.ChoicesLoaded] = field(default_factory=dict)
    opened: list[str] = field(default_factory=list)  # branches of the tree

    @property
    def walked(self) -> list[str]:
        """The branches that were opened, and those of the tools that were called."""
        added = [tool for addition in self.additions for tool in addition.tools or ()]
        used = [
            tool.group
            for tool in (*self.offered.tools, *self.offered.named, *added)
            if tool_id(tool) in self.called
        ]
        return [*self.opened, *filter(None, used)]

    def record(self, event: TurnEvent) -> None:
        last = self.additions[-1] if self.additions else None
        searching = last if last and last.tools is None else None
        match event:
            case events.ChoicesLoaded():
                self.choices[event.name, event.parameter] = event
            case events.ToolCall() if is_search(event):
                self.additions.append(Addition("search", str(event.arguments.get("query", ""))))
            case events.ToolCall() | events.ToolResult() if tool_id(event) == LOAD.id:
                pass  # it has a section of its own
            case events.ToolCall():
                self.called[tool_id(event)] = None
                if last:
                    last.calls.append(event)
            case events.ToolsAdded() if searching:
                searching.tools, searching.query = event.tools, event.query or searching.query
            case events.ToolsAdded():
                self.additions.append(Addition(event.why, event.query, event.tools))
                self.opened += event.branches
            case events.ToolResult() if searching:
                searching.tools = []
            case events.ToolResult():
                self.called[tool_id(event)] = event.ok


@dataclass
class RowMaker:
    width: int
    pinned: frozenset[str]
    catalogue: events.CatalogueChanged
    detailed: bool
    called: dict[str, bool | None] = field(default_factory=dict)

    def before_any_turn(self) -> Iterator[Row]:
        yield Row(heading("TOOLS", self.width))
        yield Row(literal("Start typing, and the tools that fit your request appear here.", FAINT))
        yield from self._tree([])

    def draft(self, likely: events.ToolsLikely) -> Iterator[Row]:
        yield Row(heading("LIKELY", self.width, "as you type", "$text-secondary"))
        yield from self._offered(likely.tools, "$secondary", "No tool fits so far.")
        yield from self._named(likely.named)
        yield from self._near_misses(likely.near_misses, likely.named)

    def turn(self, turn: TurnTools) -> Iterator[Row]:
        offered = turn.offered
        took = f"found in {duration(offered.seconds)}" if offered.seconds and offered.tools else ""
        for addition in reversed(turn.additions):  # the newest first, so that it is always in view
            yield from self._addition(addition)
        yield Row(heading("OFFERED", self.width, took, "$text-primary"))
        yield from self._offered(offered.tools, "$primary", "No tool was offered.")
        yield from self._choices(list(turn.choices.values()) if self.detailed else [])
        yield from self._named(offered.named)
        added = [tool for addition in turn.additions for tool in addition.tools or ()]
        yield from self._near_misses(offered.near_misses, [*added, *offered.named])
        yield from self._tree(turn.walked)

    def _tree(self, walked: list[str]) -> Iterator[Row]:
        if self.detailed:
            yield from map(Row, tree_lines(self.catalogue, walked, self.width))

    def _choices(self, loaded: list[events.ChoicesLoaded]) -> Iterator[Row]:
        if loaded:
            yield Row(literal("\n") + heading("LIVE CHOICES", self.width))
        for each in loaded:
            count = "free text" if each.problem else f"{each.offered:,} of {each.total:,}"
            name = clipped(f"{each.name}.", FAINT) + clipped(each.parameter)
            yield Row(spread(name, literal(count, "$text-warning" if each.problem else MUTED), self.width))
            if each.problem:
                yield Row(literal("  ") + clipped(each.problem, FAINT, 2 * self.width))

    def _offered(self, tools: list[OfferedTool], colour: str, otherwise: str) -> Iterator[Row]:
        for tool in tools:
            why = literal("  ") + dotted(clipped(tool.plugin, MUTED, 16), clipped(tool.why, FAINT))
            scored = self._scored(tool, self._peg(tool, "●", colour), "bold", colour)
            yield Row(stacked(scored, why.truncate(self.width, ellipsis=True)), tool_id(tool))
        if not tools:
            yield Row(literal(otherwise, FAINT))

    def _named(self, tools: list[OfferedTool]) -> Iterator[Row]:
        if tools:
            yield Row(literal("\n") + heading("BY NAME", self.width, "loaded if called", MUTED))
        for tool in tools:
            yield Row(
                self._scored(tool, self._peg(tool, "◐", MUTED), MUTED, "$foreground 45%"), tool_id(tool)
            )

    def _near_misses(self, misses: list[OfferedTool], listed: list[OfferedTool]) -> Iterator[Row]:
        if tools := [tool for tool in misses if tool_id(tool) not in map(tool_id, listed)]:
            yield Row(literal("\n") + heading("NEAR MISSES", self.width, colour=FAINT))
        for tool in tools:
            line = self._scored(tool, self._peg(tool, "○", FAINT), FAINT, "$foreground 32%")
            if tool.away:
                name = literal("⊘ ", FAINT) + clipped(tool.name, f"italic {FAINT}")
                line = spread(name, literal(tool.away, FAINT), self.width)
            yield Row(line, tool_id(tool))

    def _addition(self, addition: Addition) -> Iterator[Row]:
        found = "searching…" if addition.tools is None else f"{len(addition.tools) or 'none'} found"
        yield Row(heading(_ADDED_TITLES[addition.why], self.width, found, "$text-accent"))
        if addition.query:
            yield Row(literal("“") + clipped(addition.query, "italic", self.width * 3) + "”")
        for tool in addition.tools or ():
            yield Row(self._scored(tool, self._peg(tool, "●", "$accent"), "", "$accent"), tool_id(tool))
        for call in addition.calls:
            called = literal("↳ ", "$text-accent") + dotted(
                clipped(call.name, "bold"), literal(chooser(call).removeprefix("chosen "), FAINT)
            )
            yield Row(called.truncate(self.width, ellipsis=True))
        yield Row(literal(" "))

    def _peg(self, tool: OfferedTool, glyph: str, colour: str) -> Content:
        if tool_id(tool) not in self.called:
            return literal(glyph, colour)
        marks = {None: ("▸", colour), True: ("✓", "$text-success"), False: ("✗", "$text-error")}
        return literal(*marks[self.called[tool_id(tool)]])

    def _scored(self, tool: OfferedTool, peg: Content, style: str, colour: str) -> Content:
        pin = literal("◆ " if tool_id(tool) in self.pinned else "", "$text-warning")
        figure = literal(f" {tool.score:.2f}", FAINT if style == FAINT else MUTED)
        score = pin + bar(tool.score, max(4, self.width // 3 - 5), colour) + figure
        return spread(peg + " " + clipped(tool.name, style), score, self.width)
