"""Listing, finding and reading files. Nothing outside the working folder is reached, even by a link."""

import fnmatch
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

MAX_LISTED = 100
MAX_READ = 500_000
SEARCH_SECONDS = 5
NOT_SEARCHED = ("node_modules", "__pycache__", "venv")
THIS_FOLDER = r"(?i)(?:(?:the|this|my|current|working|here|folder|directory|dir|cwd) ?)*"


def list_folder(folder: str = ".") -> str:
    path = locate(folder, folder=True)
    if not path.is_dir():
        raise ValueError(f"{shown(path)} is a file, not a folder.")
    entries = sorted(path.iterdir(), key=lambda entry: (entry.name.startswith("."), entry.name.lower()))
    names = [entry.name + ("/" if is_inside(entry) and entry.is_dir() else "") for entry in entries]
    title = "This folder" if path == Path.cwd() else f"The folder {shown(path)}"
    return f"{title} has {counted(names, 'item')}" if names else f"{title} is empty."


def find_files(name: str) -> str:
    wanted = re.sub(r"(?i)^(?:all |the |my )+| files?$", "", unquoted(name)).lower().replace("**/", "")
    if "*" in wanted or "?" in wanted:
        patterns = [f"*/{wanted.removeprefix('./')}"]
    else:
        patterns = [f"*{word.replace('[', '[[]')}*" for word in wanted.split()]
    deadline = time.monotonic() + SEARCH_SECONDS
    found = []
    for path in walk(deadline):
        text = f"/{shown(path)}" if "/" in "".join(patterns) else path.name
        if all(fnmatch.fnmatchcase(text.lower(), pattern) for pattern in patterns):
            found.append(shown(path) + ("/" if path.is_dir() else ""))
    note = f"\nThe search stopped after {SEARCH_SECONDS} s." if time.monotonic() > deadline else ""
    return (
        f'The search for "{name}" found {counted(found, "file")}' if found else f'No file matches "{name}".'
    ) + note


def read_file(path: str) -> str:
    file = locate(path, folder=False)
    if file.is_dir():
        return list_folder(shown(file))
    if not file.is_file():
        raise ValueError(f"{shown(file)} is not a regular file.")
    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_READ + 1)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(f"{shown(file)} is not UTF-8 text. If it is text, save it as UTF-8.")
    if len(text) > MAX_READ:
        return f"{text[:MAX_READ]}\n[Cut: only the first {MAX_READ} characters are shown.]"
    return text if text.strip() else f"{shown(file)} is empty."


def locate(given: str, folder: bool) -> Path:
    """The path as given or, failing that, the one place that has such a name in any letter case."""
    name = unquoted(given)
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if not is_inside(path):
        raise ValueError(f"{name} is outside the working folder, so I cannot open it.")
    if path.exists():
        return path.resolve()
    if folder and re.fullmatch(THIS_FOLDER, name):
        return Path.cwd()
    bare = re.sub(r"^(?:the|my) | (?:folder|directory|file)$", "", name.lower()).replace("\\", "/")
    ending = "/" + bare.removeprefix("./").strip("/")
    alike = [
        each
        for each in walk(time.monotonic() + SEARCH_SECONDS)
        if f"/{shown(each)}".lower().endswith((ending, ending + each.suffix.lower()))
        and each.is_dir() == folder
    ]
    nearest = [each for each in alike if len(each.parts) == len(alike[0].parts)]
    if len(nearest) > 1:
        raise ValueError(f"{name} could be any of {counted([shown(each) for each in nearest], 'path')}")
    if not nearest:
        raise ValueError(f"There is no {'folder' if folder else 'file'} {name} in the working folder.")
    return nearest[0].resolve()


def walk(deadline: float) -> Iterator[Path]:
    """Everything under the working folder, nearest first, but for the inside of hidden folders."""
    folders = deque([Path.cwd()])
    while folders and time.monotonic() < deadline:
        try:
            entries = sorted(os.scandir(folders.popleft()), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if not entry.is_symlink() or is_inside(Path(entry)):
                yield Path(entry)
            if (
                entry.is_dir(follow_symlinks=False)
                and entry.name[0] != "."
                and entry.name not in NOT_SEARCHED
            ):
                folders.append(Path(entry))


def is_inside(path: Path) -> bool:
    try:
        return path.resolve().is_relative_to(Path.cwd())
    except (OSError, RuntimeError):  # a loop of links
        return False


def unquoted(text: str) -> str:
    return text.strip().strip("\"'`")


def shown(path: Path) -> str:
    return path.relative_to(Path.cwd()).as_posix()


def counted(names: list[str], noun: str) -> str:
    rest = [f"and {len(names) - MAX_LISTED} more"] if len(names) > MAX_LISTED else []
    return "\n".join([f"{len(names)} {noun}{'' if len(names) == 1 else 's'}:", *names[:MAX_LISTED], *rest])
