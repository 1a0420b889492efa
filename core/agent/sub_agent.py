"""A tool that is an agent: its own chat, with its own few tools, and one short result."""

from collections.abc import Awaitable, Callable
from contextlib import closing

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.planner import Planner, Request, Style
from pegboard.core.chats.store import ChatStore
from pegboard.core.errors import PegboardError
from pegboard.core.events import (
    ChoicesLoaded,
    Emit,
    Event,
    Notice,
    Progress,
    Prompt,
    ToolCall,
    ToolProgress,
    ToolResult,
)
from pegboard.core.formats.definitions import dumps
from pegboard.core.messages import Reply, Result
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Outcome, SubAgent, Tool

MAX_DEPTH = 2
MAX_CALLS = 4
RESULT_CHARS = 1200
RunTurn = Callable[[Planner, Request, Emit], Awaitable[str]]


async def delegate(
    parent: Planner, request: str, emit: Emit, run_turn: RunTurn, tool: Tool, arguments: Arguments
) -> Outcome:
    action = tool.action
    assert isinstance(action, SubAgent)
    within = (*parent.style.within, tool.id)
    if tool.id in parent.style.within or len(within) > MAX_DEPTH:
        return Outcome(
            False, f"{' → '.join(within)}: sub-agents go {MAX_DEPTH} deep, and none runs within itself."
        )
    found = {name: tool.find(name, parent.toolbox.tools) for name in (*action.tools, action.finish) if name}
    if unknown := [name for name, each in found.items() if not each]:
        return Outcome(False, f"{tool.id} needs {unknown[0]}, which is no tool.")
    tools = [each for name, each in found.items() if each and name != action.finish]
    finish = found.get(action.finish)
    theirs = {name for each in tools for name in each.parameters["properties"]}
    fixed = {name: value for name, value in arguments.items() if name in theirs}
    others = [
        value if isinstance(value, str) else dumps(value)
        for name, value in arguments.items()
        if name not in theirs
    ]
    task = "\n".join(
        dict.fromkeys([request, *(each for each in others if each.lower() not in request.lower())])
    )
    style = Style(
        parent.style.mode,
        search=False,
        system=action.instructions or tool.description,
        max_steps=MAX_CALLS + 1,
        within=within,
        finish=finish.id if finish else None,
        fixed=fixed,
        held=parent.held,
    )
    with closing(ChatStore(None)) as store:
        chat = Chat(store)
        planner = Planner(chat, parent.toolbox.narrowed(tools, finish), style)
        try:
            await parent.chat.conversation.set_aside()
            await chat.attach_beside(parent.chat, planner.head)
            said = await run_turn(planner, Request(task), _nested(emit))
        except PegboardError as error:
            return Outcome(False, error.message)
    return replace(_outcome(chat, said), sources=tuple(sorted(planner.held - parent.held)))


def _outcome(chat: Chat, said: str) -> Outcome:
    last = chat.history[-1]
    if isinstance(last, Result):  # of the finishing call
        return Outcome(last.ok, last.summary or last.content, display=last.display)
    results = [message for message in chat.history if isinstance(message, Result)]
    if isinstance(last, Reply) and last.awaiting:
        return Outcome(False, f"The user must be asked: {said}")
    if results and not results[-1].ok:
        return Outcome(False, one_line(results[-1].content, RESULT_CHARS))
    return Outcome(bool(results), said[:RESULT_CHARS])


def _nested(emit: Emit) -> Emit:
    """Its calls show, one level deeper. Its prose is a result, and no part of the reply."""

    def pass_on(event: Event) -> None:
        if isinstance(event, ToolCall | ToolResult):
            emit(replace(event, depth=event.depth + 1))
        elif isinstance(event, Prompt | Progress | ToolProgress | Notice | ChoicesLoaded):
            emit(event)

    return pass_on
