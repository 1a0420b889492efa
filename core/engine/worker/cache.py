"""The model's memory of one sequence of tokens, always equal to a cold read of them."""

import ctypes
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from pegboard.core.engine.protocol import shared_length
from pegboard.core.engine.worker.model import Model, errors, usable_cores

Logits = NDArray[np.float32]
State = NDArray[np.uint8]
Interrupt = Callable[[int], bool]  # whether to give up a batch that would end at this position

MAX_CHECKPOINTS = 10
_ABORTED = 2
_TIMED_BATCH = 16  # smaller batches measure the memory's bandwidth, not the speed of reading
_NO_CALLBACK = llama_cpp.ggml_abort_callback()


class _Checkpoint(NamedTuple):
    state: State  # of the recurrent layers alone
    logits: Logits | None


class Cache:
    def __init__(self, model: Model, size: int, threads: int | None = None) -> None:
        self.batch = 512 if model.on_gpu else 128
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = min(size, llama_cpp.llama_model_n_ctx_train(model.handle) or size)
        options.n_batch = options.n_ubatch = self.batch
        options.n_threads = options.n_threads_batch = threads or usable_cores()
        # On a CPU, flash attention writes a third slower, and speeds only the reading that typing hides.
        options.flash_attn_type = (
            llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO if model.on_gpu else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        errors.clear()
        context = llama_cpp.llama_init_from_model(model.handle, options)
        memory = llama_cpp.llama_get_memory(context) if context else None
        if not context or not memory:
            raise ValueError(errors[0] if errors else "it is not a model that writes text")
        self._context, self._memory = context, memory
        self._vocabulary_size = model.size
        # A recurrent layer cannot forget its last tokens: it goes back to a checkpoint instead.
        self._recurrent = llama_cpp.llama_model_is_hybrid(model.handle) or llama_cpp.llama_model_is_recurrent(
            model.handle
        )
        self._checkpoints: dict[int, _Checkpoint] = {}
        self._passing: int | None = None  # the checkpoint that only guards against an interruption
        self._logits: Logits | None = None
        self.size: int = options.n_ctx
        self.tokens: list[int] = []
        self.reading_speed: float | None = None

    @property
    def logits(self) -> Logits:
        assert self._logits is not None, "rewind(for_logits=True) leaves a token to read"
        return self._logits

    def reusable(self, prompt: list[int], saved: list[int] | None = None) -> int:
        """How much of `prompt` needs no reading, with this cache or an exported one that holds `saved`."""
        held = self.tokens if saved is None else saved
        keep = shared_length(held, prompt)
        if keep == len(held) or not self._recurrent:
            return keep
        return max((at for at in self._checkpoints if at <= keep), default=0) if saved is None else 0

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
    ) -> bool:
        """Extend the cache to `prompt`, which it is a prefix of. False if interrupted."""
        stops = sorted({*marks, len(prompt)} if self._recurrent or pause_at_marks else {len(prompt)})
        while (start := len(self.tokens)) < len(prompt):
            self._checkpoint(marks, in_passing=True)
            end = min(start + self.batch, next(stop for stop in stops if stop > start))
            if interrupt(end) or not self.extend(prompt[start:end], interrupt):
                return False
            progress(end)
        self._checkpoint(marks)
        return True

    def extend(self, tokens: list[int], interrupt: Interrupt | None = None) -> bool:
        """Read one batch."""
        end = len(self.tokens) + len(tokens)
        callback = llama_cpp.ggml_abort_callback(lambda _: interrupt(end)) if interrupt else _NO_CALLBACK
        llama_cpp.llama_set_abort_callback(self._context, callback, ctypes.c_void_p())
        batch = (llama_cpp.llama_token * len(tokens))(*tokens)
        started = time.perf_counter()
        status = llama_cpp.llama_decode(self._context, llama_cpp.llama_batch_get_one(batch, len(tokens)))
        if status:
            self._cut(len(self.tokens))  # a recurrent state is left half updated
            if status == _ABORTED:
                return False
            raise RuntimeError(errors[-1] if errors else f"llama_decode returned {status}")
        pointer = llama_cpp.llama_get_logits_ith(self._context, -1)
        self._logits = np.ctypeslib.as_array(pointer, (self._vocabulary_size,)).copy()
        self.tokens += tokens
        if len(tokens) >= _TIMED_BATCH:
            speed = len(tokens) / (time.perf_counter() - started)
            self.reading_speed = 0.8 * (self.reading_speed or speed) + 0.2 * speed
        return True

    def export(self, flags: int = llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE) -> State:
        state = np.empty(llama_cpp.llama_state_seq_get_size_ext(self._context, 0, flags), np.uint8)
        llama_cpp.llama_state_seq_get_data_ext(self._context, _pointer(state), len(state), 0, flags)
        return state

    def adopt(self, tokens: list[int], state: State) -> bool:
        """Replace the cache with an exported one."""
        shared = shared_length(self.tokens, tokens)
        still_true = {at: checkpoint for at, checkpoint in self._checkpoints.items() if at <= shared}
        self._cut(0)
        if not self._load(state, llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE):
            self._cut(0)
            return False
        self.tokens, self._checkpoints = list(tokens), still_true
        self._checkpoint([len(tokens)])
        return True

    def _load(self, state: State, flags: int) -> bool:
        return bool(
            llama_cpp.llama_state_seq_set_data_ext(self._context, _pointer(state), len(state), 0, flags)
        )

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
        state = self.export(llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)
        self._checkpoints[position] = _Checkpoint(state, self._logits)
        if len(self._checkpoints) > MAX_CHECKPOINTS:
            between = sorted(self._checkpoints)[1:-1]  # the first is the head's, which every chat needs
            del self._checkpoints[min(between, key=lambda at: (at in marks, at))]

    def _cut(self, keep: int) -> None:
        self._logits = None
        if self._recurrent:
            self._checkpoints = {at: each for at, each in self._checkpoints.items() if at <= keep}
            if keep := max(self._checkpoints, default=0):
                state, self._logits = self._checkpoints[keep]
                if not self._load(state, llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY):
                    keep = 0
        if not keep or not llama_cpp.llama_memory_seq_rm(self._memory, 0, keep, -1):
            keep, self._checkpoints, self._logits = 0, {}, None
            llama_cpp.llama_memory_clear(self._memory, False)
        del self.tokens[keep:]


def _pointer(state: State) -> "ctypes.Array[ctypes.c_uint8]":
    return (ctypes.c_uint8 * len(state)).from_buffer(state.data)
