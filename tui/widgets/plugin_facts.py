"""What the plugins screen says of a plugin, a tool or a problem."""

from collections.abc import Iterator

from textual.content import Content

from pegboard.core.mcp.secrets import describe_server
from pegboard.core.runtime.management import PluginManager
from pegboard.core.runtime.trust import runs_of
from pegboard.core.tools import Plugin, Problem, Tool
from pegboard.tui.display import FAINT, MUTED, clipped, counted, literal, stacked

_LOG_LINES = 8
_MOST_PARAMETERS = 40
_RULES = {
    "deny": "deny: it never runs",
    "ask": "ask: before every call",
    "allow": "allow: it runs unasked",
    None: "none: writing asks, reading does not",
}
_STATES = {
    "idle": "Stopped. It starts on first use.",
    "untrusted": "Not trusted, so its tools are unknown.",
}


def problem_facts(problem: Problem) -> Content:
    place = f"{problem.path}:{problem.line}" if problem.line else problem.path
    return stacked(literal(problem.message, "$text-error"), literal(problem.hint), _fact("File", place))


def plugin_facts(plugin: Plugin, manager: PluginManager) -> Content:
    lines = [clipped(plugin.name, "bold $text-primary"), clipped(plugin.description, MUTED, 600)]
    if not manager.is_on(plugin.name):
        lines.append(_fact("State", "Off. Space switches it on."))
    elif plugin.server:
        status = manager.status(plugin)
        said = _STATES.get(status.state) or f"{status.message} {status.hint}"
        lines.append(_fact("State", said, "$text-error" if status.state == "failed" else ""))
    lines += [
        _fact("Holds", counted(len(plugin.tools), "tool")),
        _fact("Rule", _RULES[manager.rule(plugin.name)]),
    ]
    if plugin.server:
        lines.append(_fact("Runs", describe_server(plugin.server), "$text-warning"))
    lines.append(_fact("File", "comes with Pegboard" if plugin.bundled else str(plugin.path)))
    if plugin.server and (log := manager.log(plugin).splitlines()[-_LOG_LINES:]):
        lines += [literal("\nLog", FAINT), *(clipped(line, MUTED, 200) for line in log)]
    return stacked(*filter(None, lines))


def tool_facts(tool: Tool, manager: PluginManager) -> Content:
    return stacked(
        clipped(tool.id, "bold $text-primary"),
        clipped(tool.description, MUTED, 1200),
        _fact("Effect", tool.effect),
        _fact("Rule", _RULES[manager.rule(tool.plugin, tool.name)]),
        *(
            []
            if manager.named(tool.plugin).bundled
            else [_fact("Runs", "\n".join(runs_of(tool)), "$text-warning")]
        ),
        *_parameters(tool),
        *([literal("\nTry asking", FAINT)] if tool.examples else []),
        *(clipped(example.ask, "italic") for example in tool.examples[:3]),
    )


def _parameters(tool: Tool) -> Iterator[Content]:
    schemas, required = tool.parameters["properties"], tool.parameters.get("required", ())
    if schemas:
        yield literal("\nParameters", FAINT)
    for name, schema in list(schemas.items())[:_MOST_PARAMETERS]:
        note = schema.get("description", "") if isinstance(schema, dict) else ""
        yield clipped(name + "?" * (name not in required), "bold") + " " + clipped(str(note), MUTED, 200)


def _fact(label: str, text: str, style: str = "") -> Content:
    return literal(f"\n{label}\n", FAINT) + literal(text[:2000].strip(), style)
