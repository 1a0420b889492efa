"""What a reply may be, as a grammar, and reading one as it streams."""

import codecs
from collections.abc import Mapping

from pegboard.core.events import Text, Thinking
from pegboard.core.formats.frame import END_THINK
from pegboard.core.formats.grammar import Grammar
from pegboard.core.formats.syntax import Syntax
from pegboard.core.tools import Schema


def reply_grammar(
    syntax: Syntax,
    grammar: Grammar | dict[str, int],
    schemas: Mapping[str, Schema],
    *,
    prose: bool,
    max_calls: int = 1,
    thinking: bool = False,
) -> str:
    """Admit well-formed calls to the tools of `schemas` and, with `prose`, text before or instead.

    `grammar` is an empty one, or the special tokens for one in llguidance's dialect.
    """
    grammar = grammar if isinstance(grammar, Grammar) else Grammar(grammar)
    options = [grammar.prose(without=syntax.opening)] if prose else []
    if schemas:
        lead, end = grammar.markup(syntax.name_lead), syntax.name_end
        tools = [
            f"{grammar.text(alias + end)} {syntax.arguments_rule(grammar, schema)}"
            for alias, schema in schemas.items()
        ]
        call = grammar.rule(f"{lead} ({' | '.join(tools)})")
        more = f"({grammar.markup(syntax.between)} {call}){{0,{max_calls - 1}}}" if max_calls > 1 else ""
        opening = grammar.lead_in(syntax.opening) if prose else grammar.markup(syntax.opening)
        options.append(
            f"{opening} {grammar.markup(syntax.before)} {call} {more} {grammar.markup(syntax.after)}"
        )
    thought = grammar.until(END_THINK) if thinking else ""
    return grammar.source(f"{thought} ({' | '.join(options)})")


class ReplyReader:
    """Splits a stream of bytes into thinking, prose and calls. No part of a tag or a character shows."""

    def __init__(self, opening: str, *, thinking: bool = False) -> None:
        self.thought = ""
        self.prose = ""
        self.calls = ""  # from the opening tag on
        self._opening = opening
        self.thinking = thinking
        self._held = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, data: bytes, *, final: bool = False) -> list[Text | Thinking]:
        self._held += self._decoder.decode(data, final)
        events: list[Text | Thinking] = []
        if self.thinking:
            delta, ended = self._take(END_THINK, self.thought, final)
            self.thought += delta
            events += [Thinking(delta)] if delta else []
            if not ended:
                return events
            self.thinking, self._held = False, self._held.removeprefix(END_THINK)
        if not self.calls:
            delta, ended = self._take(self._opening, self.prose, final)
            self.prose += delta
            events += [Text(delta)] if delta else []
            if not ended:
                return events
        self.calls, self._held = self.calls + self._held, ""
        return events

    def _take(self, tag: str, so_far: str, final: bool) -> tuple[str, bool]:
        """Release the text before `tag`, holding back white space and what may yet become the tag."""
        text = self._held if so_far else self._held.lstrip()
        before, found, after = text.partition(tag)
        if found:
            self._held = found + after
            return before.rstrip(), True
        partial = 0 if final else max(n for n in range(len(tag)) if text.endswith(tag[:n]))
        released = text[: len(text) - partial].rstrip()
        self._held = text[len(released) :]
        return released, False
