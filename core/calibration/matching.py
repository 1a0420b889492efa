"""Whether a call's arguments are those that a case accepts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pegboard.core.tools import Arguments

_SEPARATORS = re.compile(r"[\s,/_*^]|(?<!\d)\.|\.(?!\d)|(?<=\w)-|-(?!\d)")  # not a sign or a decimal point


def wrong_arguments(accepted: Mapping[str, Sequence[Any]], given: Arguments) -> list[str]:
    """The names that are wrong, missing or not wanted. `""` accepts none, and `"*"` any value."""
    return [
        name
        for name in dict.fromkeys([*accepted, *given])
        if not (
            any(_same(given[name], value) for value in accepted.get(name, ()))
            if name in given
            else "" in accepted[name]
        )
    ]


def _same(given: Any, wanted: Any) -> bool:
    match given, wanted:
        case _, "*":
            return True
        case str(), str():
            return _SEPARATORS.sub("", given.casefold()) == _SEPARATORS.sub("", wanted.casefold())
        case list(), list():
            return len(given) == len(wanted) and all(map(_same, given, wanted))
        case dict(), dict():
            return given.keys() == wanted.keys() and all(_same(given[key], wanted[key]) for key in given)
        case _:
            return isinstance(given, bool) == isinstance(wanted, bool) and bool(given == wanted)
