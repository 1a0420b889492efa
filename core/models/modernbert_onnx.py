"""The graph of a ModernBERT encoder, such as Granite's."""

import numpy as np
import onnx
from onnx import TensorProto

from pegboard.core.models.onnx_graph import Graph, floats, integers


class ModernBert(Graph):
    def model(self) -> onnx.ModelProto:
        config, padding = self.config, self.padding()
        if config["hidden_activation"] != "gelu" or any(
            config[f"{part}_bias"] for part in ("attention", "mlp", "norm")
        ):
            raise ValueError("only ModernBERT with GELU and no biases is supported")
        places = self.op("Cast", self.positions(), to=TensorProto.FLOAT)
        column = self.op("Unsqueeze", places, integers([1]))
        is_far = self.op(
            "Greater", self.op("Abs", self.op("Sub", column, places)), floats(config["local_attention"] // 2)
        )
        wide = padding, self._turns(column, config["global_rope_theta"])
        near = (
            self.op("Where", is_far, floats(-1e9), padding),
            self._turns(column, config["local_rope_theta"]),
        )
        hidden = self._normalise("embeddings.norm", self.words("embeddings.tok_embeddings.weight"))
        for number in range(config["num_hidden_layers"]):
            layer, reach = f"layers.{number}", near if number % config["global_attn_every_n_layers"] else wide
            given = self._normalise(f"{layer}.attn_norm", hidden) if number else hidden
            hidden = self.op("Add", hidden, self._attended(f"{layer}.attn", given, *reach))
            given = self._normalise(f"{layer}.mlp_norm", hidden)
            widened, gate = self._projections(f"{layer}.mlp.Wi", given, 2)
            gated = self.op("Mul", self.op("Gelu", widened), gate)
            hidden = self.op("Add", hidden, *self._projections(f"{layer}.mlp.Wo", gated, 1))
        self._normalise("final_norm", hidden)
        return self.finished()

    def _turns(self, column: str, theta: float) -> tuple[str, str]:
        """The cosines and sines of the rotary positions. The sines of a head's first half are negated."""
        rates = theta ** -(np.arange(0, self.head_width, 2) / self.head_width)
        angles = self.op("Mul", column, floats([*-rates, *rates]))
        return self.op("Cos", angles), self.op("Sin", angles)

    def _attended(self, name: str, hidden: str, mask: str, turns: tuple[str, str]) -> str:
        def turned(heads: str) -> str:
            halves = np.roll(np.arange(self.head_width, dtype=np.int64), self.head_width // 2)
            swapped = self.op("Gather", heads, halves, axis=3)
            return self.op("Add", self.op("Mul", heads, turns[0]), self.op("Mul", swapped, turns[1]))

        queries, keys, values = map(self.by_head, self._projections(f"{name}.Wqkv", hidden, 3))
        return self._projections(
            f"{name}.Wo", self.attention(turned(queries), turned(keys), values, mask), 1
        )[0]

    def _projections(self, name: str, value: str, count: int) -> list[str]:
        """One matrix holds `count` of them."""
        return [self.op("MatMul", value, part.T) for part in np.split(self.weight(f"{name}.weight"), count)]

    def _normalise(self, name: str, value: str) -> str:
        scale = self.weight(f"{name}.weight")
        return self.op("LayerNormalization", value, scale, epsilon=self.config["norm_eps"])
