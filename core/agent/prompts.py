"""What the model is told first. docs/measuring.md says how the wording was chosen."""

from collections.abc import Sequence

from pegboard.core.agent.definitions import definition_of
from pegboard.core.agent.steps import Setup
from pegboard.core.messages import Call, Definition, Reply, Result, System, User
from pegboard.core.tools import Tool

_BRIEF = (
    "You are Pegboard, a friendly assistant in a text chat. Be brief. "
    "After a tool's result, tell the user what it says."
)
_ASSISTANT = "You are Pegboard, a capable assistant. Write in Markdown, as fully as the request deserves."
_ON_TOOLS = (
    "Tools that may fit a request are listed just before it, and stay available. "
    "Call a tool to act or to look something up, and call several in turn when a task needs them. "
    "Never make up a result, and never say that something was done unless a tool did it. "
    "Work out arguments from the request, and leave out optional ones that it does not imply. "
    "For knowledge, advice, writing, code and small talk, answer directly, without a tool."
)
_ON_SEARCH = " If the request needs a tool and no listed one fits, call search_tools with a query in English."
_SAMPLE = Tool(
    "example",
    "library_hours",
    "Tell when a library is open.",
    {
        "type": "object",
        "properties": {"branch": {"type": "string"}, "day": {"type": "string"}},
        "required": ["branch"],
    },
)


def head_for(setup: Setup, own_tools: Sequence[Definition]) -> System:
    own = tuple(own_tools)
    if setup.prompt == "brief":
        return System(setup.system or _BRIEF, own, teaches_calls=not own)
    text = setup.system or _ASSISTANT
    if setup.mode == "guided":  # its calls are forced, so a lesson on them would only spoil the plain chat
        return System(text, prompt=setup.prompt)
    # A sub-agent's head is read while the user waits.
    rehearsal = _rehearsal() if setup.prompt == "example" and not setup.within else ()
    return System(f"{text}\n\n{_ON_TOOLS}{_ON_SEARCH * bool(own)}", own, not own, setup.prompt, rehearsal)


def _rehearsal() -> tuple[User | Reply | Result, ...]:
    call = Call(_SAMPLE.plugin, _SAMPLE.name, _SAMPLE.name, {"branch": "Eastgate"})
    return (
        User("When is the Eastgate library open?", definitions=(definition_of(_SAMPLE),)),
        Reply(calls=(call,)),
        Result(call, True, '{"opens": "09:00", "closes": "17:30"}'),
        Reply("The Eastgate library is open from 09:00 to 17:30."),
    )
