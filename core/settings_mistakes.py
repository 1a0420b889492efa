"""Explaining what is wrong in a file of settings, and how to correct it."""

import difflib
from collections.abc import Collection, Iterator
from typing import Any

import msgspec
from msgspec import inspect

from pegboard.core.text import one_line


def suggestion(word: str, known: Collection[str]) -> str:
    """The one that was probably meant, or else all of them."""
    word = word.strip().lower()[:200]
    close = difflib.get_close_matches(word, known, n=1, cutoff=0.7)
    close = close or [each for each in known if len(word) > 3 and word in each]
    return f'Did you mean "{close[0]}"?' if len(close) == 1 else f"Choose one of: {', '.join(known)}."


def first_mistake(table: dict[str, Any], kind: type) -> tuple[str, str] | None:
    """What is wrong with a TOML table that should be a `kind`, and the remedy."""
    top = inspect.type_info(kind)
    assert isinstance(top, inspect.StructType)
    return next(_table_mistakes(table, top, "", top), None)


def _table_mistakes(
    table: dict[str, Any], kind: inspect.StructType, within: str, top: inspect.StructType
) -> Iterator[tuple[str, str]]:
    fields = {field.name: field for field in msgspec.structs.fields(kind.cls)}
    for key, value in table.items():
        place = within + one_line(key, 80)
        if key not in fields:
            hint = _where_it_belongs(key, top) or suggestion(key, fields)
            if isinstance(value, dict) and within.count(".") == 2 and hint.startswith("Choose"):
                hint = f"A name that holds a dot needs quotes. {hint}"  # as in [models.qwen3.5-4b]
            yield f"there is no key `{place}`.", hint
            continue
        try:
            msgspec.convert(value, fields[key].type)
        except msgspec.ValidationError as error:
            yield from _value_mistakes(value, inspect.type_info(fields[key].type), place, top)
            hint = _form(fields[key].type, key) if str(error).startswith("Expected") else "Correct it."
            yield f"`{place}`: {str(error).replace(' | null', '')}.", hint
    for field in fields.values():
        if field.required and field.name not in table:
            yield f"`{within}{field.name}` is missing.", "Add it."


def _value_mistakes(
    value: Any, kind: inspect.Type, place: str, top: inspect.StructType
) -> Iterator[tuple[str, str]]:
    match _bare(kind), value:
        case inspect.StructType() as struct, dict():
            yield from _table_mistakes(value, struct, f"{place}.", top)
        case inspect.DictType(value_type=inner), dict():
            for key, each in value.items():
                yield from _value_mistakes(each, inner, f"{place}.{one_line(key, 80)}", top)
        case inspect.VarTupleType(item_type=inner), list():
            for each in value:
                yield from _value_mistakes(each, inner, place, top)
        case inspect.LiteralType(values=values), _:
            word = one_line(str(value), 80)
            yield f'`{place}` cannot be "{word}".', suggestion(word, list(map(str, values)))


def _bare(kind: inspect.Type) -> inspect.Type:
    """Without its description, and without None, which TOML cannot write."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    return _bare(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind


def _where_it_belongs(key: str, top: inspect.StructType) -> str:
    for field in top.fields:
        if field.name == key:
            return "Move it above the first [table]."
    for field in top.fields:
        kind, header = _bare(field.type), field.name
        if isinstance(kind, inspect.DictType):
            kind, header = kind.value_type, f'{field.name}."NAME"'
        if isinstance(kind, inspect.StructType) and key in kind.cls.__struct_fields__:
            return f"Put it under [{header}]."
    return ""


def _form(kind: Any, key: str) -> str:
    match _bare(inspect.type_info(kind)):
        case inspect.VarTupleType():
            return f"Write a list: {key} = [...]."
        case inspect.BoolType():
            return "Write true or false, without quotes."
        case inspect.IntType() | inspect.FloatType():
            return "Write a number in its range, without quotes."
        case inspect.StrType():
            return "Write a text in quotes."
    return "Write it as a table."
