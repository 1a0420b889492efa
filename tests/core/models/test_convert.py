import asyncio
import json
import math
import os

import llama_cpp
import ml_dtypes
import numpy as np
import psutil
import pytest
import safetensors.numpy

from pegboard.core.config import Config, Settings
from pegboard.core.errors import ModelError
from pegboard.core.evaluation.bare import Order, bare_model
from pegboard.core.events import Progress
from pegboard.core.models.choice import chat_model, embedding_model
from pegboard.core.models.registry import registry

WIDTH = 256  # one block of a K-quant


def ignore(event):
    pass


def add_tiny_smollm(hub, name, model_type="llama"):
    random = np.random.default_rng(0)
    matrices = [f"self_attn.{part}" for part in "qkvo"] + [f"mlp.{part}" for part in ("gate", "up", "down")]
    norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]
    shapes = {f"layers.0.{matrix}_proj": (WIDTH, WIDTH) for matrix in matrices}
    shapes |= {"embed_tokens": (6, WIDTH)} | dict.fromkeys(norms, WIDTH)
    tensors = {
        f"model.{key}.weight": random.normal(0, 0.1, shape).astype(ml_dtypes.bfloat16)
        for key, shape in shapes.items()
    }
    config = dict.fromkeys(["hidden_size", "intermediate_size", "max_position_embeddings"], WIDTH)
    config |= dict.fromkeys(["num_attention_heads", "num_key_value_heads"], 4)
    config |= dict.fromkeys(["num_hidden_layers", "bos_token_id", "eos_token_id", "pad_token_id"], 1)
    config |= {"model_type": model_type, "vocab_size": 6, "rms_norm_eps": 1e-5, "rope_theta": 10000}
    vocabulary = {token: at for at, token in enumerate(["Ċ", "<|im_end|>", "a", "b", "ab", "c"])}
    tokenizer = {
        "model": {"vocab": vocabulary, "merges": ["a b"]},
        "added_tokens": [{"content": "<|im_end|>", "special": True, "id": 1}],
    }
    source = registry().chat[name].sources[-1]
    repository, shards = source.repository, source.shards
    for at in range(shards):
        file = f"model-{at + 1:05}-of-{shards:05}" if shards > 1 else "model"
        part = dict(list(tensors.items())[at::shards])
        hub.add(repository, f"{file}.safetensors", safetensors.numpy.save(part))
    hub.add(repository, "config.json", json.dumps(config).encode())
    hub.add(repository, "tokenizer.json", json.dumps(tokenizer).encode())
    if source.template.endswith(".jinja"):
        hub.add(repository, source.template, b"{{ messages }}")
    else:
        hub.add(repository, source.template, b'{"chat_template": "{{ messages }}"}')
    return repository


def load(path):
    return llama_cpp.Llama(str(path), n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False)


@pytest.mark.parametrize(
    ("name", "architecture", "file_type"),
    [
        ("smollm2-135m", "llama", llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0),
        ("smollm2-1.7b", "llama", llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M),
        ("smollm3-3b", "smollm3", llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M),
    ],
)
async def test_safetensors_become_a_gguf_and_are_deleted(hub, name, architecture, file_type):
    add_tiny_smollm(hub, name, architecture)
    path = (await chat_model(Config.load(model=name), ignore)).path
    model = load(path)
    assert model.metadata["general.architecture"] == architecture
    assert model.metadata["general.file_type"] == str(file_type)
    assert model.metadata["tokenizer.chat_template"] == "{{ messages }}"
    assert model.tokenize(b"abc<|im_end|>", special=True) == [4, 5, 1]
    assert {file.name for file in path.parent.iterdir()} == {"model.gguf", "receipt.json"}


async def test_a_failed_conversion_keeps_the_download(hub):
    hub.add(add_tiny_smollm(hub, "smollm2-135m"), "config.json", b"{}")
    for _ in range(2):
        with pytest.raises(ModelError, match="Could not convert smollm2-135m"):
            await chat_model(Config.load(model="smollm2-135m"), ignore)
    assert hub.ranges == [None]


async def test_cancelling_ends_the_converter(hub):
    def converters():
        children = psutil.Process().children()
        running = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        return [child for child in running if "pegboard.core.models.convert" in child.cmdline()]

    add_tiny_smollm(hub, "smollm2-135m")
    events = []
    task = asyncio.create_task(chat_model(Config.load(model="smollm2-135m"), events.append))
    while not (converters() or task.done()):
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not converters()
    assert events[-1] == Progress("convert", "smollm2-135m", finished=True)


async def test_the_real_converted_model_follows_its_prompt():
    path = (await chat_model(Config.load(model="smollm2-135m"), ignore)).path
    prompt = (
        "The code of the red door is 4817. The code of the blue door is 2953. The code of the red door is"
    )
    async with bare_model(path, 256, 1) as model:
        assert "4817" in (await model.write(Order(prompt, 6, until_end=True))).text


def bert_by_the_book(weights, ids, heads):
    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    tables = {"word": ids, "position": range(len(ids)), "token_type": 0}
    x = norm("embeddings", sum(weights[f"embeddings.{t}_embeddings.weight"][i] for t, i in tables.items()))
    layer = "encoder.layer.0"
    parts = [np.split(linear(f"{layer}.attention.self.{p}", x), heads, 1) for p in ("query", "key", "value")]
    mixed = []
    for query, key, value in zip(*parts, strict=True):
        scores = np.exp(query @ key.T / math.sqrt(key.shape[1]))
        mixed.append(scores / scores.sum(1, keepdims=True) @ value)
    x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", np.hstack(mixed)))
    wide = linear(f"{layer}.intermediate.dense", x)
    wide = wide * (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
    return norm(f"{layer}.output", x + linear(f"{layer}.output.dense", wide))


async def test_a_converted_bert_computes_bert_and_ignores_padding(hub, config):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    width, random = 32, np.random.default_rng(0)
    weights = {
        f"embeddings.{table}_embeddings.weight": random.normal(size=(10, width))
        for table in ("word", "position", "token_type")
    }
    dense = [f"attention.self.{part}" for part in ("query", "key", "value")]
    for name in (*dense, "attention.output.dense", "intermediate.dense", "output.dense"):
        weights[f"encoder.layer.0.{name}.weight"] = random.normal(0, width**-0.5, (width, width))
        weights[f"encoder.layer.0.{name}.bias"] = random.normal(0, 0.2, width)
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        weights[f"{name}.LayerNorm.weight"] = random.normal(1, 0.2, width)
        weights[f"{name}.LayerNorm.bias"] = random.normal(0, 0.2, width)
    design = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12}
    design |= {"hidden_size": width, "num_attention_heads": 4, "num_hidden_layers": 1}
    hub.add("intfloat/e5-small-v2", "model.safetensors", safetensors.numpy.save(weights))
    hub.add("intfloat/e5-small-v2", "config.json", json.dumps(design).encode())
    hub.add("intfloat/e5-small-v2", "tokenizer.json", b"{}")

    model = await embedding_model(Config(config.folders, Settings(embedder="e5-small")), ignore)
    assert (model.query_prefix, model.tokenizer.read_bytes()) == ("query: ", b"{}")
    ids = np.array([[3, 1, 4, 9, 0, 0]])
    inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0}
    [hidden] = onnxruntime.InferenceSession(model.onnx).run(["last_hidden_state"], inputs)
    np.testing.assert_allclose(hidden[0, :4], bert_by_the_book(weights, [3, 1, 4, 9], 4), atol=0.1)


def modernbert_by_the_book(weights, ids, heads):
    """Layer 0 sees every token, and layer 1 only its neighbours."""

    def normal(value, name):
        return (
            (value - value.mean(1, keepdims=True)) / value.std(1, keepdims=True) * weights[f"{name}.weight"]
        )

    def turned(value, theta):
        half = value.shape[-1] // 2
        turns = np.exp(1j * np.outer(places, theta ** -(np.arange(half) / half)))[:, None]
        points = (value[..., :half] + 1j * value[..., half:]) * turns
        return np.concatenate([points.real, points.imag], -1)

    places = np.arange(len(ids))
    hidden = normal(weights["embeddings.tok_embeddings.weight"][ids], "embeddings.norm")
    for number, (theta, reach) in enumerate([(800, len(ids)), (10, 1)]):
        layer = f"layers.{number}"
        given = normal(hidden, f"{layer}.attn_norm") if number else hidden
        parts = (given @ weights[f"{layer}.attn.Wqkv.weight"].T).reshape(len(ids), 3, heads, -1)
        scores = np.einsum("ihd,jhd->hij", turned(parts[:, 0], theta), turned(parts[:, 1], theta))
        shares = np.exp(scores / parts.shape[-1] ** 0.5) * (abs(places[:, None] - places) <= reach)
        mixed = np.einsum("hij,jhd->ihd", shares / shares.sum(-1, keepdims=True), parts[:, 2])
        hidden = hidden + mixed.reshape(len(ids), -1) @ weights[f"{layer}.attn.Wo.weight"].T
        wide, gate = np.split(normal(hidden, f"{layer}.mlp_norm") @ weights[f"{layer}.mlp.Wi.weight"].T, 2, 1)
        gelu = wide * (1 + np.vectorize(math.erf)(wide / 2**0.5)) / 2
        hidden = hidden + (gelu * gate) @ weights[f"{layer}.mlp.Wo.weight"].T
    return normal(hidden, "final_norm")


async def test_a_converted_modernbert_computes_modernbert_and_ignores_padding(hub, config):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    width, random = 32, np.random.default_rng(0)
    weights = {"embeddings.tok_embeddings.weight": random.normal(size=(10, width))}
    for name in (
        "embeddings.norm",
        "layers.0.mlp_norm",
        "layers.1.attn_norm",
        "layers.1.mlp_norm",
        "final_norm",
    ):
        weights[f"{name}.weight"] = random.normal(1, 0.2, width)
    for number in (0, 1):
        for name, rows in {"attn.Wqkv": 3, "attn.Wo": 1, "mlp.Wi": 2, "mlp.Wo": 1}.items():
            weights[f"layers.{number}.{name}.weight"] = random.normal(0, width**-0.5, (rows * width, width))
    design = {"model_type": "modernbert", "hidden_activation": "gelu", "norm_eps": 1e-9, "hidden_size": width}
    design |= {"num_attention_heads": 4, "num_hidden_layers": 2, "global_attn_every_n_layers": 2}
    design |= {"local_attention": 2, "global_rope_theta": 800, "local_rope_theta": 10}
    design |= dict.fromkeys(("attention_bias", "mlp_bias", "norm_bias"), False)
    repository = "ibm-granite/granite-embedding-small-english-r2"
    hub.add(repository, "model.safetensors", safetensors.numpy.save(weights))
    hub.add(repository, "config.json", json.dumps(design).encode())
    hub.add(repository, "tokenizer.json", b"{}")

    model = await embedding_model(Config(config.folders, Settings(embedder="granite")), ignore)
    ids = np.array([[3, 1, 4, 9, 5, 0, 0]])
    inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0}
    [hidden] = onnxruntime.InferenceSession(model.onnx).run(["last_hidden_state"], inputs)
    np.testing.assert_allclose(hidden[0, :5], modernbert_by_the_book(weights, [3, 1, 4, 9, 5], 4), atol=0.15)
