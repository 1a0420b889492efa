"""The models listed in `models.toml`."""

import functools
import tomllib
from typing import Literal

import msgspec
from msgspec import Struct

from pegboard.core.config import PACKAGE

GGUF = "model.gguf"
ONNX = "model.onnx"
TOKENIZER = "tokenizer.json"


class Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    temperature: float = 0.7
    top_p: float = 0.95
    top_k: int = 40
    presence_penalty: float = 0.0


class Profile(Struct, frozen=True, forbid_unknown_fields=True):
    """How to talk to a chat model. What is None is decided from the GGUF's template."""

    mode: Literal["native", "guided"] | None = None
    format: str | None = None
    layout: Literal["append", "head"] = "append"
    definitions: Literal["signature", "json"] = "signature"
    context: int = 4096
    sampling: Sampling = Sampling()


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """A repository of the hub, with a `file` that is ready to run or safetensors to `convert`."""

    repository: str
    file: str = ""
    convert: Literal["Q8_0", "Q4_K_M", "int8"] | None = None


class ChatEntry(Profile, frozen=True, kw_only=True):
    name: str
    about: str
    megabytes: int
    sources: tuple[Source, ...]

    @property
    def profile(self) -> Profile:
        return Profile(**{key: getattr(self, key) for key in Profile.__struct_fields__})

    @property
    def files(self) -> tuple[str, ...]:
        return (GGUF,)


class EmbedderEntry(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    about: str
    megabytes: int
    sources: tuple[Source, ...]
    pooling: Literal["mean", "cls"]
    query_prefix: str = ""
    document_prefix: str = ""

    @property
    def files(self) -> tuple[str, ...]:
        return (ONNX, TOKENIZER)


Entry = ChatEntry | EmbedderEntry


class Registry(Struct, frozen=True, forbid_unknown_fields=True):
    default: str
    fallbacks: tuple[str, ...]
    default_embedder: str
    chat: dict[str, ChatEntry]
    embedders: dict[str, EmbedderEntry]

    @classmethod
    def parse(cls, text: str) -> "Registry":
        table = tomllib.loads(text)
        for name, entry in (*table["chat"].items(), *table["embedders"].items()):
            entry["name"] = name
        return msgspec.convert(table, cls)

    @property
    def entries(self) -> dict[str, Entry]:
        return {**self.chat, **self.embedders}

    @property
    def preferred(self) -> list[ChatEntry]:
        """The default, then its fallbacks."""
        return [self.chat[name] for name in (self.default, *self.fallbacks)]


@functools.cache
def registry() -> Registry:
    return Registry.parse((PACKAGE / "models.toml").read_text(encoding="utf-8"))
