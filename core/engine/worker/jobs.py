"""The work that occupies the model: reading ahead, and generating."""

from collections import deque
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from llguidance import LLMatcher
from llguidance.llamacpp import lltokenizer_from_vocab

from pegboard.core.engine import protocol
from pegboard.core.engine.worker.cache import Checkpoints
from pegboard.core.engine.worker.context import State
from pegboard.core.engine.worker.guessing import Guesser
from pegboard.core.engine.worker.loading import load_model
from pegboard.core.engine.worker.sampler import Sampler, forced_tokens, matcher_for
from pegboard.core.engine.worker.speculation import Speculation
from pegboard.core.engine.worker.states import States

_FEW_TOKENS = 16
_MOST_SET_ASIDE = 2


class Job:
    """A request, and whether the thread that reads requests has asked it to stop."""

    def __init__(
        self, request: protocol.Read | protocol.Generate, matcher: LLMatcher | None, forced: list[int]
    ) -> None:
        self.request = request
        self.matcher = matcher
        self.prompt = request.tokens + forced
        self.useful_until: int | None = None  # once stopped: how much of the prompt is still worth reading

    def stop(self, useful_until: int = 0) -> None:
        if self.useful_until is None or useful_until < self.useful_until:
            self.useful_until = useful_until

    def interrupts(self, position: int) -> bool:
        return self.useful_until is not None and position > self.useful_until


class Worker:
    def __init__(self, load: protocol.Load, send: Callable[[protocol.Update], None]) -> None:
        self.model, self.cache, self._projector, self._notices = load_model(load)
        maker = self.model.fingerprint + "-rescaled" * self.cache.is_rescaled
        self.states = States(Path(load.states), load.states_bytes, maker)
        self.cache.can_guess &= load.speculates
        self.speculation = Speculation(self.cache, self.states.odds())
        self._tokenizer = lltokenizer_from_vocab(self.model.vocab, eos_token=self.model.end_tokens or None)
        self._send = send
        self._aside: deque[tuple[list[int], State, Checkpoints]] = deque(maxlen=_MOST_SET_ASIDE)

    def loaded(self) -> protocol.Loaded:
        model, sight = self.model, self._projector.fingerprint if self._projector else ""
        facts = (model.vocabulary(), self.cache.size, model.fingerprint, self._notices, sight)
        return protocol.Loaded(*facts, states=self.states.place)

    def answer(self, request: protocol.Tokenize | protocol.Look | protocol.Detokenize) -> protocol.Answer:
        """These do not wait for a job."""
        match request:
            case protocol.Tokenize(sections):
                return protocol.Tokens(list(map(self.model.tokenize, sections)), id=request.id)
            case protocol.Look(images):
                assert self._projector
                return protocol.Tokens(list(map(self._projector.tokenize, images)), id=request.id)
            case protocol.Detokenize(tokens):
                runs = [(seen, list(run)) for seen, run in groupby(tokens, lambda token: token < 0)]
                texts = [f"[{len(run)} image tokens]" if seen else self.model.text(run) for seen, run in runs]
                return protocol.Detokenized("".join(texts), id=request.id)

    def prepare(self, request: protocol.Read | protocol.Generate) -> Job:
        matcher = matcher_for(self._tokenizer, request.grammar) if request.grammar else None
        job = Job(request, matcher, forced_tokens(matcher, self.model) if matcher else [])
        if len(job.prompt) >= self.cache.size:
            raise ValueError(f"the prompt does not fit a context of {self.cache.size} tokens")
        return job

    def run(self, job: Job) -> bool:
        if job.useful_until == 0:
            return False
        self._take_back(job.prompt)
        if isinstance(job.request, protocol.Read):
            return self._read(job, job.request)
        try:
            return self._generate(job, job.request)
        finally:
            self.speculation.end()
            self.states.save_odds(self.speculation.odds)

    def _read(self, job: Job, request: protocol.Read) -> bool:
        for name in request.restore:
            self.states.restore(name, self.cache, job.prompt)
        already_further = protocol.shared_length(self.cache.tokens, job.prompt) == len(job.prompt)
        if already_further and not (request.save or request.grammar or request.set_aside):
            return True
        held = self.cache.rewind(job.prompt, for_logits=bool(request.grammar))
        prompt = job.prompt if request.patient or len(job.prompt) - held <= _FEW_TOKENS else job.prompt[:held]

        def progress(position: int) -> None:
            speed = self.cache.reading_speed
            self._send(protocol.Reading(position - held, len(prompt) - held, speed, id=request.id))

        progress(held)
        if not self.cache.read(
            prompt, request.marks, job.interrupts, progress, pause_at_marks=True, images=request.images
        ):
            return False
        if request.save:
            self.states.save(request.save, self.cache)
        if request.set_aside:
            self._aside.append((list(self.cache.tokens), self.cache.export(), self.cache.checkpoints))
        return True

    def _take_back(self, prompt: list[int]) -> None:
        for at, (tokens, state, checkpoints) in enumerate(self._aside):
            reusable = self.cache.reusable(prompt, tokens, checkpoints)
            if reusable > max(self.cache.reusable(prompt), len(tokens) // 2):
                self.cache.adopt(tokens, state, checkpoints)
                while len(self._aside) > at:  # the later ones were its sub-agents'
                    self._aside.pop()
                return

    def _generate(self, job: Job, request: protocol.Generate) -> bool:
        cache, prompt = self.cache, job.prompt
        reused = cache.rewind(prompt, for_logits=True)

        def progress(position: int) -> None:
            if position < len(prompt):
                self._send(protocol.Reading(position - reused, len(prompt) - reused, id=request.id))

        if not cache.read(prompt, request.marks, job.interrupts, progress, images=request.images):
            return False
        self._send(protocol.PromptRead(min(reused, len(request.tokens)), id=request.id))
        assert job.matcher
        sampler = Sampler(self.model, job.matcher, request.sampling, request.preference, request.seed)
        forced = prompt[len(request.tokens) :]
        self._send(protocol.Written(forced, sampler.accept(forced), id=request.id))
        limit = min(len(request.tokens) + request.max_tokens, cache.size)
        guesser = Guesser(self.model, request.tokens, request.outlines)
        while not sampler.finished:
            token = sampler.choose(cache.logits)
            if token in self.model.end_tokens:
                self.speculation.check([token])
                break
            data = sampler.accept([token])
            forced = forced_tokens(job.matcher, self.model)
            written = [token, *forced]
            if job.useful_until is not None or sampler.is_looping or len(cache.tokens) + len(written) > limit:
                return False
            self._send(protocol.Written(written, data + sampler.accept(forced), id=request.id))
            if sampler.finished:
                break  # the closing tokens are read in one batch with whatever follows them
            guesses = guesser.guesses(sampler.reply, job.matcher, is_calling=sampler.is_calling)
            self.speculation.read(written, guesses, limit - len(cache.tokens) - len(written))
        return True
