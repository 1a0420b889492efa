"""Searching inside files, and running a command."""

import fnmatch
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pegboard.core import kit

from .programs import capture

MAX_SCANNED = 2_000_000  # characters of a file
MAX_MATCHES = 1000
MATCHES_SHOWN = 20
LINE_WIDTH = 120
MAX_SHOWN = 100_000  # characters of a command's output
QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""


def grep(text: str, path: str = ".") -> dict[str, Any]:
    wanted = re.sub(r"""^(["'`])(.+)\1$""", r"\2", text.strip())
    if not wanted:
        raise ValueError("Give the text to search for.")
    deadline = time.monotonic() + kit.SEARCH_SECONDS
    found = matches(re.compile(re.escape(wanted), re.IGNORECASE).search, files_in(path, deadline))
    if not found and (search := as_pattern(wanted, deadline)):
        found = matches(search, files_in(path, deadline))
    count = f"{len(found)}{' or more' * (len(found) >= MAX_MATCHES)} line{'s' * (len(found) != 1)}"
    lines = [f'"{wanted}" is on {count}:' if found else f'No file contains "{wanted}".']
    lines += found[:MATCHES_SHOWN]
    if len(found) > MATCHES_SHOWN:
        lines.append(f"and {len(found) - MATCHES_SHOWN} more. Name a folder or file to narrow the search.")
    if time.monotonic() > deadline:
        lines.append(f"The search stopped after {kit.SEARCH_SECONDS} s.")
    return {"text": "\n".join(lines), "count": len(found)}


def run_command(command: str) -> str:
    line = command.strip().strip("`").strip().removeprefix("$ ")
    if operator := re.search(r"[|&;<>`\n]+|\$[({\w]", re.sub(QUOTED, "", line)):
        raise ValueError(
            f"No shell reads the command, so {operator[0]!r} would not work. "
            "Give one program and its arguments, or use sh -c '...'."
        )
    try:
        argv = [os.path.expanduser(word) for word in kit.split_command(line)]  # noqa: PTH111
    except ValueError as error:
        raise ValueError(f"The command cannot be split into words: {error}.") from error
    if not argv:
        raise ValueError("Give a program and its arguments, such as: make test")
    code, output = capture(argv, Path.cwd())
    if len(output) > MAX_SHOWN:
        output = f"{output[: MAX_SHOWN // 2]}\n[Cut.]\n{output[-MAX_SHOWN // 2 :]}"
    if code != 0:
        ending = "was stopped for writing too much" if code is None else f"failed with exit code {code}"
        raise ValueError(f"{argv[0]} {ending}.\n{output}".rstrip())
    return f"{argv[0]} finished{':' if output.strip() else ', with no output.'}\n{output}".rstrip()


def as_pattern(text: str, deadline: float) -> Callable[[str], Any] | None:
    """A search for `text` as a regular expression, if it looks like one."""
    if not re.search(r"[|^$\[\\*+?]", text) or re.search(r"\{[\d,]{4,}\}", text):  # huge counts fill memory
        return None
    import regex  # unlike re, it can be given a time limit

    try:
        pattern = regex.compile(text, regex.IGNORECASE | regex.MULTILINE)
    except regex.error:
        return None

    def search(content: str) -> Any:
        try:
            return pattern.search(content, timeout=max(deadline - time.monotonic(), 0.001))
        except TimeoutError:
            return None

    return search


def files_in(path: str, deadline: float) -> Iterator[Path]:
    name = kit.unquoted(path).lower().removeprefix("./").replace("**/", "")
    start = None if "*" in name else place(path)
    if start and not start.is_dir():
        yield start
        return
    glob = f"*/{name}" if "*" in name else "*"
    for each in kit.walk(deadline, None if start == Path.cwd() else start):
        if time.monotonic() > deadline:
            return
        if each.name[0] != "." and fnmatch.fnmatchcase(each.as_posix().lower(), glob):
            yield each


def place(path: str) -> Path:
    if re.fullmatch(r"(?i)(?:(?:the|this|my|our|whole|code|codebase|project|repo|repository) ?)*", path):
        return Path(path).resolve() if Path(path).is_dir() and kit.is_inside(Path(path)) else Path.cwd()
    try:
        return kit.locate(path, folder=True)
    except ValueError:
        return kit.locate(path, folder=False)


def matches(search: Callable[[str], Any], files: Iterator[Path]) -> list[str]:
    found: list[str] = []
    for file in files:
        try:
            content = kit.read_text(file, MAX_SCANNED)
        except ValueError:  # a folder, or not text
            continue
        for number, line in enumerate(content.split("\n") if search(content) else (), 1):
            if match := search(line):
                start = 0 if match.end() < LINE_WIDTH else max(match.start() - LINE_WIDTH // 3, 0)
                found.append(f"{kit.shown(file)}:{number}: {kit.one_line(line[start:], LINE_WIDTH)}")
            if len(found) >= MAX_MATCHES:
                return found
    return found
