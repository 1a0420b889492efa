"""A generation's updates, as events."""

import time

from pegboard.core.engine import protocol
from pegboard.core.events import Emit, Progress, Prompt
from pegboard.core.formats.reply import ReplyReader


class Stream:
    def __init__(self, reader: ReplyReader, prompt_tokens: int, emit: Emit) -> None:
        self.tokens: list[int] = []
        self.first_token_at = self._started = time.perf_counter()
        self._reader = reader
        self._prompt_tokens = prompt_tokens
        self._emit = emit
        self._slow = False

    def __call__(self, update: protocol.Update) -> None:
        match update:
            case protocol.Reading(done, total):
                self._slow = True
                self._emit(Progress("read", "the prompt", done, total))
            case protocol.PromptRead(reused):
                self.first_token_at = time.perf_counter()
                total = self._prompt_tokens
                if self._slow:
                    self._emit(Progress("read", "the prompt", total - reused, total - reused, finished=True))
                self._emit(Prompt(total, reused, total - reused, self.first_token_at - self._started))
            case protocol.Written(tokens, data):
                self.tokens += tokens
                for event in self._reader.feed(data):
                    self._emit(event)

    def finish(self) -> ReplyReader:
        for event in self._reader.feed(b"", final=True):
            self._emit(event)
        return self._reader
