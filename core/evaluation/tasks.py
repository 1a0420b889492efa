"""Tasks of several steps on the bundled plugins: their files, and whether one was done."""

import re
import shutil
import tomllib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import apsw
import msgspec
from msgspec import Struct

from pegboard.core.events import ToolResult


class Task(Struct, frozen=True, forbid_unknown_fields=True):
    """Judged by what came of it, whichever calls led there."""

    id: str
    turns: tuple[str, ...]
    shows: tuple[str, ...] = ()  # all in one result of the last turn
    tool: str = ""  # that result's tool, where the request names its form
    file: str = ""  # the one file that may change
    pattern: str = ""  # what that file then holds
    loses: int = 0  # how many of its lines are gone


class Tasks(Struct, frozen=True, forbid_unknown_fields=True):
    tasks: tuple[Task, ...]
    files: dict[str, str]
    databases: dict[str, str]  # SQLite files, as scripts

    @classmethod
    def bundled(cls) -> "Tasks":
        return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), cls)

    def lay_out(self, folder: Path) -> None:
        """Empty the folder and fill it again. It stays, because warm tools run in it."""
        for path in folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name, text in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, "utf-8")
        for name, script in self.databases.items():
            with closing(apsw.Connection(str(folder / name))) as database:
                database.execute(script)

    def fault(self, task: Task, results: Sequence[ToolResult], folder: Path) -> str | None:
        for name, text in self.files.items():
            if name != task.file and _text(folder / name) != text:
                return f"{name} was changed"
        if task.shows and not any(_answers(task, result) for result in results):
            return f"no result{f' of {task.tool}' * bool(task.tool)} has {', '.join(task.shows)}"
        if task.file:
            text = _text(folder / task.file)
            if not re.search(task.pattern, text, re.IGNORECASE):
                return f"{task.file} lacks the change"
            lost = set(self.files.get(task.file, "").splitlines()) - set(text.splitlines())
            if len(lost) != task.loses:
                return f"{task.file} lost {len(lost)} lines"
        return None


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig") if path.exists() else ""


def _answers(task: Task, result: ToolResult) -> bool:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", f"{result.content}\n{result.display}")

    def holds(value: str) -> bool:
        return bool(re.search(rf"(?<!\d){re.escape(value)}(?!\d)", text, re.IGNORECASE))

    is_its_tool = task.tool in ("", f"{result.plugin}.{result.name}")
    return result.ok and is_its_tool and all(map(holds, task.shows))
