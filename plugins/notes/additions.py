"""Where a new note goes, and what its file then holds."""

import os
from pathlib import Path
from typing import NamedTuple

from pegboard.core import kit
from pegboard.core.kit import markdown

from . import note_files

MAX_TEXT = 10_000
UNTITLED = "notes.md"
_LISTING_SECONDS = 1
_MAX_NAME = 60  # characters, which fit in the 255 bytes of a file's name


class Addition(NamedTuple):
    file: Path
    lines: list[str]
    content: bytes


def addition(text: str, title: str) -> Addition:
    """A line at the end of the note with that title, which is made if there is none."""
    first, *rest = text.strip().splitlines() or [""]
    if not first or "\0" in text + title:
        raise ValueError("Give the text of the note.")
    if len(text) > MAX_TEXT:
        raise ValueError(f"The note is over the limit of {MAX_TEXT:,} characters.")
    title = kit.one_line(kit.unquoted(title), 80)
    if title.lower().endswith(markdown.SUFFIXES):
        title = title.rpartition(".")[0]
    file = _file_for(title)
    if not kit.is_inside(file):
        raise ValueError(f"{kit.shown(file)} leads outside the working folder, so I cannot write to it.")
    if file.exists() and not os.access(file, os.W_OK):
        raise ValueError(f"{kit.shown(file)} is read-only.")
    document = kit.read_markdown(file) if file.exists() else markdown.Document(())
    end = document.trimmed(0, len(document.lines))
    if not end:
        lead = [f"# {title or 'Notes'}", ""]
    else:
        lead = [] if document.lines[end - 1].startswith("- ") else [""]
    lines = [*lead, f"- {first.removeprefix('- ')}", *(f"  {line}".rstrip() for line in rest)]
    return Addition(file, lines, document.spliced(end, end, lines).content)


def _file_for(title: str) -> Path:
    root = note_files.folder()
    if not title:
        return root / UNTITLED
    if not (name := note_files.plain(title)):
        raise ValueError(f"The title {title} has no letter or digit to name a file by.")
    paths = [note.path for note in note_files.listed(root, _LISTING_SECONDS)[0]]
    named = (
        [path for path in paths if note_files.plain(kit.shown(path.with_suffix(""))) == name]
        or [path for path in paths if note_files.plain(path.stem) == name]
        or [path for path in paths if note_files.plain(note_files.title_of(path)) == name]
    )
    if len(named) > 1:
        raise ValueError("\n".join([f"{title} could be any of these:", *map(kit.shown, named[:20])]))
    return named[0] if named else root / f"{name[:_MAX_NAME].strip().replace(' ', '-')}.md"
