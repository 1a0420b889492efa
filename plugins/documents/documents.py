"""The documents plugin's tools. An operation gives a draft; only `save_draft` and `undo` write."""

import difflib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from pegboard.core import kit
from pegboard.core.kit import markdown

from . import edits, undo_log

Result = dict[str, Any]


class Draft(Struct):
    version: Literal[1]
    path: str
    digest: str  # of the file that the splices apply to
    splices: list[markdown.Splice]
    changes: list[str]


def section_names(path: str) -> Result:
    names = [each.name for each in kit.read_markdown(kit.locate(path, folder=False)).sections]
    return {"sections": names, "places": [*names, edits.END]}


def add_line(path: str, section: str, text: str, draft: Any = None) -> Result:
    change = f'added "{kit.one_line(text, 80)}" to {section}'
    return drafted(path, draft, change, edits.add_line, section, text)


def add_section(path: str, title: str, text: str = "", after: str = "", draft: Any = None) -> Result:
    return drafted(path, draft, f"added the section {title}", edits.add_section, title, text, after)


def replace_text(path: str, old: str, new: str, section: str = "", draft: Any = None) -> Result:
    change = f'changed "{kit.one_line(old, 80)}" to "{kit.one_line(new, 80)}"'
    return drafted(path, draft, change, edits.replace_text, old, new, section)


def replace_block(path: str, about: str, text: str, section: str = "", draft: Any = None) -> Result:
    return drafted(path, draft, f"rewrote the line about {about}", edits.replace_block, about, text, section)


def delete_block(path: str, about: str, section: str = "", draft: Any = None) -> Result:
    return drafted(path, draft, f"deleted the line about {about}", edits.delete_block, about, section)


def delete_section(path: str, section: str, draft: Any = None) -> Result:
    return drafted(path, draft, f"deleted the section {section}", edits.delete_section, section)


def drafted(
    path: str, given: Any, change: str, edit: Callable[..., markdown.Splice], *arguments: str
) -> Result:
    file = kit.locate(path, folder=False)
    if given is None:
        given = {
            "version": 1,
            "path": str(file),
            "digest": kit.read_markdown(file).digest,
            "splices": [],
            "changes": [],
        }
    draft, original, current = opened(file, given)
    splice = edit(current, *arguments)
    edits.check_contained(current, splice)
    if (edited := current.spliced(*splice)) == current:
        raise ValueError(f"{kit.shown(file)} already says that.")
    draft.splices.append(splice)
    draft.changes.append(change)
    summary = f"In the draft: {change}."
    return msgspec.structs.asdict(draft) | {"summary": summary, "diff": diff(file, original, edited)}


def opened(file: Path, given: Any) -> tuple[Draft, markdown.Document, markdown.Document]:
    """The draft, its file as it is, and its file as it would be."""
    try:
        draft = msgspec.convert(given, Draft)
    except msgspec.ValidationError as error:
        raise ValueError("That is not a draft of a document.") from error
    if draft.path != str(file):
        raise ValueError(f"That draft is not of {kit.shown(file)}.")
    original = edited = kit.read_markdown(file)
    if original.digest != draft.digest:
        raise ValueError(f"{kit.shown(file)} has changed since the draft, and was left as it is. Ask again.")
    for splice in draft.splices:
        edited = edited.spliced(*splice)
    return draft, original, edited


def diff(file: Path, before: markdown.Document, after: markdown.Document) -> str:
    old, new = (each.texts(0, len(each.lines)) for each in (before, after))
    return kit.printable(
        "\n".join(difflib.unified_diff(old, new, kit.shown(file), kit.shown(file), lineterm=""))
    )


def show_draft(path: str, draft: Any) -> str:
    file = kit.locate(path, folder=False)
    return diff(file, *opened(file, draft)[1:])


def save_draft(path: str, draft: Any) -> Result:
    file = kit.locate(path, folder=False)
    checked, original, edited = opened(file, draft)
    if not os.access(file, os.W_OK):
        raise ValueError(f"{kit.shown(file)} is read-only.")
    entry = undo_log.record(file, original.content, edited.digest)
    try:
        kit.write_atomically(file, edited.content)
    except ValueError:
        entry.unlink()
        raise
    summary = f"Saved {kit.shown(file)}: {'; '.join(checked.changes)}."
    return {"summary": summary, "diff": diff(file, original, edited)}


def last_edit(path: str) -> tuple[Path, Path, markdown.Document, markdown.Document]:
    """The undo log's file, the edited file, and that file as it is and as it was."""
    file = kit.locate(path, folder=False) if path else None
    current = None
    for stored, entry in undo_log.entries():
        if file is None and kit.is_inside(Path(entry.path)):
            file = Path(entry.path)
        if file and entry.path == str(file):
            current = current or kit.read_markdown(file)
            if current.digest == entry.after:
                return stored, file, current, markdown.Document.of(entry.before)
    if file and current:
        raise ValueError(f"{kit.shown(file)} has changed since the edit. Undoing would lose that change.")
    raise ValueError("There is no edit to undo.")


def show_undo(path: str = "") -> str:
    return diff(*last_edit(path)[1:])


def undo(path: str = "") -> Result:
    stored, file, current, earlier = last_edit(path)
    kit.write_atomically(file, earlier.content)
    stored.unlink()
    return {"summary": f"Undid the last edit of {kit.shown(file)}.", "diff": diff(file, current, earlier)}
