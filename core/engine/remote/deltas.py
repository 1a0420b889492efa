"""Reading the stream of `/chat/completions`, and the calls in it."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from pegboard.core.engine.runaway import Repeats
from pegboard.core.events import Emit, Text, Thinking
from pegboard.core.formats.stray import DISPATCH
from pegboard.core.messages import Call, Definition, call_to


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function = field(default_factory=_Function)


class _Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None  # llama-server's name
    reasoning: str | None = None  # Ollama's and vLLM's
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct):
    delta: _Delta = field(default_factory=_Delta)
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class Counts(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: Counts | None = None


class _Written(Struct):
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""


class _UnreadableError(Exception):
    """Its text is for the model."""


class Deltas:
    """One reply, as it arrives."""

    def __init__(self, emit: Emit, *, forced: bool) -> None:
        """A `forced` reply's text is a call, and does not show."""
        self.text = self.thought = ""
        self.finish: str | None = None
        self.counts = Counts()
        self.first_token_at: float | None = None
        self.pieces = 0
        self.repeats = Repeats()
        self._emit = emit
        self._forced = forced
        self._space = ""  # held back until more text follows
        self._calls: list[_Written] = []

    @property
    def prose(self) -> str:
        return "" if self._forced else self.text

    def add(self, chunk: Chunk) -> None:
        self.counts = chunk.usage or self.counts
        for choice in (chunk.choices or [])[:1]:
            self.finish = choice.finish_reason or self.finish
            delta = choice.delta
            thought = delta.reasoning_content or delta.reasoning
            if thought or delta.content or delta.tool_calls:
                self.first_token_at = self.first_token_at or time.perf_counter()
                self.pieces += 1
                self.repeats.add([msgspec.json.encode(delta)])
            if thought:
                self.thought += thought
                self._emit(Thinking(thought))
            self._add_text(delta.content or "")
            for call in delta.tool_calls or ():
                self._add_call(call)

    def calls(self, tools: Sequence[Definition]) -> tuple[list[Call], dict[int, str]]:
        """Also why some of them cannot be read, by their places."""
        written = [(call.name, call.arguments) for call in self._calls]
        if self._forced and not written:
            written = [(DISPATCH, self.text)]
        calls, faults = [], {}
        for at, (name, text) in enumerate(written[:-1] if self.finish == "length" else written):
            try:
                arguments = _object(text)
                is_a_tool = any(tool.alias == name for tool in tools)
                if name == DISPATCH and (isinstance(arguments.get("name"), str) or not is_a_tool):
                    name = str(arguments.pop("name", name))
                    arguments = _object(arguments.get("arguments", arguments))
            except _UnreadableError as error:
                arguments, faults[at] = {}, str(error)
            calls.append(call_to(name, arguments, tools))
        return calls, faults

    def _add_text(self, text: str) -> None:
        pending = self._space + text if self.text else text.lstrip()
        shown = pending.rstrip()
        self.text, self._space = self.text + shown, pending[len(shown) :]
        if shown and not self._forced:
            self._emit(Text(shown))

    def _add_call(self, delta: _CallDelta) -> None:
        # Some versions of Ollama give every call the index 0, so a new id starts a new call too.
        earlier = (c for c in reversed(self._calls) if c.index == delta.index and (delta.id or c.id) == c.id)
        if not (call := next(earlier, None)):
            self._calls.append(call := _Written(delta.index, delta.id))
        call.name = delta.function.name or call.name
        arguments = delta.function.arguments or ""
        call.arguments += arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


def _object(written: object) -> dict[str, Any]:
    try:
        value = msgspec.json.decode(written.strip() or "{}") if isinstance(written, str) else written
    except (msgspec.DecodeError, RecursionError):
        raise _UnreadableError("The arguments were not valid JSON.") from None
    if not isinstance(value, dict | None):
        raise _UnreadableError("The arguments must be a JSON object.")
    return value or {}
