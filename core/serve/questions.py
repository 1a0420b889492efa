"""Approvals in the gateway. A call never waits for one: it ends with its question, and is made again."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from pegboard.core.operations import Operation
from pegboard.core.runtime.servers import SERVERS_QUESTION
from pegboard.core.runtime.trust import RefusalError
from pegboard.core.text import one_line, printable
from pegboard.core.tools import Answer, Approval, Http, Served, Tool

_MOST_LINES = 30


class Answers(NamedTuple):
    keys: frozenset[str]  # of the questions that the client's user has said yes to
    from_admin: bool


_answers: ContextVar[Answers | None] = ContextVar("answers", default=None)


class UnansweredError(Exception):
    def __init__(self, question: Approval) -> None:
        self.question = question
        # A client's user can agree to one call. Trust and programs concern this machine.
        self.needs_admin = question.kind != "call" or not _is_endpoint(question.tool)
        self.text = _text(question)
        self.key = hashlib.sha256(ascii(question).encode()).hexdigest()[:32]


@contextmanager
def answering(answers: Answers) -> Iterator[None]:
    token = _answers.set(answers)
    try:
        yield
    finally:
        _answers.reset(token)


async def approver(question: Approval) -> Answer:
    if question.reason == SERVERS_QUESTION:  # the call is under way, and cannot be made again
        raise RefusalError("A server's own question is not passed on.")
    if (answers := _answers.get()) is None:
        raise RefusalError(
            f"Nobody has trusted {question.subject}.", "Run `pegboard plugins list` in a terminal."
        )
    unanswered = UnansweredError(question)
    if unanswered.key not in answers.keys or (unanswered.needs_admin and not answers.from_admin):
        raise unanswered
    return "once"


def _is_endpoint(tool: Tool) -> bool:
    action = tool.action
    return isinstance(action, Http | Operation) or (isinstance(action, Served) and bool(action.server.url))


def _text(question: Approval) -> str:
    lines = [f"Trust {question.subject}?" if question.kind == "trust" else f"Run {question.tool.id}?"]
    lines += [question.reason, *(f"Runs: {run}" for run in question.runs[:_MOST_LINES])]
    if question.kind == "call":
        lines.append(f"Arguments: {json.dumps(question.arguments, ensure_ascii=False)}")
    lines += [f"| {line}" for line in question.preview.splitlines()[:_MOST_LINES]]
    return "\n".join(printable(one_line(line, 4000)) for line in lines)
