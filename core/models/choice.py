"""Which model to use, fetched if need be."""

import asyncio
import contextlib
import hashlib
import itertools
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from pegboard.core.config import Config, ModelSettings, Settings
from pegboard.core.errors import ModelError, StoreError
from pegboard.core.events import Emit, Notice
from pegboard.core.models.errors import RefusedError, UnreachableError
from pegboard.core.models.found import Found, copy_of, entry_of, found_models
from pegboard.core.models.parts import part_names, parts_of
from pegboard.core.models.projectors import Sight, found_beside, sight_of
from pegboard.core.models.registry import (
    ONNX,
    TOKENIZER,
    ChatEntry,
    EmbedderEntry,
    Entry,
    Profile,
    is_url,
    registry,
)
from pegboard.core.models.sizes import download_size, size_text
from pegboard.core.models.store import VERSION, Record, Slot, read_record, starts_as_gguf, write_record
from pegboard.core.settings_mistakes import suggestion
from pegboard.core.text import one_line

CHOICE_FILE = "choice.json"
_MOST_MENTIONED = 3


class ChatModel(Struct, frozen=True):
    name: str
    path: Path
    profile: Profile
    projector: Path | None = None  # with which it sees images
    projector_is_guessed: bool = False


class EmbeddingModel(Struct, frozen=True):
    name: str
    onnx: Path
    tokenizer: Path
    pooling: Literal["mean", "cls"]
    query_prefix: str
    document_prefix: str
    key: str  # changes whenever the vectors would
    beside: "EmbeddingModel | None" = None  # whose vectors are joined to its own


class Choice(Record, frozen=True):
    """Where the last walk down the fallbacks ended."""

    model: str


async def chat_model(config: Config, emit: Emit) -> ChatModel:
    """The chosen model, fetched if need be, with the user's settings in its profile."""
    entry: ChatEntry | None
    if not (named := config.settings.model):
        chain = candidates(config)
        if not is_ready(chain[0], config) and not (config.offline and spare_model(config)):
            _mention(await asyncio.to_thread(found_here, config), emit)
        entry = await _first_available(chain, config, emit)
    elif entry := registry(config).chat_entry(named):
        await _ensure(entry, config, emit)
    else:
        return own_file(named, config)
    slot = Slot(config.folders.models, entry)
    path = copy.path if (copy := stand_in(slot)) else slot.weights
    return _chosen(
        entry.name, path, entry.profile, found_beside(path) if copy else Sight(slot.projector), config
    )


def _chosen(name: str, path: Path, profile: Profile, sight: Sight, config: Config) -> ChatModel:
    sight = sight_of(path, settings_for(name, config.settings).projector, sight)
    return ChatModel(name, path, tuned(name, profile, config.settings), *sight)


def stand_in(slot: Slot) -> Found | None:
    """Another program's copy of a listed model that has not been downloaded."""
    if isinstance(slot.entry, ChatEntry) and slot.state() in ("missing", "partial"):
        copy = copy_of(slot.entry)
        return copy if copy and (not slot.projector or found_beside(copy.path).projector) else None
    return None


def found_here(config: Config) -> list[Found]:
    """It searches the other programs' folders, so it is only for when a model is being chosen."""
    return found_models(registry(config).chat.values())


def _mention(found: list[Found], emit: Emit) -> None:
    if found:
        names = [
            f"{one_line(each.name, 60)} ({size_text(each.megabytes)})" for each in found[:_MOST_MENTIONED]
        ]
        more = f" and {len(found) - len(names)} more" if found[len(names) :] else ""
        hint = "To use one instead of a download, see `pegboard models list` and `pegboard models use`."
        emit(Notice(f"Already on this machine: {', '.join(names)}{more}.", hint))


def tuned(
    name: str, profile: Profile, settings: Settings, calibrated: ModelSettings | None = None
) -> Profile:
    """The user's settings come before what the self-test found, and that before the entry."""
    own = _given(replace(settings_for(name, settings), projector=None))
    found = _given(replace(calibrated or ModelSettings(), projector=None))
    if own.keys() & {"mode", "assist"}:  # the two were found together
        found = {key: value for key, value in found.items() if key not in ("mode", "assist")}
    return replace(profile, sampling=replace(profile.sampling, **_given(settings.sampling)), **found | own)


def settings_for(name: str, settings: Settings) -> ModelSettings:
    return next(
        (each for key, each in settings.models.items() if key.lower() == name.lower()), ModelSettings()
    )


def _given(settings: Struct) -> dict[str, Any]:
    return {key: value for key, value in asdict(settings).items() if value is not None}


async def embedding_model(config: Config, emit: Emit) -> EmbeddingModel:
    entry = embedder_entry(config)
    await _ensure(entry, config, emit)
    slot = Slot(config.folders.models, entry)
    receipt = slot.receipt()
    usage = (entry.pooling, entry.query_prefix, entry.document_prefix)
    beside = (
        await embedding_model(config.with_settings(embedder=entry.beside), emit) if entry.beside else None
    )
    made_of = (receipt and receipt.files, usage, *([beside.key] if beside else []))
    digest = hashlib.sha256(msgspec.json.encode(made_of)).hexdigest()
    key = f"{entry.name}-{digest[:16]}"
    return EmbeddingModel(entry.name, slot.folder / ONNX, slot.folder / TOKENIZER, *usage, key, beside)


async def pull(name: str | None, config: Config, emit: Emit) -> list[Entry]:
    """Fetch a model, or check every byte of it and repair it.

    With no name that is done for the embedder and the chat model, trying the default again.
    """
    if name:
        await fetch_entry(entry := entry_named(name, config), config, emit)
        beside = entry.beside if isinstance(entry, EmbedderEntry) else ""
        return [entry, *(await pull(beside, config, emit) if beside else [])]
    embedder = await pull(embedder_entry(config).name, config, emit)
    named = config.settings.model
    wanted = registry(config).chat_entry(named) if named else registry(config).preferred[0]
    if wanted and (copy := stand_in(Slot(config.folders.models, wanted))):
        emit(Notice(f"{wanted.name} is not downloaded or checked: {copy.keeper} keeps it, as {copy.path}."))
        return [*embedder, wanted]
    if not named:
        return [*embedder, await _first_available(registry(config).preferred, config, emit, repair=True)]
    if registry(config).chat_entry(named):
        return [*embedder, *await pull(named, config, emit)]
    if not is_served(named, config):
        own_file(named, config)
    return embedder


async def fetch_entry(entry: Entry, config: Config, emit: Emit) -> None:
    await _ensure(entry, config, emit, repair=True)


async def with_size(entry: Entry, config: Config) -> Entry:
    """Ask the hub for a size that is not known."""
    if config.offline or Slot(config.folders.models, entry).megabytes() or is_ready(entry, config):
        return entry
    from pegboard.core.models.fetch import megabytes_on_hub

    return replace(entry, megabytes=await megabytes_on_hub(entry))


def is_served(name: str, config: Config) -> bool:
    return is_url(name) or name.strip().lower() in registry(config).servers


def _require_local(name: str, config: Config) -> None:
    """The message leaves out a URL, which may hold a password."""
    if is_served(name, config):
        raise ModelError(
            f"{'That URL' if is_url(name) else name} names a model on a server, and this needs a local one.",
            "Name a listed model or a GGUF file. To chat with a server, start Pegboard with it as --model.",
        )


def entry_named(name: str, config: Config) -> Entry:
    _require_local(name, config)
    listed = registry(config)
    if entry := listed.chat_entry(name) or listed.embedders.get(name.strip().lower()):
        return entry
    raise ModelError(f"No model is named {name}.", suggestion(name, listed.entries))


def chosen_entry(config: Config) -> ChatEntry | None:
    """The model that a chat would try first. None where the settings name a file or a server."""
    named = config.settings.model
    return registry(config).chat_entry(named) if named else candidates(config)[0]


def names_in_use(config: Config) -> set[str]:
    """The chat model and the embedder that a chat would start with."""
    embedder = config.settings.embedder or registry(config).default_embedder
    return {embedder.strip().lower(), *([chat.name] if (chat := chosen_entry(config)) else [])}


def embedder_entry(config: Config) -> EmbedderEntry:
    listed = registry(config)
    name = config.settings.embedder or listed.default_embedder
    if entry := listed.embedders.get(name.strip().lower()):
        return entry
    raise ModelError(f"No embedder is named {name}.", suggestion(name, listed.embedders))


def own_file(named: str, config: Config) -> ChatModel:
    _require_local(named, config)
    hint = (
        f"{suggestion(named, [*registry(config).chat, *registry(config).servers])} "
        "A .gguf file's path, hf:owner/repo:quant or a server's http:// URL will also do."
    )
    try:
        path = Path(named).expanduser().absolute()
        if not any((path.parent / name).exists() for name in part_names(path.name)):
            shown = named.rpartition("@")[2]  # a URL that lacks its scheme may hold a password
            raise ModelError(f"{shown} is neither a listed chat model nor a file.", hint)
        parts = parts_of(path) if part_names(path.name)[1:] else [path]
        for part in parts:
            if not (part.is_file() and starts_as_gguf(part)):
                raise ModelError(f"{part} is not a GGUF file.", hint)
    except (OSError, RuntimeError) as error:
        raise ModelError(f"Could not read {named}: {error}.", hint) from error
    first, entry = parts[0], entry_of(parts[0], registry(config).chat.values())
    return _chosen(first.stem, first, entry.profile if entry else Profile(), found_beside(first), config)


def is_ready(entry: Entry, config: Config) -> bool:
    slot = Slot(config.folders.models, entry)
    return slot.state() == "ready" or bool(stand_in(slot))


def candidates(config: Config) -> list[ChatEntry]:
    """The default and its fallbacks, less those that were refused before and are still absent."""
    preferred = registry(config).preferred
    choice = read_record(config.folders.models / CHOICE_FILE, Choice)
    start = next((at for at, entry in enumerate(preferred) if choice and entry.name == choice.model), 0)
    return [entry for at, entry in enumerate(preferred) if at >= start or is_ready(entry, config)]


def spare_model(config: Config) -> ChatEntry | None:
    """One that is here, to stand in for a default that cannot be had."""
    spares = (*candidates(config), *registry(config).chat.values())
    return next((entry for entry in spares if is_ready(entry, config)), None)


async def _first_available(
    chain: list[ChatEntry], config: Config, emit: Emit, *, repair: bool = False
) -> ChatEntry:
    try:
        entry = await _first_served(chain, config, emit, repair)
    except UnreachableError as error:
        # This says nothing about what the hub serves, so it is not remembered.
        if repair or not (spare := spare_model(config)):
            raise
        emit(Notice(error.message, f"Using {spare.name}, which is already here."))
        return spare
    if repair or entry is not chain[0]:
        remember(entry, config)
    return entry


async def _first_served(chain: list[ChatEntry], config: Config, emit: Emit, repair: bool) -> ChatEntry:
    for entry, following in itertools.pairwise(chain):
        try:
            await _ensure(entry, config, emit, repair=repair)
            return entry
        except RefusedError as refusal:
            size = download_size(Slot(config.folders.models, following))
            hint = (
                f"Falling back to {following.name} ({size}). `pegboard models pull` tries the default again."
            )
            emit(Notice(refusal.message, hint))
    await _ensure(chain[-1], config, emit, repair=repair)
    return chain[-1]


def remember(entry: ChatEntry, config: Config) -> None:
    path = config.folders.models / CHOICE_FILE
    if read_record(path, Choice) != (choice := Choice(VERSION, entry.name)):  # refuses a newer version
        with contextlib.suppress(StoreError):  # forgetting costs one more request
            write_record(path, choice)


async def _ensure(entry: Entry, config: Config, emit: Emit, *, repair: bool = False) -> None:
    slot = Slot(config.folders.models, entry)
    state = await asyncio.to_thread(slot.state, thorough=True) if repair else slot.state()
    if state == "ready":
        return
    if copy := stand_in(slot):
        if not repair:
            return
        emit(Notice(f"{entry.name} is also in {copy.path.parent}.", "Fetching a copy of Pegboard's own."))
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
