"""A BERT or ModernBERT encoder's safetensors to ONNX with 8-bit weights."""

import json
import os
from pathlib import Path

import onnx
from safetensors import safe_open

from pegboard.core.models.modernbert_onnx import ModernBert
from pegboard.core.models.onnx_graph import Graph


def convert_bert(source: Path, result: Path) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.quantization import quantize_dynamic

    draft = result.with_suffix(".float.onnx")
    onnx.save(build_encoder(source), draft)
    # Seven bits a weight: on x86 without VNNI, sums of eight-bit products saturate.
    quantize_dynamic(draft, result, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    draft.unlink()


def build_encoder(source: Path) -> onnx.ModelProto:
    config = json.loads((source / "config.json").read_bytes())
    with safe_open(source / "model.safetensors", "numpy", backend="pread") as tensors:
        return (ModernBert if config["model_type"] == "modernbert" else _Bert)(config, tensors).model()


class _Bert(Graph):
    def model(self) -> onnx.ModelProto:
        config = self.config
        design = config["model_type"], config["hidden_act"], config.get("position_embedding_type", "absolute")
        if design != ("bert", "gelu", "absolute"):
            raise ValueError(f"only BERT with GELU and absolute positions is supported, not {design}")
        hidden, mask = self._embeddings(), self.padding()
        for number in range(config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            queries, keys, values = (
                self.by_head(self._linear(f"{layer}.attention.self.{part}", hidden))
                for part in ("query", "key", "value")
            )
            hidden = self._residual(
                f"{layer}.attention.output", self.attention(queries, keys, values, mask), hidden
            )
            widened = self.op("Gelu", self._linear(f"{layer}.intermediate.dense", hidden))
            hidden = self._residual(f"{layer}.output", widened, hidden)
        return self.finished()

    def _embeddings(self) -> str:
        total = self.words("embeddings.word_embeddings.weight")
        for table, index in (("position", self.positions()), ("token_type", "token_type_ids")):
            rows = self.op("Gather", self.weight(f"embeddings.{table}_embeddings.weight"), index)
            total = self.op("Add", total, rows)
        return self._normalise("embeddings", total)

    def _linear(self, name: str, value: str) -> str:
        product = self.op("MatMul", value, self.weight(f"{name}.weight").T)
        return self.op("Add", product, self.weight(f"{name}.bias"))

    def _residual(self, name: str, value: str, skipped: str) -> str:
        return self._normalise(name, self.op("Add", self._linear(f"{name}.dense", value), skipped))

    def _normalise(self, name: str, value: str) -> str:
        scale, bias = (self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.op("LayerNormalization", value, scale, bias, epsilon=self.config["layer_norm_eps"])
