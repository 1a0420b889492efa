"""A chat as the messages of `/chat/completions`, each a pure addition to those before.

A server writes `tools` at the head of its prompt, so that list never changes. Definitions that
arrive later stand in the messages, and are called through one dispatching tool.
"""

import re
from collections.abc import Sequence
from typing import Any

from pegboard.core.formats.definitions import dumps
from pegboard.core.formats.frame import Frame
from pegboard.core.formats.prompt import PromptWriter
from pegboard.core.formats.stray import DISPATCH
from pegboard.core.formats.syntax import JsonSyntax
from pegboard.core.messages import Call, Definition, Message, Reply, Result, System, User
from pegboard.core.models.registry import Profile
from pegboard.core.schemas.subset import closed
from pegboard.core.text import well_formed
from pegboard.core.tools import Schema

Wire = dict[str, Any]
_DISPATCHER = {
    "name": DISPATCH,
    "description": "Call one of the tools that are listed in the conversation.",
    "parameters": {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The tool's name."},
            "arguments": {"type": "object", "description": "Its arguments.", "additionalProperties": True},
        },
        "required": ["name", "arguments"],
    },
}
_LESSONS = {
    True: f"\n\nMore tools are listed in the conversation. Call them through {DISPATCH}.",
    False: "\n\nWhen you are given a tool, call it in JSON with values taken from the request. "
    "Write null for a value that was not given.",
}
_AFTER_RESULT = "\n\nTell me what this result says, in plain words."
_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# The server tokenises, and would take these for its own: the usual shapes of control tokens.
_CONTROL = re.compile(
    r"<(?=[|｜]|/?(?:s|think|bos|eos|\w+_of_turn)>)|\[(?=/?(?:INST|SYSTEM_\w+|\w*TOOL\w*)\])"
)


class _Bare(JsonSyntax):
    opening = after = ""
    between = "\n"

    @staticmethod
    def recognises(template: str) -> bool:
        return False


class WireWriter(PromptWriter):
    def __init__(self, profile: Profile, *, native: bool) -> None:
        """Without `native`, the server is sent no `tools`, and calls and results are text."""
        super().__init__(Frame("", "", "", ""), _Bare(), profile.definitions)
        self.native = native
        self.terse = not native
        self.request_label = "Request:"
        self.shows_defaults = self._is_tagged = profile.prompt != "brief"

    def listing(self, definitions: Sequence[Definition]) -> list[str]:
        return self.tagged(definitions) if self._is_tagged else super().listing(definitions)

    def inert(self, text: str) -> str:
        return _CONTROL.sub(r"\g<0> ", super().inert(well_formed(text)))

    def tools(self, head: System) -> list[Wire]:
        if not self.native:
            return []
        own = [self._syntax.tool_json(each) for each in _functions(head)]
        return [*own, {"type": "function", "function": _DISPATCHER}]

    def messages(self, messages: Sequence[Message]) -> list[Wire]:
        head = messages[0]
        assert isinstance(head, System)
        direct = {each.alias for each in _functions(head)}
        wire: list[Wire] = []
        made = answered = 0
        for message in (head, *head.rehearsal, *messages[1:]):
            if self.native and isinstance(message, Reply) and message.calls:
                calls = [self._call(call, made + at, direct) for at, call in enumerate(message.calls)]
                wire.append({"role": "assistant", "content": self.inert(message.text), "tool_calls": calls})
                made, answered = made + len(calls), made
            elif self.native and isinstance(message, Result):
                wire.append({"role": "tool", "tool_call_id": _id(answered), "content": self.text(message)})
                answered += 1
            else:
                role = {System: "system", Reply: "assistant"}.get(type(message), "user")
                if wire and wire[-1]["role"] == role == "user":  # some templates refuse two in a row
                    wire[-1]["content"] += "\n\n" + self.text(message)
                else:
                    wire.append({"role": role, "content": self.text(message)})
        return wire

    def text(self, message: Message) -> str:
        match message:
            case System():
                rest = [
                    each for each in message.definitions if not self.native or each not in _functions(message)
                ]
                listing = "\n\n" + "".join(self.listing(rest)).rstrip() if rest else ""
                return well_formed(message.text) + _LESSONS[self.native] * message.has_tools + listing
            case Result():
                listing = "".join(self.listing(message.definitions)) if message.definitions else ""
                lead = "" if self.native and not listing else "Result:\n"
                ending = "" if self.native or listing else _AFTER_RESULT
                return listing + lead + self.inert(message.content) + ending
            case User() | Reply():
                return "".join(piece for each in self.sections(message, None) for piece in each.pieces)

    def _call(self, call: Call, number: int, direct: set[str]) -> Wire:
        dispatched = {"name": call.alias, "arguments": call.arguments}
        name, arguments = (call.alias, call.arguments) if call.alias in direct else (DISPATCH, dispatched)
        function = {"name": name, "arguments": self.inert(dumps(arguments))}
        return {"id": _id(number), "type": "function", "function": function}


def call_schema(tools: Sequence[Definition]) -> Schema:
    """For a reply that must be a call to one of `tools`."""
    calls = [
        {
            "type": "object",
            "properties": {"name": {"enum": [tool.alias]}, "arguments": _portable(closed(tool.parameters))},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for tool in tools
    ]
    return calls[0] if len(calls) == 1 else {"anyOf": calls}


def _portable(schema: Schema) -> Schema:
    """Each server refuses some patterns and formats, so those are left to validation."""
    kept = {key: value for key, value in schema.items() if key not in ("pattern", "format")}
    if "properties" in schema:
        kept["properties"] = {name: _portable(inner) for name, inner in schema["properties"].items()}
    if "anyOf" in schema:
        kept["anyOf"] = [_portable(inner) for inner in schema["anyOf"]]
    return kept | {
        key: _portable(schema[key])
        for key in ("items", "additionalProperties")
        if isinstance(schema.get(key), dict)
    }


def _functions(head: System) -> list[Definition]:
    return [d for d in head.definitions if _FUNCTION_NAME.fullmatch(d.alias) and d.alias != DISPATCH]


def _id(number: int) -> str:
    """Mistral's templates want nine letters or digits."""
    return f"call{number:05}"
