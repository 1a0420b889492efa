"""What the converters of encoders share: adding nodes to an ONNX graph."""

from typing import Any

import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
OUTPUT = "last_hidden_state"


class Graph:
    """Each method adds nodes to the graph and returns the name of their output."""

    def __init__(self, config: dict[str, Any], tensors: Any) -> None:
        self.config = config
        self._tensors = tensors
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def finished(self) -> onnx.ModelProto:
        """The last node gives the output."""
        self._nodes[-1].output[0] = OUTPUT
        shape = ["batch_size", "sequence_length"]
        graph = helper.make_graph(
            self._nodes,
            self.config["model_type"],
            [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in INPUTS],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [*shape, self.config["hidden_size"]])],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        output = f"{kind}_{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], f"{output}_node", **attributes))
        return output

    def weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._tensors.get_tensor(name), np.float32)

    def positions(self) -> str:
        length = self.op("Gather", self.op("Shape", "input_ids"), integers(1))
        return self.op("Range", integers(0), length, integers(1))

    def words(self, name: str) -> str:
        """The largest table by far. Quantising it here, a scale a row, saves a gigabyte of copies."""
        table = self.weight(name)
        scales = np.maximum(table.max(1, keepdims=True), -table.min(1, keepdims=True)).clip(1e-12) / 127
        table = np.rint(np.divide(table, scales, out=table), out=table).astype(np.int8)
        rows = self.op("Cast", self.op("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales, "input_ids"))

    def padding(self) -> str:
        """What is added to attention scores: nothing for a token, a large penalty for padding."""
        present = self.op("Cast", "attention_mask", to=TensorProto.FLOAT)
        penalty = self.op("Mul", self.op("Sub", present, floats(1)), floats(1e9))
        return self.op("Unsqueeze", penalty, integers([1, 2]))

    @property
    def head_width(self) -> int:
        return int(self.config["hidden_size"] // self.config["num_attention_heads"])

    def by_head(self, projected: str) -> str:
        split = self.op("Reshape", projected, integers([0, 0, -1, self.head_width]))
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def attention(self, queries: str, keys: str, values: str, mask: str) -> str:
        """Each of the three is `by_head`."""
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = self.op("Add", self.op("Mul", scores, floats(self.head_width**-0.5)), mask)
        mixed = self.op("MatMul", self.op("Softmax", scores, axis=-1), values)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), integers([0, 0, -1]))

    def _constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def integers(value: int | list[int]) -> NDArray[np.int64]:
    return np.array(value, np.int64)


def floats(value: Any) -> NDArray[np.float32]:
    return np.array(value, np.float32)
