"""A BERT encoder's safetensors to ONNX with 8-bit weights."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
OUTPUT = "last_hidden_state"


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
    design = config["model_type"], config["hidden_act"], config.get("position_embedding_type", "absolute")
    if design != ("bert", "gelu", "absolute"):
        raise ValueError(f"only BERT with GELU and absolute positions is supported, not {design}")
    with safe_open(source / "model.safetensors", "numpy", backend="pread") as tensors:
        return _Encoder(config, tensors).model()


class _Encoder:
    """Each method adds nodes to the graph and returns the name of their output."""

    def __init__(self, config: dict[str, Any], tensors: Any) -> None:
        self._config = config
        self._tensors = tensors
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def model(self) -> onnx.ModelProto:
        hidden, mask = self._embeddings(), self._mask()
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._attention(f"{layer}.attention.self", hidden, mask)
            hidden = self._residual(f"{layer}.attention.output", attended, hidden)
            widened = self._op("Gelu", self._linear(f"{layer}.intermediate.dense", hidden))
            hidden = self._residual(f"{layer}.output", widened, hidden)
        self._nodes[-1].output[0] = OUTPUT
        shape = ["batch_size", "sequence_length"]
        graph = helper.make_graph(
            self._nodes,
            "bert",
            [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in INPUTS],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [*shape, self._config["hidden_size"]])],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        output = f"{kind}_{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], f"{output}_node", **attributes))
        return output

    def _constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._tensors.get_tensor(name), np.float32)

    def _embeddings(self) -> str:
        length = self._op("Gather", self._op("Shape", "input_ids"), _integers(1))
        positions = self._op("Range", _integers(0), length, _integers(1))
        total = self._words()
        for table, index in (("position", positions), ("token_type", "token_type_ids")):
            rows = self._op("Gather", self._weight(f"embeddings.{table}_embeddings.weight"), index)
            total = self._op("Add", total, rows)
        return self._normalise("embeddings", total)

    def _words(self) -> str:
        """The largest table by far. Quantising it here, a scale a row, saves a gigabyte of copies."""
        table = self._weight("embeddings.word_embeddings.weight")
        scales = np.maximum(table.max(1, keepdims=True), -table.min(1, keepdims=True)).clip(1e-12) / 127
        table = np.rint(np.divide(table, scales, out=table), out=table).astype(np.int8)
        rows = self._op("Cast", self._op("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        return self._op("Mul", rows, self._op("Gather", scales, "input_ids"))

    def _mask(self) -> str:
        """What is added to attention scores: nothing for a token, a large penalty for padding."""
        present = self._op("Cast", "attention_mask", to=TensorProto.FLOAT)
        penalty = self._op("Mul", self._op("Sub", present, _float(1)), _float(1e9))
        return self._op("Unsqueeze", penalty, _integers([1, 2]))

    def _attention(self, name: str, hidden: str, mask: str) -> str:
        width, heads = self._config["hidden_size"], self._config["num_attention_heads"]

        def by_head(part: str, order: list[int]) -> str:
            projected = self._linear(f"{name}.{part}", hidden)
            split = self._op("Reshape", projected, _integers([0, 0, heads, width // heads]))
            return self._op("Transpose", split, perm=order)

        scores = self._op("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        scores = self._op("Add", self._op("Mul", scores, _float((width // heads) ** -0.5)), mask)
        mixed = self._op("MatMul", self._op("Softmax", scores, axis=-1), by_head("value", [0, 2, 1, 3]))
        return self._op("Reshape", self._op("Transpose", mixed, perm=[0, 2, 1, 3]), _integers([0, 0, width]))

    def _linear(self, name: str, value: str) -> str:
        product = self._op("MatMul", value, self._weight(f"{name}.weight").T)
        return self._op("Add", product, self._weight(f"{name}.bias"))

    def _residual(self, name: str, value: str, skipped: str) -> str:
        return self._normalise(name, self._op("Add", self._linear(f"{name}.dense", value), skipped))

    def _normalise(self, name: str, value: str) -> str:
        scale, bias = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self._op("LayerNormalization", value, scale, bias, epsilon=self._config["layer_norm_eps"])


def _integers(value: int | list[int]) -> NDArray[np.int64]:
    return np.array(value, np.int64)


def _float(value: float) -> NDArray[np.float32]:
    return np.array(value, np.float32)
