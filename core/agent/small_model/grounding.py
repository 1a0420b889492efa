"""Telling the values that the user gave from those that a model made up."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pegboard.core.agent.small_model.evidence import Evidence
from pegboard.core.agent.stems import stem, words_of
from pegboard.core.messages import Definition
from pegboard.core.retrieval.words import keywords, spell_out
from pegboard.core.text import one_line
from pegboard.core.tools import Arguments, Schema

MOST_PROMPTED = 6  # optional parameters that a model is made to consider
COMPOSED_WORDS = 5  # a value this long was written, not copied
_PRONOUNS = ("that", "this", "them", "those", "these")
_DATE = re.compile(r"\d{4}[-/]\d\d|\d\d?[-/]\d\d?[-/]\d\d|\d:\d\d")
_DATED = re.compile(r"\b(?:date|time|day|yyyy|timestamp)\b", re.IGNORECASE)
_CODE = re.compile(r"[A-Z0-9._-]{1,8}|\S{1,3}|\w+/\w+")
_NAME = re.compile(r"(?<=[^.!?\s] )[A-Z]\w+")


class Grounded(Struct, frozen=True):
    arguments: Arguments
    missing: list[str]


class Sources(Struct, frozen=True):
    """Where a call's values may come from."""

    request: str
    earlier: Sequence[str] = ()  # requests and results, newest first
    last_call: Arguments = {}  # of the same tool
    answering: bool = False  # the request answers our question about this call
    notes: Sequence[str] = ()  # such as the working folder, which fills no optional value


def ground(arguments: Arguments, definition: Definition, sources: Sources) -> Grounded:
    """Leave out what has no source, and name the required values that are then lacking."""
    judge = _Judge(definition, sources)
    required = definition.parameters.get("required", ())
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    judge.kept = {name: value for name, value in given.items() if sources.last_call.get(name) == value}
    for test, names in (
        (judge.is_traceable, required),
        (judge.was_given, [name for name in given if name not in required]),
        (judge.may_be_derived, required),
    ):
        for name in names:
            if name in given and name not in judge.kept and test(name, given[name]):
                judge.kept[name] = given[name]
    missing = [name for name in required if name not in judge.kept]
    return Grounded({name: value for name, value in given.items() if name in judge.kept}, missing)


def for_filling(definition: Definition, request: str) -> Definition:
    """The definition for the grammar of a model that is made to call.

    It may write null for what it lacks. Left alone it skips optional values that the user did give,
    so it has to consider those that the request may hold.
    """
    schema, judge = definition.parameters, _Judge(definition, Sources(request))
    required = schema.get("required", [])
    likely = [name for name in schema["properties"] if name not in required and judge.may_be_given(name)]
    settled = [name for name in required if len(schema["properties"][name].get("enum", ())) == 1]
    properties = {
        name: inner if name in settled else {"anyOf": [inner, {"type": "null"}]}
        for name, inner in schema["properties"].items()
    }
    filled = schema | {"properties": properties, "required": [*required, *likely[:MOST_PROMPTED]]}
    return replace(definition, parameters=filled)


def question(definition: Definition, missing: Sequence[str]) -> str:
    lines = []
    for name in missing:
        schema: Schema = definition.parameters["properties"][name]
        note = one_line(schema.get("description", ""), 140).rstrip(".")
        choices = ", ".join(map(str, schema.get("enum", ())[:8]))
        details = "; ".join(filter(None, (note, choices)))
        lines.append(f'"{name.replace("_", " ")}"' + (f" ({details})" if details else ""))
    return f"To run {definition.name}, what should I use for {' and '.join(lines)}?"


class _Judge:
    def __init__(self, definition: Definition, sources: Sources) -> None:
        self.kept: Arguments = {}
        self._schemas: dict[str, Schema] = definition.parameters["properties"]
        self._answering = sources.answering
        self._said = Evidence(sources.request)
        self._in_chat = Evidence("\n".join([sources.request, *sources.earlier]))
        self._known = Evidence("\n".join([sources.request, *sources.notes, *sources.earlier]))
        self._tool_name = Evidence(definition.name)
        self._about_tool = Evidence(f"{definition.name} {definition.description}")

    def is_traceable(self, name: str, value: Any) -> bool:
        """Whether a required value may stand. A choice among a few always may."""
        schema = self._schema(name)
        note = schema.get("description", "")
        is_default = value == schema.get("default") or ("default" in note.lower() and str(value) in note)
        leaves = list(_leaves(value))
        if "enum" in schema or is_default or not leaves:
            return True
        return any(map(self._has_a_trace, leaves)) and not self._is_used_up(value)

    def may_be_derived(self, name: str, value: Any) -> bool:
        """Whether the request has something unused, of which the value could be a code or a conversion."""
        used = Evidence(" ".join(map(str, _leaves(self.kept))))
        spare = [
            word
            for word in keywords(self._said.text[:2000])
            if not (used.has_word(word) or self._about_tool.has_word(word) or Evidence(word).names_a_moment)
        ]
        if self._answering:
            return bool(spare) or not used.share_of(self._said.text)
        if not isinstance(value, str):
            return any(word.isdecimal() for word in spare)
        names = {name.lower() for name in _NAME.findall(self._said.text)}
        return bool(_CODE.fullmatch(value)) and any(w in names or w[0] == value[0].lower() for w in spare)

    def was_given(self, name: str, value: Any) -> bool:
        """Whether an optional value may stand."""
        schema = self._schema(name)
        if _is_switch(schema) or isinstance(value, bool):
            is_on = str(value).lower() == "true"
            return self._is_mentioned(name) and (is_on or schema.get("default", False) is not False)
        if "enum" in schema:
            chosen = self._chosen(schema["enum"])
            return value in chosen or (self._is_mentioned(name) and not chosen)
        leaves = list(_leaves(value))
        return bool(leaves) and all(map(self._is_new, leaves))

    def may_be_given(self, name: str) -> bool:
        schema = self._schemas[name]
        if _is_switch(schema):
            return self._is_mentioned(name)
        if "enum" in schema:
            return self._is_mentioned(name) or bool(self._chosen(schema["enum"][:200]))
        if schema.get("type") in ("integer", "number"):
            return self._said.has_numbers
        return self._said.names_a_moment or not _DATED.search(spell_out(name))

    def _schema(self, name: str) -> Schema:
        return self._schemas.get(name, {})

    def _has_a_trace(self, leaf: Any) -> bool:
        if not isinstance(leaf, str):
            return isinstance(leaf, bool) or self._known.count_of(leaf) > 0
        words = words_of(leaf)
        if _DATE.search(leaf) and (self._said.names_a_moment or self._known.quotes(leaf)):
            return True
        if len(words) == 1 and self._said.may_abbreviate(words[0]):
            return True
        return not 0 < len(words) < COMPOSED_WORDS or self._known.share_of(leaf) > 0

    def _is_used_up(self, value: Any) -> bool:
        """Said once, and already another argument."""
        is_taken = isinstance(value, str) and value in self.kept.values()
        return is_taken and not self._answering and self._said.text.lower().count(value.lower()) == 1

    def _is_new(self, leaf: Any) -> bool:
        """Given, and not just another argument over again."""
        taken = [str(each).lower() for each in _leaves(self.kept)]
        if not isinstance(leaf, str):
            return isinstance(leaf, bool) or self._said.count_of(leaf) > sum(
                each == leaf for each in _leaves(self.kept)
            )
        if leaf.lower() in taken or leaf in _PRONOUNS:
            return False
        if _DATE.search(leaf):
            return self._said.names_a_moment
        return (len(leaf) == 1 and not words_of(leaf)) or self._in_chat.share_of(leaf) >= 0.5

    def _chosen(self, values: Sequence[Any]) -> list[Any]:
        """Those that the request names, by the words that set them apart from the others."""
        uses = Counter(word for value in values for word in set(words_of(str(value))))

        def is_chosen(value: Any) -> bool:
            if not isinstance(value, str):
                return isinstance(value, int | float) and self._said.count_of(value) > 0
            words = words_of(value)
            rarest = min((uses[word] for word in words), default=0)
            telling = [word for word in words if uses[word] == rarest]
            said = self._said.share_of(value if telling == words else " ".join(telling))
            return said >= 0.5 or (len(value) > 2 and self._said.begins_a_word(value))

        return list(filter(is_chosen, values))

    def _is_mentioned(self, name: str) -> bool:
        """By a word of the parameter's name that sets it apart from the tool and its other parameters."""
        others = {
            stem(word) for other in self._schemas if other != name for word in keywords(spell_out(other))
        }
        own = [word for word in keywords(spell_out(name)) if stem(word) not in others]
        telling = [word for word in own if not self._tool_name.has_word(word)] or own
        return any(map(self._said.has_word, telling))


def _is_switch(schema: Schema) -> bool:
    values = {str(value).lower() for value in schema.get("enum", ())[:3]}
    return schema.get("type") == "boolean" or {"true", "false"} <= values


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None:
        yield value
