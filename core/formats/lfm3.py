"""LFM3: Qwen3.5's calls, with a role for results and a tag for tools that arrive later."""

from pegboard.core.formats.definitions import function_object
from pegboard.core.formats.qwen35 import Qwen35
from pegboard.core.messages import Definition
from pegboard.core.tools import Schema


class Lfm3(Qwen35):
    between = "\n</tool_call>\n\n<tool_call>\n"
    after_prose = ""
    booleans = ("false", "true")
    result_role = "tool"
    added_tools = ("<additional_tools>\n", "\n</additional_tools>")

    @staticmethod
    def recognises(template: str) -> bool:
        return Qwen35.recognises(template) and "<additional_tools>" in template

    def tool_json(self, definition: Definition) -> Schema:
        return function_object(definition)
