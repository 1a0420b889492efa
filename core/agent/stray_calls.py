"""Keeping a call that the model wrote as prose off the screen, and making it a real one."""

import re
from collections.abc import Sequence

from pegboard.core.agent.chat import Chat
from pegboard.core.agent.steps import Request
from pegboard.core.events import Emit, Event, Text
from pegboard.core.formats.stray import opening_pattern, read_stray
from pegboard.core.messages import Call, Definition, Reply, Result, User, call_to
from pegboard.core.runtime.own_tools import READ_MORE

LEAD_IN_CHARS = 300  # after more prose than this, a call only illustrates it
_ASKS_TO_SEE = re.compile(
    r"(?<![@./-])\b(?:examples?|syntax|snippet|without (?:actually )?(?:running|calling|making)"
    r"|how (?:\w+ ){1,3}(?:call|invoke|use)|write\b[^.?!]*\bcode"
    r"|(?:show|write|print|give|what)\b[^.?!]*\b(?:json|call|payload))\b(?![./-]?\w)",  # not example.com
    re.IGNORECASE,
)
_NAME = re.compile(r'"(?:name|tool|tool_name|function)"\s*:\s*"([^"]+)"|^([\w.-]+)\(')


class CallEndedError(Exception):
    """The model goes on after its call, and would make up the result."""


class StrayCalls:
    """Follows one reply. What may be a call is held back until that is known."""

    def __init__(self, chat: Chat, request: Request, emit: Emit, names: Sequence[Definition] = ()) -> None:
        self._chat = chat
        self._emit = emit
        self._tools = [*chat.definitions.values(), *names]
        self._schemas = {tool.alias: tool.parameters for tool in self._tools}
        self._pattern = opening_pattern(self._schemas)
        self._is_watching = not _ASKS_TO_SEE.search(request.text[:1000])
        self._text = ""
        self._shown = 0
        self._looked_at = 0

    def pass_on(self, event: Event) -> None:
        if not isinstance(event, Text):
            self._emit(event)
            return
        self._text += event.delta
        if self._look(final=False)[1]:
            raise CallEndedError

    def mended(self, reply: Reply, faults: dict[int, str]) -> tuple[Reply, dict[int, str]]:
        """The reply with its stray calls first, and the faults of all its calls, by their places."""
        strays, _ = self._look(final=True)
        if not strays:
            return reply, faults
        calls = (*(call for call, _ in strays), *reply.calls)
        faults = {at + len(strays): fault for at, fault in faults.items()}
        faults |= {at: fault for at, (_, fault) in enumerate(strays) if fault}
        return Reply(self._text[: self._shown], calls, thinking=reply.thinking), faults

    def _look(self, *, final: bool) -> tuple[list[tuple[Call, str]], bool]:
        """Show what is prose. Returns the calls after it, each with its fault, and whether text follows."""
        text, calls = self._text, list[tuple[Call, str]]()
        at = self._looked_at
        while self._is_watching and (found := self._pattern.search(text, at, partial=not final)):
            start = found.start()
            if text[at:start].strip() if calls else start > LEAD_IN_CHARS:
                break
            if not calls and not found.partial and self._is_within_code(start):
                at = self._looked_at = start + 1
                continue
            if not calls:
                self._show(len(text[:start].rstrip()))
            if found.partial:
                return calls, False
            body = found.start("body")
            try:
                parsed, end = read_stray(text, body, self._schemas)
            except ValueError:
                if final and (name := _NAME.search(text[body:])):
                    call = call_to(name[1] or name[2], {}, self._tools)
                    return [*calls, (call, "The arguments were not valid JSON.")], False
                if not final:
                    return calls, False
                break
            # A result that was cut spells out the call that reads on.
            if parsed and (parsed[0][0] == READ_MORE.name or not self._is_quoted(text[body:end])):
                calls += [(call_to(alias, arguments, self._tools), "") for alias, arguments in parsed]
                at = end
            elif calls:
                break
            else:
                at = self._looked_at = end
        if calls:  # a closing tag may be on its way
            return calls, len(text[at:].strip()) > len("</tool_call>")
        self._is_watching &= len(text) <= LEAD_IN_CHARS
        self._show(len(text))
        return [], False

    def _show(self, end: int) -> None:
        if end > self._shown:
            delta, self._shown = self._text[self._shown : end], end
            self._emit(Text(delta))

    def _is_within_code(self, start: int) -> bool:
        """A block that began with something else is a program, which may define that name itself."""
        return self._text.count("```", 0, start) % 2 == 1

    def _is_quoted(self, call: str) -> bool:
        """A call that stands in a file or a result is that file's, and not the model's."""
        core = _bare(re.sub(r"[^\])}]*$", "", call))
        messages = self._chat.conversation.messages
        texts = (
            m.attachment if isinstance(m, User) else m.content
            for m in messages
            if isinstance(m, User | Result)
        )
        return any(core in _bare(each) for each in texts)


def _bare(text: str) -> str:
    """Without what differs when JSON is laid out anew, or quoted inside JSON."""
    return re.sub(r"\\n|[\s\\]", "", text)
