"""Text to unit vectors, with an ONNX model on one thread."""

import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pegboard.core.errors import ModelError
from pegboard.core.models.choice import EmbeddingModel
from pegboard.core.text import well_formed

Floats = NDArray[np.float32]
MAX_TOKENS = 160
BESIDE_WEIGHT = 0.5  # of a second embedder's vector


def unit(vectors: Floats) -> Floats:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(length, 1e-9), np.float32)


class Embedder:
    """Safe to call from several threads."""

    def __init__(self, model: EmbeddingModel) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.model = model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # so there is no pool to spin
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(model.onnx, options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(model.tokenizer))
            tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
            tokenizer.padding = None
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # neither library has a base class of its own
            hint = f"Delete {model.onnx.parent} and run `pegboard models pull {model.name}`."
            raise ModelError(f"The embedder {model.name} cannot be loaded: {error}", hint) from error
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokens_of_a_word = len(self._tokenizer.encode(" a").ids)
        self._beside = Embedder(model.beside) if model.beside else None

    def query(self, text: str) -> Floats:
        return self._joined(self._embed(self.model.query_prefix + text), Embedder.query, text)

    def document(self, text: str) -> Floats:
        return self._joined(self._embed(self.model.document_prefix + text), Embedder.document, text)

    def knows(self, word: str) -> bool:
        """Whether its vocabulary holds the word whole. Most of another language's words fall into pieces."""
        return len(self._tokenizer.encode(f" {word.lower()}").ids) <= self._tokens_of_a_word

    def _joined(self, own: Floats, embed: Callable[["Embedder", str], Floats], text: str) -> Floats:
        return unit(np.concatenate([own, BESIDE_WEIGHT * embed(self._beside, text)])) if self._beside else own

    def _embed(self, text: str) -> Floats:
        # One text a run: a quantized model's vectors depend on the rest of their batch.
        encoded = self._tokenizer.encode(well_formed(text[: 16 * MAX_TOKENS]), encode_special_tokens=True)
        ids = np.array([encoded.ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return unit(states[0] if self.model.pooling == "cls" else states.mean(axis=0))
