"""`@file` in a request: completing the path, and attaching the file."""

import contextlib
import os
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pegboard.core.errors import PegboardError
from pegboard.core.messages import User

MAX_BYTES = 8 << 20
MOST_COMPLETIONS = 50
_MOST_SCANNED = 20_000
_MENTION = re.compile(r'(?<![^\s(])@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>[^\s"]+))')
UNFINISHED = re.compile(r'(?<![^\s(])@(?:"(?P<quoted>[^"\n]*)|(?P<bare>[^\s"]*))\Z')
_WORD = re.compile(r'(?<![^\s(])(?:"(?P<quoted>[^"\n]+)"|(?P<bare>[^\s"(][^\s"]*))')
_HEADING = re.compile(r"(?:\A|(?<=\n\n))(.+):$", re.MULTILINE)
_PUNCTUATION = ".,;:!?)'"


class Mentioned(NamedTuple):
    text: str  # with each path in place of its mention
    attachment: str
    remarks: list[str]


def without_marks(text: str) -> str:
    return _MENTION.sub(_unmarked, text)


def as_typed(request: User) -> str:
    """A stored request with the marks of its attached files, so that sending it attaches them again."""

    def marked(found: re.Match[str]) -> str:
        names = [found["quoted"]] if found["quoted"] else [found[0], found[0].rstrip(_PUNCTUATION)]
        return "@" * any(name in attached for name in names) + found[0]

    attached = set(_HEADING.findall(request.attachment))
    return _WORD.sub(marked, request.text) if attached else request.text


def piped(request: User | None) -> str:
    """An attachment that no mention stands for, as `pegboard ask` makes of its input."""
    return request.attachment if request and as_typed(request) == request.text else ""


def attach(text: str) -> Mentioned:
    """A file that is no text is only named, for a tool to open."""
    parts, remarks, room = [], [], MAX_BYTES
    mentioned = {_name_in(found) or found[0].rstrip(_PUNCTUATION): found for found in _MENTION.finditer(text)}
    for mention, found in mentioned.items():
        if not (name := _name_in(found)) and re.search(r"/|\.\w", mention):
            remarks.append(f"There is no file {mention[1:]}, so it is not attached.")
        elif name and (path := Path(os.path.expanduser(name))).is_file():  # noqa: PTH111
            content = _read(path, room)
            room -= len(content)
            if b"\0" in content:
                remarks.append(f"{name} is not text, so it is named and not attached.")
            else:
                parts.append(f"{name}:\n" + content.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    return Mentioned(without_marks(text), "\n\n".join(parts), remarks)


def completions(typed: str) -> list[str]:
    """Mentions that continue `typed`. A folder's is left open."""
    lead, start = re.split(r"(?s)(?=[^/]*\Z)", typed, maxsplit=1)
    names = []
    with contextlib.suppress(OSError, ValueError), os.scandir(os.path.expanduser(lead or ".")) as entries:  # noqa: PTH111
        for entry in islice(entries, _MOST_SCANNED):
            is_shown = start.startswith(".") or not entry.name.startswith(".")
            if is_shown and start.lower() in entry.name.lower() and entry.name.isprintable():
                names.append(entry.name + "/" * entry.is_dir())
    names.sort(key=lambda name: (not name.lower().startswith(start.lower()), name.lower()))
    return [_written(lead + name) for name in names[:MOST_COMPLETIONS] if '"' not in name]


def _written(path: str) -> str:
    opening, closing = ('@"', '" ') if " " in path else ("@", " ")
    return opening + path + closing * (not path.endswith("/"))


def _name_in(found: re.Match[str]) -> str:
    """The path that exists, without the sentence's punctuation. Empty if there is none."""
    names = [found["quoted"]] if found["quoted"] else [found["bare"], found["bare"].rstrip(_PUNCTUATION)]
    return next((name for name in names if os.path.exists(os.path.expanduser(name))), "")  # noqa: PTH110, PTH111


def _unmarked(found: re.Match[str]) -> str:
    return found[0][1:] if _name_in(found) else found[0]


def _read(path: Path, room: int) -> bytes:
    """Of a file that is no text, only the start."""
    try:
        with path.open("rb") as file:
            start = file.read(8192)
            content = start if b"\0" in start else start + file.read(room)
    except OSError as error:
        raise PegboardError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > room:
        raise PegboardError(
            f"Attachments may have {MAX_BYTES >> 20} MB in all.", f"Name {path.name} without the @."
        )
    return content
