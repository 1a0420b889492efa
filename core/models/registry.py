"""The models listed in `models.toml`: Pegboard's, and the user's own."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from pegboard.core.config import PACKAGE, Config, Lean, PromptName, converted, read_table
from pegboard.core.errors import ConfigError, ModelError

GGUF = "model.gguf"
PROJECTOR = "mmproj.gguf"
ONNX = "model.onnx"
TOKENIZER = "tokenizer.json"
OWN_VERSION = 1
HUB_PREFIX = "hf:"
USUAL_QUANT = "Q4_K_M"
USUAL_TOKEN_KILOBYTES = 100
_WORD = r"[A-Za-z0-9_]+(?:[.-][A-Za-z0-9_]+)*"  # safe as a folder's name, and never holds "--"
_ON_HUB = re.compile(rf"hf:({_WORD}/{_WORD})(?::({_WORD}))?", re.IGNORECASE)
_URL = re.compile(r"\s*[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_LONGEST_NAME = 200
_Amount = Annotated[int, Meta(ge=0, le=10**9)]
Mode = Literal["native", "guided"]
Layout = Literal["append", "head"]


class Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    temperature: Annotated[float, Meta(ge=0)] = 0.7
    top_p: Annotated[float, Meta(gt=0, le=1)] = 0.95
    top_k: Annotated[int, Meta(ge=0)] = 40
    presence_penalty: float = 0.0


class Profile(Struct, frozen=True, forbid_unknown_fields=True):
    """How to talk to a chat model. What is None is decided from the GGUF's template."""

    mode: Mode | None = None
    format: str | None = None
    layout: Layout = "append"
    definitions: Literal["signature", "json"] = "signature"
    context: Annotated[int, Meta(ge=1024, le=2**24)] = 0  # 0 is as much as fits in memory
    sampling: Sampling = Sampling()
    assist: bool | None = None
    prompt: PromptName | None = None
    lean: Lean = 3

    def decided(self, *, knows_tools: bool, prompt: PromptName) -> "Profile":
        """Guided mode is part of the help for small models, so `assist = false` rules it out."""
        mode = "native" if self.assist is False else self.mode or ("native" if knows_tools else "guided")
        return replace(self, mode=mode, assist=self.assist or mode == "guided", prompt=self.prompt or prompt)


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """A repository of the hub, with a `file` to run, a `quant` to look for, or safetensors to `convert`."""

    repository: str
    file: str = ""
    convert: Literal["Q8_0", "Q4_K_M", "int8"] | None = None
    quant: str = ""
    megabytes: _Amount = 0  # of the download, where that is not the model's size
    shards: Annotated[int, Meta(ge=1, le=999)] = 1  # of the safetensors
    template: Literal["tokenizer_config.json", "chat_template.jinja"] = "tokenizer_config.json"
    projector: str | bool = False  # its file in the repository, or true where it is converted too

    def __post_init__(self) -> None:
        if sum(map(bool, (self.file, self.convert, self.quant))) != 1:
            raise ValueError("a source needs exactly one of `file`, `quant` and `convert`")
        if self.projector and (self.projector is True) != bool(self.convert):
            raise ValueError("`projector` is true in a source to `convert`, and a file's name in any other")
        if not re.fullmatch(f"{_WORD}(/{_WORD})?", self.repository):
            raise ValueError("a repository is written as owner/name")


_Sources = Annotated[tuple[Source, ...], Meta(min_length=1)]


class ChatEntry(Profile, frozen=True, kw_only=True):
    name: str
    sources: _Sources
    about: str = ""
    megabytes: _Amount = 0  # 0 where unknown
    token_kilobytes: _Amount = USUAL_TOKEN_KILOBYTES  # of memory, for each token of context

    def __post_init__(self) -> None:
        if len({bool(source.projector) for source in self.sources}) > 1:
            raise ValueError("either every source has a `projector`, or none has")

    @property
    def profile(self) -> Profile:
        return Profile(**{key: getattr(self, key) for key in Profile.__struct_fields__})

    @property
    def files(self) -> tuple[str, ...]:
        return (GGUF, PROJECTOR) if self.sources[0].projector else (GGUF,)


class ServerEntry(Profile, frozen=True, kw_only=True):
    """A chat model that an OpenAI-compatible server runs."""

    url: str
    name: str = ""
    about: str = ""
    model: str = ""
    key: str | None = None  # the name of an environment variable
    api: Literal["raw", "chat"] | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 300
    context: Annotated[int, Meta(ge=1024, le=2**24)] = 0  # 0 leaves it to the server
    vision: bool | None = None  # whether it is sent images; None asks the server


class EmbedderEntry(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    sources: _Sources
    pooling: Literal["mean", "cls"]
    about: str = ""
    megabytes: _Amount = 0
    query_prefix: str = ""
    document_prefix: str = ""
    beside: str = ""  # another embedder, whose vectors are joined to its own

    @property
    def files(self) -> tuple[str, ...]:
        return (ONNX, TOKENIZER)


Entry = ChatEntry | EmbedderEntry


class Registry(Struct, frozen=True, forbid_unknown_fields=True):
    default: str
    fallbacks: tuple[str, ...]
    smaller: tuple[str, ...]
    default_embedder: str
    chat: dict[str, ChatEntry]
    embedders: dict[str, EmbedderEntry]
    servers: dict[str, ServerEntry] = {}
    version: int = OWN_VERSION

    @property
    def entries(self) -> dict[str, Entry]:
        return {**self.chat, **self.embedders}

    @property
    def preferred(self) -> list[ChatEntry]:
        """The default, then its fallbacks."""
        return [self.chat[name] for name in dict.fromkeys((self.default, *self.fallbacks))]

    def chat_entry(self, name: str) -> ChatEntry | None:
        name = name.strip()
        return hub_entry(name) if name.lower().startswith(HUB_PREFIX) else self.chat.get(name.lower())


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def hub_entry(name: str) -> ChatEntry:
    if len(name) > _LONGEST_NAME or not (found := _ON_HUB.fullmatch(name)):
        raise ModelError(
            f"{name[:_LONGEST_NAME]} does not name a model on the hub.",
            f"Write hf:owner/repo:quant, where quant is such as {USUAL_QUANT}.",
        )
    source = Source(found[1], quant=found[2] or USUAL_QUANT)
    full_name = f"{HUB_PREFIX}{source.repository}:{source.quant}".lower()
    return ChatEntry(name=full_name, about="From the hub.", sources=(source,))


def registry(config: Config | None = None) -> Registry:
    """With a `config`, the user's entries too."""
    return registry_with(config.folders.own_models) if config else _bundled()


def registry_with(path: Path) -> Registry:
    """An entry in `path` with a listed name changes only the keys that it has."""
    if not (own := read_table(path, OWN_VERSION)):
        return _bundled()
    table = {**_bundled_table(), **own}
    for kind in ("chat", "embedders", "servers"):
        if isinstance(entries := own.get(kind), dict):
            table[kind] = _merged(_bundled_table().get(kind, {}), entries)
    listed = converted(table, Registry, path)
    _check_names(listed, path)
    return listed


def _check_names(listed: Registry, path: Path) -> None:
    from pegboard.core.settings_mistakes import suggestion

    for name in (*listed.entries, *listed.servers):
        if len(name) > _LONGEST_NAME or not re.fullmatch(_WORD, name):
            hint = "Use letters and digits, joined by single dots, hyphens or underscores."
            raise ConfigError(f'{path}: "{name[:_LONGEST_NAME]}" cannot be the name of a model.', hint)
        if name in listed.chat and name in listed.embedders:
            raise ConfigError(f"{path}: {name} is both a chat model and an embedder.", "Rename yours.")
        if name in listed.servers and name in listed.entries:
            raise ConfigError(f"{path}: {name} is both a server and a local model.", "Rename the server.")
    single = [name for name, entry in listed.embedders.items() if not entry.beside]
    for name, entry in listed.embedders.items():
        if entry.beside and entry.beside not in single:
            message = f'{path}: {name} cannot be beside "{entry.beside}", which is no single embedder.'
            raise ConfigError(message, suggestion(entry.beside, single))
    chat_names = (listed.default, *listed.fallbacks, *listed.smaller)
    for names, known in ((chat_names, listed.chat), ([listed.default_embedder], listed.embedders)):
        for name in names:
            if name not in known:
                raise ConfigError(f'{path}: no entry is named "{name}".', suggestion(name, known))


def _merged(listed: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    entries = dict(listed)
    for written, entry in own.items():
        name = written.lower()
        entries[name] = _overlaid(listed.get(name), entry)
        if isinstance(entry, dict):
            entries[name]["name"] = name
    return entries


def _overlaid(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlaid(under.get(key), value) for key, value in over.items()}
    return over


@functools.cache
def _bundled_table() -> dict[str, Any]:
    table = tomllib.loads((PACKAGE / "models.toml").read_text(encoding="utf-8"))
    return table | {kind: _merged({}, table[kind]) for kind in ("chat", "embedders")}


@functools.cache
def _bundled() -> Registry:
    return msgspec.convert(_bundled_table(), Registry)
