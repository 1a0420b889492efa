"""Every plugin, its branches and its tools, as a tree that is filled as it is opened."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from pegboard.core.runtime.management import PluginManager
from pegboard.core.text import one_line, printable
from pegboard.core.tools import Plugin, Problem, Tool

MOST_SHOWN = 300
STATES = {"idle": "", "sign_in": "needs sign-in", "untrusted": "not trusted"}


class Item(NamedTuple):
    """A plugin, a branch or tool of one, or a problem."""

    plugin: str = ""
    branch: str = ""
    tool: str = ""
    problem: Problem | None = None


class PluginTree(Tree[Item]):
    def __init__(self, manager: PluginManager) -> None:
        super().__init__("")
        self.show_root, self.guide_depth = False, 2
        self._manager = manager

    @property
    def item(self) -> Item:
        return (self.cursor_node and self.cursor_node.data) or Item()

    def fill(self, search: str) -> None:
        """What was open stays open, and the cursor stays on its item."""
        at, opened = self.item, {node.data for node in _below(self.root) if node.is_expanded}
        self.clear()
        plugins = sorted(self._manager.installed.values(), key=lambda each: (each.bundled, each.name.lower()))
        if words := search.lower().split():
            self._add_matches(plugins, words)
        else:
            for problem in self._manager.problems[:MOST_SHOWN]:
                self.root.add_leaf(self._label("✗ " + problem.message, "", "error"), Item(problem=problem))
            for plugin in plugins:
                label = Text("" if plugin.tools else "  ") + self._plugin_label(
                    plugin
                )  # where the arrow would be
                self.root.add(label, Item(plugin.name), allow_expand=bool(plugin.tools))
        for node in _below(self.root):
            if node.data in opened and node.allow_expand:
                self._populate(node)
                node.expand()
        target = next((node for node in _below(self.root) if node.data == at), None)
        self.call_after_refresh(self.move_cursor, target or next(iter(self.root.children), None))

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Item]) -> None:
        self._populate(event.node)

    def _add_matches(self, plugins: Sequence[Plugin], words: Sequence[str]) -> None:
        tools = (tool for plugin in plugins for tool in plugin.tools)
        texts = ((tool, f"{tool.id} {tool.group} {tool.description}".lower()) for tool in tools)
        found = [tool for tool, text in texts if all(word in text for word in words)]
        found.sort(key=lambda tool: -sum(word in tool.id.lower() for word in words))
        self._add_tools(self.root, found, whole_id=True)
        if not found:
            self.root.add_leaf(self._label("", "No tool has those words."))

    def _populate(self, node: TreeNode[Item]) -> None:
        if node.children or not (node.data and (plugin := self._manager.installed.get(node.data.plugin))):
            return
        branches: dict[str, list[Tool]] = defaultdict(list)
        for tool in plugin.tools:
            branches[tool.group or "/"].append(tool)
        if node.data.branch or len(branches) == 1:
            self._add_tools(node, branches.get(node.data.branch, plugin.tools))
            return
        for branch, tools in sorted(branches.items())[:MOST_SHOWN]:
            name = branch.removeprefix(f"{plugin.name.lower()}/")
            node.add(self._label(name, f"{len(tools):,}"), Item(plugin.name, branch))

    def _add_tools(self, node: TreeNode[Item], tools: Sequence[Tool], *, whole_id: bool = False) -> None:
        for tool in tools[:MOST_SHOWN]:
            rule, away = self._manager.rule(tool.plugin, tool.name), self._manager.obstacle(tool)
            is_off = away or rule == "deny" or not self._manager.is_on(tool.plugin)
            aside = _joined([rule, away, "hidden" * tool.hidden])
            label = self._label(tool.id if whole_id else tool.name, aside, "dim" if is_off else "")
            node.add_leaf(label, Item(tool.plugin, tool=tool.name))
        if len(tools) > MOST_SHOWN:
            node.add_leaf(self._label("", f"and {len(tools) - MOST_SHOWN:,} more: search for them"))

    def _plugin_label(self, plugin: Plugin) -> Text:
        if not self._manager.is_on(plugin.name):
            return self._label(plugin.name, "off", "dim")
        state = self._manager.status(plugin).state if plugin.server else "idle"
        aside = _joined([f"{len(plugin.tools):,}", self._manager.rule(plugin.name), STATES.get(state, state)])
        return self._label(plugin.name, aside, "error" if state in ("failed", "sign_in", "off") else "bold")

    def _label(self, name: str, aside: str, style: str = "") -> Text:
        style = self.app.current_theme.error or "red" if style == "error" else style
        return Text.assemble((one_line(printable(name), 120), style), (f" {aside}", "dim"))


def _joined(parts: Iterable[str | None]) -> str:
    return " · ".join(filter(None, parts))


def _below(node: TreeNode[Item]) -> Iterator[TreeNode[Item]]:
    for child in node.children:
        yield child
        yield from _below(child)
