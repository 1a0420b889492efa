"""Making outside text safe to encode, to show and to match."""

import fnmatch
import os
import re
import shlex

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which tokenizers, SQLite and JSON encoders reject."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """Spell out terminal escapes and direction overrides, so that they show instead of acting."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], well_formed(text).replace("\r\n", "\n"))


def one_line(text: str, limit: int) -> str:
    """Fold white space and cut to `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def fits(pattern: str, name: str) -> bool:
    """In any letter case. Only * is special, because names may hold ? and [."""
    return fnmatch.fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]").replace("?", "[?]"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def split_command(line: str) -> list[str]:
    """As a shell would, but that on Windows a backslash is part of a path."""
    return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
