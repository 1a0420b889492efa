"""What a model family has to say about how it writes calls."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pegboard.core.formats.definitions import dumps, function_object
from pegboard.core.formats.grammar import Grammar
from pegboard.core.messages import Definition
from pegboard.core.tools import Arguments, Schema

Parsed = tuple[str, Arguments]
_LISTED = ("boolean", "null")
_TEXT_BOUNDS = ("pattern", "minLength", "maxLength")


class Markup(str):
    """Text of ours, whose tags become special tokens. A plain `str` never does."""


class Syntax(ABC):
    """Calls are written as `opening + before + call + between + call + after`."""

    opening = "<tool_call>"  # ends the prose
    before = ""
    between: str
    after: str
    name_lead: str  # stands just before the tool's name
    name_end: str
    after_prose = "\n"
    result_role = "user"
    labels: tuple[str, ...] = ("</",)  # start lines of the prompt, which a reply never goes on to write
    added_tools: tuple[str, str] | None = None  # the tags of its own form for tools that a result brings

    @staticmethod
    @abstractmethod
    def recognises(template: str) -> bool: ...

    @abstractmethod
    def write(self, alias: str, arguments: Arguments) -> list[str]:
        """One call, from its `name_lead` on."""

    @abstractmethod
    def arguments_rule(self, grammar: Grammar, schema: Schema) -> str:
        """The rest of a call, after `name_end`."""

    @abstractmethod
    def read_arguments(self, text: str, at: int, schema: Schema) -> tuple[Arguments, int]:
        """Read what `arguments_rule` admits, and say where it ends. Raises ValueError if it is cut short."""

    @property
    def markup(self) -> str:
        """Every tag of the format."""
        pieces = self.write_all([("name", {"key": "value"})] * 2)
        return "".join(piece for piece in pieces if isinstance(piece, Markup))

    def tool_json(self, definition: Definition) -> Schema:
        return {"type": "function", "function": function_object(definition)}

    def write_all(self, calls: Sequence[Parsed]) -> list[str]:
        pieces: list[str] = []
        for alias, arguments in calls:
            pieces += [Markup(self.between if pieces else self.opening + self.before)]
            pieces += self.write(alias, arguments)
        return [*pieces, Markup(self.after)]

    def read_all(self, text: str, schemas: Mapping[str, Schema]) -> list[Parsed]:
        """The complete calls in `text`, which begins with `opening`."""
        calls: list[Parsed] = []
        at, lead = 0, self.opening + self.before + self.name_lead
        while text.startswith(lead, at):
            try:
                end = text.index(self.name_end, at + len(lead))
                alias = text[at + len(lead) : end]
                arguments, at = self.read_arguments(text, end + len(self.name_end), schemas[alias])
            except (ValueError, KeyError, RecursionError):
                break
            calls.append((alias, arguments))
            lead = self.between + self.name_lead
        return calls


class JsonSyntax(Syntax):
    """A call is an object with `name` and `arguments`."""

    name_lead = '{"name": "'
    name_end = '", "arguments": '

    def write(self, alias: str, arguments: Arguments) -> list[str]:
        return [dumps({"name": alias, "arguments": arguments})]

    def arguments_rule(self, grammar: Grammar, schema: Schema) -> str:
        return f'{grammar.json(schema)} "}}"'

    def read_arguments(self, text: str, at: int, schema: Schema) -> tuple[Arguments, int]:
        arguments, end = json.JSONDecoder().raw_decode(text, at)
        return arguments, text.index("}", end) + 1


class TagSyntax(Syntax):
    """Each argument stands between tags: a string as it is, anything else as JSON."""

    key_lead: str
    key_end: str
    value_end: str
    call_end: str
    booleans = ("False", "True")  # Jinja's spelling, which is what most templates show in training

    def write_text(self, text: str) -> str:
        """The format has no escapes, so a tag that would end the value early is broken up."""
        tag = self.value_end.strip()
        return text.replace(tag, f"< {tag[1:]}")

    def text_rule(self, grammar: Grammar, bounds: Schema) -> str:
        """A string and the `value_end` after it."""
        bounded = grammar.string(bounds, without=self.value_end.strip()) if bounds else None
        return grammar.until(self.value_end, bounded)

    def read_text(self, text: str, at: int) -> tuple[str, int]:
        end = text.index(self.value_end, at)
        return text[at:end], end

    def write(self, alias: str, arguments: Arguments) -> list[str]:
        pieces = [Markup(self.name_lead), alias, Markup(self.name_end)]
        for key, value in arguments.items():
            pieces += [Markup(self.key_lead), key, Markup(self.key_end)]
            pieces += [self._write_value(value), Markup(self.value_end)]
        return [*pieces, Markup(self.call_end)]

    def arguments_rule(self, grammar: Grammar, schema: Schema) -> str:
        rules = []
        for key, inner in schema["properties"].items():
            lead = f"{grammar.markup(self.key_lead)} {grammar.text(key + self.key_end)}"
            optional = "" if key in schema.get("required", ()) else "?"
            rules.append(grammar.rule(f"{lead} {self._value_rule(grammar, inner)}") + optional)
        return " ".join([*rules, grammar.markup(self.call_end)])

    def read_arguments(self, text: str, at: int, schema: Schema) -> tuple[Arguments, int]:
        arguments: Arguments = {}
        for key, inner in schema["properties"].items():
            if text.startswith(lead := self.key_lead + key + self.key_end, at):
                arguments[key], at = self._read_value(text, at + len(lead), inner)
                at += len(self.value_end)
        if not text.startswith(self.call_end, at):
            raise ValueError("the call is cut short")
        return arguments, at + len(self.call_end)

    def _write_value(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.booleans[value]
        return self.write_text(value) if isinstance(value, str) else dumps(value)

    def _spellings(self, schema: Schema) -> dict[str, Any]:
        """Every way to write the values that can be listed."""
        spellings: dict[str, Any] = {}
        for option in _options(schema):
            if option.get("type") == "boolean":
                spellings |= {"true": True, "false": False, "True": True, "False": False}
            elif option.get("type") == "null":
                spellings["null"] = None
            elif "enum" in option:
                spellings |= {self._write_value(value): value for value in option["enum"]}
        return spellings

    def _value_rule(self, grammar: Grammar, schema: Schema) -> str:
        options = _unlisted(schema)
        bounds = [
            {key: each[key] for key in _TEXT_BOUNDS if key in each} for each in options if _is_text(each)
        ]
        if not all(bounds):  # any text will do, and that spells every other value too
            return self.text_rule(grammar, {})
        end = grammar.markup(self.value_end)
        rules = [self.text_rule(grammar, each) for each in bounds]
        rules += [f"{grammar.json(each)} {end}" for each in options if not _is_text(each)]
        if spellings := self._spellings(schema):
            rules.append(grammar.until(self.value_end, grammar.one_of(spellings)))
        return f"({' | '.join(rules)})"

    def _read_value(self, text: str, at: int, schema: Schema) -> tuple[Any, int]:
        for spelling, value in self._spellings(schema).items():
            if text.startswith(spelling + self.value_end, at):
                return value, at + len(spelling)
        if not any(map(_is_text, _unlisted(schema))):
            return json.JSONDecoder().raw_decode(text, at)
        written, end = self.read_text(text, at)
        return _typed(written, schema), end


def _options(schema: Schema) -> list[Schema]:
    return (
        [leaf for option in schema["anyOf"] for leaf in _options(option)] if "anyOf" in schema else [schema]
    )


def _unlisted(schema: Schema) -> list[Schema]:
    """The options whose values are too many to list."""
    return [each for each in _options(schema) if "enum" not in each and each.get("type") not in _LISTED]


def _is_text(option: Schema) -> bool:
    return bool(option.get("type", "string") == "string")


def _typed(written: str, schema: Schema) -> Any:
    """Where a string is only one of the types allowed, text that spells another is that other."""
    kinds = {option.get("type") for option in _unlisted(schema)}
    try:
        value = json.loads(written, parse_constant=str)
    except ValueError:
        return written
    spelled = {
        type(None): {"null"},
        bool: {"boolean"},
        int: {"integer", "number"},
        float: {"number"},
        list: {"array"},
        dict: {"object"},
    }.get(type(value))
    return value if spelled and kinds & (spelled | {None}) else written
