"""MiniCPM5: XML elements, with CDATA around a string that holds markup or several lines."""

import re

from pegboard.core.formats.grammar import Grammar
from pegboard.core.formats.syntax import TagSyntax
from pegboard.core.tools import Schema

_CDATA, _END_CDATA = "<![CDATA[", "]]>"
_SECTION = re.compile(f"{re.escape(_CDATA)}(.*?){re.escape(_END_CDATA)}", re.DOTALL)


class MiniCpm5(TagSyntax):
    opening = "<function"
    between = "\n<function"
    after = ""
    name_lead = ' name="'
    name_end = '">'
    key_lead = '<param name="'
    key_end = '">'
    value_end = "</param>"
    call_end = "</function>"

    @staticmethod
    def recognises(template: str) -> bool:
        return '<function name="' in template and '<param name="' in template

    def write_text(self, text: str) -> str:
        if not re.search("[<&\n]", text):
            return text
        return _CDATA + text.replace(_END_CDATA, f"]]{_END_CDATA}{_CDATA}>") + _END_CDATA

    def text_rule(self, grammar: Grammar, bounds: Schema) -> str:
        inside = grammar.string(bounds, without=_END_CDATA) if bounds else None
        section = f"{grammar.markup(_CDATA)} {grammar.until(_END_CDATA, inside)}"
        quoted = section if bounds else f"({section})+"  # a text that holds the end mark is split there
        return f"({grammar.string(bounds, without='<')} | {quoted}) {grammar.markup(self.value_end)}"

    def read_text(self, text: str, at: int) -> tuple[str, int]:
        if not text.startswith(_CDATA, at):
            return super().read_text(text, at)
        value = ""
        while section := _SECTION.match(text, at):
            value, at = value + section[1], section.end()
        return value, at
