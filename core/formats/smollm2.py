"""SmolLM2: a JSON list of calls in one pair of tags."""

from pegboard.core.formats.syntax import JsonSyntax


class SmolLM2(JsonSyntax):
    before = "["
    between = ", "
    after = "]</tool_call>"

    @staticmethod
    def recognises(template: str) -> bool:
        return False  # its template says nothing of tools
