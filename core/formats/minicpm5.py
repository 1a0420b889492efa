"""MiniCPM5: XML elements, with CDATA around a string that holds markup or several lines."""

import re

from pegboard.core.formats.grammar import Grammar
from pegboard.core.formats.syntax import TagSyntax

_CDATA, _END_CDATA = "<![CDATA[", "]]>"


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
        return _CDATA + text + _END_CDATA if re.search("[<&\n]", text) else text

    def text_rule(self, grammar: Grammar) -> str:
        quoted = f"{grammar.markup(_CDATA)} {grammar.until(_END_CDATA)}"
        return f"(/[^<]+/ | {quoted})? {grammar.markup(self.value_end)}"

    def read_text(self, text: str, at: int) -> tuple[str, int]:
        if not text.startswith(_CDATA, at):
            return super().read_text(text, at)
        end = text.index(_END_CDATA, at)
        return text[at + len(_CDATA) : end], end + len(_END_CDATA)
