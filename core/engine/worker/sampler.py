"""Choosing tokens under a grammar."""

import numpy as np
from llguidance import LLMatcher, LLTokenizer

from pegboard.core.engine.protocol import Preference
from pegboard.core.engine.runaway import Repeats, starts_a_line
from pegboard.core.engine.worker.cache import Logits
from pegboard.core.engine.worker.copying import CopyPrior
from pegboard.core.engine.worker.model import Model
from pegboard.core.models.registry import Sampling

_WIDEST = 200  # candidates considered when top_k is off
_STEERED = 64  # the likeliest tokens, which are all that the copying prior could bring to the top


def matcher_for(tokenizer: LLTokenizer, grammar: str) -> LLMatcher:
    matcher = LLMatcher(tokenizer, grammar, log_level=0)
    if matcher.is_error():
        raise ValueError(f"the grammar cannot be compiled: {matcher.get_error()[:300]}")
    return matcher


def forced_tokens(matcher: LLMatcher, model: Model) -> list[int]:
    """The tokens that the grammar leaves no choice about."""
    tokens = [] if matcher.is_stopped() else matcher.compute_ff_tokens()
    # Where a schema's own text spells a tag, llama.cpp offers the tag's token. It must stay text.
    while tokens and (at := matcher.validate_tokens(tokens)) < len(tokens):
        if (tag := model.text([tokens[at]])) not in model.specials:
            return tokens[:at]
        tokens[at : at + 1] = model.tokenize([(tag, False)])
    return tokens


class Sampler:
    """One reply's sampling. Prose follows the model's settings; a call is written greedily."""

    def __init__(
        self, model: Model, matcher: LLMatcher, sampling: Sampling, preference: Preference, seed: int | None
    ) -> None:
        self._model = model
        self._matcher = matcher
        self._sampling = sampling
        self._preference = preference
        self._copying = CopyPrior(preference.given, preference.shown)
        self._random = np.random.default_rng(seed)
        self._seen: set[int] = set()
        self._written = b""
        self._repeats = Repeats()

    @property
    def finished(self) -> bool:
        if self._matcher.is_error():
            raise ValueError(f"the grammar failed: {self._matcher.get_error()[:300]}")
        return self._matcher.is_stopped()

    @property
    def is_looping(self) -> bool:
        return self._repeats.is_looping

    def accept(self, tokens: list[int]) -> bytes:
        self._repeats.add(tokens)
        self._matcher.consume_tokens(tokens)
        self._seen.update(tokens)
        data = b"".join(map(self._model.piece, tokens))
        self._written += data
        return data

    def choose(self, logits: Logits) -> int:
        if self._reaches_for_no_tool(logits):
            return self._model.tokenize([("I", False)])[0]
        logits = logits.copy()
        opening, reply = self._preference.opening, self._written
        thinking = False
        if thought_end := self._preference.thought_end:
            _, ended, reply = reply.partition(thought_end.encode())
            thinking = not ended
        _, calling, call = reply.partition(opening.encode()) if opening else (b"", b"", b"")
        if calling:
            if not self._prefer_names(logits, call) and self._copying:
                for token in np.argpartition(logits, -_STEERED)[-_STEERED:]:
                    logits[token] += self._copying.nats(call + self._model.piece(int(token)))
        else:
            if not thinking and self._call_prior_applies(reply):
                logits[self._model.tokenize([(opening, True)])[0]] += self._preference.call
            if self._sampling.presence_penalty:
                logits[list(self._seen)] -= self._sampling.presence_penalty
        # Checking one token is far cheaper than masking the vocabulary, and usually enough.
        token = self._draw(logits, greedy=bool(calling))
        if not (calling or thinking):
            token = self._as_meant(token, reply)
        if not self._allows(token):
            logits[~self._mask()] = -np.inf
            token = self._draw(logits, greedy=bool(calling))
        return token

    def _reaches_for_no_tool(self, logits: Logits) -> bool:
        """Its second choice would be to make up a result. Begun with "I", it says what it cannot do."""
        preference = self._preference
        if self._written or preference.aliases or preference.thought_end or not preference.opening:
            return False
        wanted = self._model.piece(int(logits.argmax())).decode(errors="replace")
        return wanted == "null" or (bool(wanted) and preference.opening.startswith(wanted))

    def _call_prior_applies(self, reply: bytes) -> bool:
        """At the start. A prior against calling also holds for each later line."""
        if not reply.strip():
            return bool(self._preference.call)
        return self._preference.call < 0 and starts_a_line(reply)

    def _as_meant(self, token: int, reply: bytes) -> int:
        """A small model may start a call with no tag, or go on from its answer to write the next request."""
        preference, word = self._preference, self._model.piece(token).decode(errors="replace").strip()
        if reply.strip():
            return self._model.end_tokens[0] if starts_a_line(reply) and word in preference.labels else token
        if word.islower() and any(alias.startswith(f"{word}_") for alias in preference.aliases):
            return self._model.tokenize([(preference.opening, True)])[0]
        return token

    def _allows(self, token: int) -> bool:
        if token in self._model.end_tokens:
            return self._matcher.is_accepting()
        return self._matcher.validate_tokens([token]) == 1

    def _mask(self) -> "np.typing.NDArray[np.bool_]":
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        return np.unpackbits(bits, count=self._model.size, bitorder="little").astype(bool)

    def _prefer_names(self, logits: Logits, call: bytes) -> bool:
        """While the name is open, which it returns, each token gets the prior of the best name ahead."""
        # The lead is matched too, because a token such as `=get` may end it and begin a name.
        lead = self._preference.name_lead
        names = {(lead + name).encode(): prior for name, prior in self._preference.names.items()}
        endings = {name[len(call) :]: prior for name, prior in names.items() if name.startswith(call)}
        if len(endings) < 2:
            return False
        allowed = self._mask()
        logits[~allowed] = -np.inf
        for token in np.flatnonzero(allowed):
            piece = self._model.piece(int(token))
            fitting = (
                p for ending, p in endings.items() if ending.startswith(piece) or piece.startswith(ending)
            )
            logits[token] += max(fitting, default=min(endings.values()))
        return True

    def _draw(self, logits: Logits, *, greedy: bool) -> int:
        sampling = self._sampling
        if greedy or sampling.temperature <= 0:
            return int(logits.argmax())
        count = min(sampling.top_k or _WIDEST, len(logits))
        best = np.argpartition(logits, -count)[-count:]
        best = best[np.argsort(-logits[best])]
        weights = np.exp((logits[best] - logits[best[0]]).astype(np.float64) / sampling.temperature)
        cumulative = np.cumsum(weights / weights.sum())
        nucleus = cumulative[min(int(np.searchsorted(cumulative, sampling.top_p)), count - 1)]
        return int(best[np.searchsorted(cumulative, self._random.random() * nucleus)])
