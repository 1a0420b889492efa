"""The model's memory of one sequence of tokens, always equal to a cold read of them."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pegboard.core.engine.protocol import shared_length
from pegboard.core.engine.worker import stand_ins
from pegboard.core.engine.worker.context import Context, Logits, State
from pegboard.core.engine.worker.hardware import usable_cores
from pegboard.core.engine.worker.model import Model
from pegboard.core.models.placement import CPU_BATCH, MAX_CHECKPOINTS

if TYPE_CHECKING:  # a build may lack what it imports
    from pegboard.core.engine.worker.projector import Projector

Interrupt = Callable[[int], bool]  # whether to give up a batch that would end at this position

FIRST_CELLS = 4096
_TIMED_BATCH = 16  # smaller batches measure the memory's bandwidth, not the speed of reading


class _Checkpoint(NamedTuple):
    state: State  # of the recurrent layers alone
    logits: Logits | None


Checkpoints = Mapping[int, _Checkpoint]


class Cache:
    def __init__(
        self,
        model: Model,
        size: int,
        threads: int | None = None,
        *,
        rescaled_above: int = 0,
        projector: "Projector | None" = None,
    ) -> None:
        self.batch = 512 if model.on_gpu else CPU_BATCH
        self.size = size
        self.is_rescaled = 0 < rescaled_above < size
        self._projector = projector
        widest = max(self.batch, projector.least_batch if projector else 0)
        self._new_context = partial(Context, model, batch=widest, threads=threads or usable_cores())
        # llama.cpp fills all of a context's memory at once, so it starts small and grows. A GPU's is claimed
        # while it is there, and a rescaled model would read a small context in another way.
        self._context = self._new_context(
            size if model.on_gpu or self.is_rescaled else min(size, FIRST_CELLS)
        )
        # A recurrent layer cannot forget its last tokens: it goes back to a checkpoint instead.
        self._recurrent = model.is_recurrent
        self._checkpoints: dict[int, _Checkpoint] = {}
        self._passing: int | None = None  # the checkpoint that only guards against an interruption
        self._logits: Logits | None = None
        self.can_guess = not self._recurrent  # a wrong guess has to be forgotten
        self._guessed: deque[tuple[int, Logits]] = deque()  # read beyond `tokens`, while a reply is written
        self.tokens: list[int] = []
        self._position = 0  # of the next token
        self.reading_speed: float | None = None

    @property
    def logits(self) -> Logits:
        assert self._logits is not None, "rewind(for_logits=True) leaves a token to read"
        return self._logits

    @property
    def checkpoints(self) -> Checkpoints:
        return dict(self._checkpoints)

    def reusable(
        self, prompt: list[int], saved: list[int] | None = None, checkpoints: Checkpoints | None = None
    ) -> int:
        """How much of `prompt` needs no reading, with this cache or an exported one that holds `saved`."""
        held = self.tokens if saved is None else saved
        keep = shared_length(held, prompt)
        if keep == len(held) or not self._recurrent:
            return keep
        marks = self._checkpoints if saved is None else checkpoints or ()
        return max((at for at in marks if at <= keep), default=0)

    def rewind(self, prompt: list[int], *, for_logits: bool) -> int:
        """Forget what `prompt` does not begin with, and return how many tokens are left."""
        if (keep := shared_length(self.tokens, prompt)) < len(self.tokens):
            self._cut(keep)
        if for_logits and len(self.tokens) == len(prompt) and self._logits is None:
            self._cut(len(prompt) - 1)
        return len(self.tokens)

    def read(
        self,
        prompt: list[int],
        marks: Sequence[int],
        interrupt: Interrupt,
        progress: Callable[[int], None] = lambda position: None,
        *,
        pause_at_marks: bool = False,
        images: Sequence[bytes] = (),
    ) -> bool:
        """Extend the cache to `prompt`, which it is a prefix of. False if interrupted."""
        stops = sorted({*marks, len(prompt)} if self._recurrent or pause_at_marks else {len(prompt)})
        while (start := len(self.tokens)) < len(prompt):
            self._checkpoint(marks, in_passing=True)
            limit = min(start + self.batch, next(stop for stop in stops if stop > start))
            batch = prompt[start : (end := stand_ins.end_of_batch(prompt, start, limit))]
            if interrupt(end):
                return False
            if not (self.look(batch, images, interrupt) if batch[0] < 0 else self.extend(batch, interrupt)):
                return False
            progress(end)
        self._checkpoint(marks)
        return True

    def extend(
        self, tokens: list[int], interrupt: Interrupt | None = None, guessed: Sequence[int] = ()
    ) -> bool:
        """Read one batch. The `guessed` tokens at its end count only once they are confirmed."""
        self.forget_guess()
        end = len(self.tokens) + len(tokens)
        self._grow(end + len(guessed))
        self._context.stop_when((lambda: interrupt(end)) if interrupt else None)
        started, logits = time.perf_counter(), None
        try:
            logits = self._context.decode([*tokens, *guessed], self._position, 1 + len(guessed))
        finally:
            if logits is None:
                self._cut(len(self.tokens))  # a recurrent state is left half updated
        if logits is None:
            return False
        self._logits = logits[0].copy()
        self._guessed.extend(zip(guessed, logits[1:], strict=True))
        self.tokens += tokens
        self._position += len(tokens)
        if len(tokens) >= _TIMED_BATCH and not guessed:
            speed = len(tokens) / (time.perf_counter() - started)
            self.reading_speed = 0.8 * (self.reading_speed or speed) + 0.2 * speed
        return True

    def confirm(self, tokens: Sequence[int]) -> int:
        """Hold as many of these as were guessed, and return that number."""
        count = 0
        while count < len(tokens) and self._guessed and self._guessed[0][0] == tokens[count]:
            token, logits = self._guessed.popleft()
            self._logits = logits.copy()
            self.tokens.append(token)
            self._position, count = self._position + 1, count + 1
        return count

    def forget_guess(self) -> None:
        if self._guessed:
            self._guessed.clear()
            self._context.take_back(self._position)

    def look(self, run: list[int], images: Sequence[bytes], interrupt: Interrupt) -> bool:
        """Read the part of an image that `run` stands for."""
        if not self._projector:
            raise ValueError("it cannot see images")
        end, is_read = len(self.tokens) + len(run), False
        self._grow(end)
        try:
            is_read = self._projector.read(run, images, self._context, self._position, lambda: interrupt(end))
        finally:
            if not is_read:
                self._cut(len(self.tokens))
        if is_read:
            self._logits = None
            self.tokens += run
            self._position += stand_ins.positions_in(run)
        return is_read

    def export(self) -> State:
        return self._context.export()

    def adopt(self, tokens: list[int], state: State, checkpoints: Checkpoints | None = None) -> bool:
        """Replace the cache with an exported one."""
        shared = shared_length(self.tokens, tokens)
        still_true = {at: checkpoint for at, checkpoint in self._checkpoints.items() if at <= shared}
        self._cut(0)
        self._grow(len(tokens))
        if not self._context.load(state):
            self._cut(0)
            return False
        self.tokens, self._checkpoints = list(tokens), dict(checkpoints or still_true)
        self._position = stand_ins.positions_in(tokens)
        self._checkpoint([len(tokens)])
        return True

    def _grow(self, needed: int) -> None:
        cells = self._context.cells
        if needed <= cells:
            return
        state = self.export() if self.tokens else None
        self._context.close()  # first, since memory may not hold both
        try:
            self._context = self._new_context(min(self.size, max(needed, 2 * cells)))
        except ValueError as error:
            self._context = self._new_context(cells)
            raise MemoryError(f"there is no memory for more than {cells:,} tokens of context") from error
        finally:
            if state is not None and not self._context.load(state):
                self._cut(0)
                raise RuntimeError("what it had read was lost as its context grew")

    def _checkpoint(self, marks: Sequence[int], *, in_passing: bool = False) -> None:
        """Keep this position if it is marked. With `in_passing`, keep it at least until the next batch."""
        position = len(self.tokens)
        marked = position in marks
        if marked and position == self._passing:
            self._passing = None
        if not self._recurrent or not position or position in self._checkpoints or not (marked or in_passing):
            return
        if self._passing is not None and self._passing not in marks:
            self._checkpoints.pop(self._passing, None)
        self._passing = None if marked else position
        state = self._context.export(only_recurrent=True)
        self._checkpoints[position] = _Checkpoint(state, self._logits)
        if len(self._checkpoints) > MAX_CHECKPOINTS:
            between = sorted(self._checkpoints)[1:-1]  # the first is the head's, which every chat needs
            del self._checkpoints[min(between, key=lambda at: (at in marks, at))]

    def _cut(self, keep: int) -> None:
        self._logits, keep = None, stand_ins.start_of_run(self.tokens, keep)
        if self._recurrent:
            self._checkpoints = {at: each for at, each in self._checkpoints.items() if at <= keep}
            if keep := max(self._checkpoints, default=0):
                state, self._logits = self._checkpoints[keep]
                if not self._context.load(state, only_recurrent=True):
                    keep = 0
        self._position = stand_ins.positions_in(self.tokens[:keep])
        if not keep or not self._context.forget_from(self._position):
            self._position = 0
            keep, self._checkpoints, self._logits = 0, {}, None
            self._context.clear()
        del self.tokens[keep:]
