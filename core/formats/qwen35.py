"""Qwen3.5: a function tag that holds parameter tags, each on a line of its own."""

from pegboard.core.formats.syntax import TagSyntax


class Qwen35(TagSyntax):
    before = "\n"
    between = "\n</tool_call>\n<tool_call>\n"
    after = "\n</tool_call>"
    after_prose = "\n\n"
    name_lead = "<function="
    name_end = ">\n"
    key_lead = "<parameter="
    key_end = ">\n"
    value_end = "\n</parameter>\n"
    call_end = "</function>"

    @staticmethod
    def recognises(template: str) -> bool:
        return all(tag in template for tag in ("<tool_call>", "<function=", "<parameter="))
