"""Which model to use, fetched if need be."""

import asyncio
import contextlib
import hashlib
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from pegboard.core.config import Config
from pegboard.core.errors import ModelError, StoreError
from pegboard.core.events import Emit, Notice
from pegboard.core.models.errors import RefusedError, UnreachableError
from pegboard.core.models.registry import (
    GGUF,
    ONNX,
    TOKENIZER,
    ChatEntry,
    EmbedderEntry,
    Entry,
    Profile,
    registry,
)
from pegboard.core.models.store import VERSION, Record, Slot, read_record, starts_as_gguf, write_record

CHOICE_FILE = "choice.json"


class ChatModel(Struct, frozen=True):
    name: str
    path: Path
    profile: Profile


class EmbeddingModel(Struct, frozen=True):
    name: str
    onnx: Path
    tokenizer: Path
    pooling: Literal["mean", "cls"]
    query_prefix: str
    document_prefix: str
    key: str  # changes whenever the vectors would


class Choice(Record, frozen=True):
    """Where the last walk down the fallbacks ended."""

    model: str


async def chat_model(config: Config, emit: Emit) -> ChatModel:
    entry: ChatEntry | None
    if not (named := config.settings.model):
        entry = await _first_available(_candidates(config), config, emit)
    elif entry := registry().chat.get(named.strip().lower()):
        await _ensure(entry, config, emit)
    else:
        return _own_file(named)
    return ChatModel(entry.name, Slot(config.folders.models, entry).folder / GGUF, entry.profile)


async def embedding_model(config: Config, emit: Emit) -> EmbeddingModel:
    entry = _embedder(config)
    await _ensure(entry, config, emit)
    slot = Slot(config.folders.models, entry)
    receipt = slot.receipt()
    usage = (entry.pooling, entry.query_prefix, entry.document_prefix)
    digest = hashlib.sha256(msgspec.json.encode((receipt and receipt.files, usage))).hexdigest()
    key = f"{entry.name}-{digest[:16]}"
    return EmbeddingModel(entry.name, slot.folder / ONNX, slot.folder / TOKENIZER, *usage, key)


async def pull(name: str | None, config: Config, emit: Emit) -> list[Entry]:
    """Fetch a model, or check every byte of it and repair it.

    With no name that is done for the embedder and the chat model, trying the default again.
    """
    if name:
        if not (entry := registry().entries.get(name.strip().lower())):
            raise _unknown(f"No model is named {name}.", registry().entries)
        await _ensure(entry, config, emit, repair=True)
        return [entry]
    embedder = await pull(_embedder(config).name, config, emit)
    if not (named := config.settings.model):
        return [*embedder, await _first_available(registry().preferred, config, emit, repair=True)]
    if named.strip().lower() in registry().chat:
        return [*embedder, *await pull(named, config, emit)]
    _own_file(named)
    return embedder


def names_in_use(config: Config) -> set[str]:
    """The chat model and the embedder that a chat would start with."""
    chat = config.settings.model or _candidates(config)[0].name
    return {name.strip().lower() for name in (chat, config.settings.embedder or registry().default_embedder)}


def _embedder(config: Config) -> EmbedderEntry:
    name = config.settings.embedder or registry().default_embedder
    if entry := registry().embedders.get(name.strip().lower()):
        return entry
    raise _unknown(f"No embedder is named {name}.", registry().embedders)


def _unknown(message: str, names: Iterable[str]) -> ModelError:
    return ModelError(message, f"Choose one of: {', '.join(names)}.")


def _own_file(named: str) -> ChatModel:
    hint = f"Give the path of a .gguf file, or one of: {', '.join(registry().chat)}."
    try:
        path = Path(named).expanduser().absolute()
        if not path.exists():
            raise ModelError(f"{named} is neither a listed chat model nor a file.", hint)
        if not (path.is_file() and starts_as_gguf(path)):
            raise ModelError(f"{path} is not a GGUF file.", hint)
    except (OSError, RuntimeError) as error:
        raise ModelError(f"Could not read {named}: {error}.", hint) from error
    return ChatModel(path.stem, path, Profile())


def _is_ready(entry: Entry, config: Config) -> bool:
    return Slot(config.folders.models, entry).state() == "ready"


def _candidates(config: Config) -> list[ChatEntry]:
    """The default and its fallbacks, less those that were refused before and are still absent."""
    preferred = registry().preferred
    choice = read_record(config.folders.models / CHOICE_FILE, Choice)
    start = next((at for at, entry in enumerate(preferred) if choice and entry.name == choice.model), 0)
    return [entry for at, entry in enumerate(preferred) if at >= start or _is_ready(entry, config)]


async def _first_available(
    candidates: list[ChatEntry], config: Config, emit: Emit, *, repair: bool = False
) -> ChatEntry:
    try:
        entry = await _first_served(candidates, config, emit, repair)
    except UnreachableError as error:
        # This says nothing about what the hub serves, so it is not remembered.
        spares = (*candidates, *registry().chat.values())
        if repair or not (spare := next((other for other in spares if _is_ready(other, config)), None)):
            raise
        emit(Notice(error.message, f"Using {spare.name}, which is already here."))
        return spare
    if repair or entry is not candidates[0]:
        _remember(entry, config)
    return entry


async def _first_served(candidates: list[ChatEntry], config: Config, emit: Emit, repair: bool) -> ChatEntry:
    for entry, following in itertools.pairwise(candidates):
        try:
            await _ensure(entry, config, emit, repair=repair)
            return entry
        except RefusedError as refusal:
            hint = f"Falling back to {following.name}. `pegboard models pull` tries the default again."
            emit(Notice(refusal.message, hint))
    await _ensure(candidates[-1], config, emit, repair=repair)
    return candidates[-1]


def _remember(entry: ChatEntry, config: Config) -> None:
    path = config.folders.models / CHOICE_FILE
    if read_record(path, Choice) != (choice := Choice(VERSION, entry.name)):  # refuses a newer version
        with contextlib.suppress(StoreError):  # forgetting costs one more request
            write_record(path, choice)


async def _ensure(entry: Entry, config: Config, emit: Emit, *, repair: bool = False) -> None:
    slot = Slot(config.folders.models, entry)
    state = await asyncio.to_thread(slot.state, thorough=True) if repair else slot.state()
    if state == "ready":
        return
    command = f"`pegboard models pull {entry.name}`"
    if state == "damaged":
        damage = f"{entry.name} in {slot.folder} is damaged or incomplete."
        if config.offline or not repair:
            raise ModelError(damage, f"Run {command}, with a network, to repair it.")
        emit(Notice(damage, "Fetching it again."))
    if config.offline:
        raise UnreachableError(
            f"{entry.name} is not downloaded, and --offline is on.", f"Run {command} with a network."
        )
    from pegboard.core.models.fetch import fetch

    await fetch(slot, emit)
