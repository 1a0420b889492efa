"""Hermes (Qwen2.5, Qwen3, SmolLM3, Granite): one JSON call in each pair of tags."""

from pegboard.core.formats.syntax import JsonSyntax


class Hermes(JsonSyntax):
    before = "\n"
    between = "\n</tool_call>\n<tool_call>\n"
    after = "\n</tool_call>"

    @staticmethod
    def recognises(template: str) -> bool:
        if "named SmolLM" in template and "/no_think" in template:  # some copies of SmolLM3's omit tools
            return True
        return "<tool_call>" in template and '"arguments' in template and "<arg_key>" not in template
