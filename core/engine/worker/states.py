"""Saved model states. They are a cache: capped, and discarded at any doubt."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import llama_cpp
import msgspec
import numpy as np
from msgspec import Struct

from pegboard.core.engine.protocol import HEADER_BYTES, shared_length
from pegboard.core.engine.worker.cache import Cache, State

VERSION = 1
_LONGEST_HEADER = 1 << 22


class _Header(Struct):
    maker: str  # this format's version, the model file and the llama.cpp build
    tokens: list[int]
    checksum: int  # of the tokens and the state
    reading_speed: float | None


class States:
    def __init__(self, folder: Path, limit_bytes: int, model_fingerprint: str) -> None:
        self._folder = folder
        self._limit = limit_bytes
        self._model = model_fingerprint
        build = f"{llama_cpp.__version__} {llama_cpp.llama_print_system_info().decode()}"
        self._maker = f"{VERSION} {model_fingerprint} {build}"
        self._on_disk: dict[str, list[int]] = {}
        self._writer = ThreadPoolExecutor(1)

    def restore(self, name: str, cache: Cache, prompt: list[int]) -> None:
        """Adopt the saved state if it holds more of `prompt` than the cache does."""
        held = shared_length(cache.tokens, prompt)
        if held == len(prompt):
            return
        path = self._path(name)
        try:
            with path.open("rb") as file:
                length = min(int.from_bytes(file.read(HEADER_BYTES)), _LONGEST_HEADER)
                header = msgspec.msgpack.decode(file.read(length), type=_Header)
                if header.maker != self._maker:
                    raise ValueError("made by another model or build")
                if shared_length(header.tokens, prompt) <= held or len(header.tokens) > cache.size:
                    return
                state = np.fromfile(file, np.uint8)
            if _checksum(header.tokens, state) != header.checksum or not cache.adopt(header.tokens, state):
                raise ValueError("damaged")
            cache.reading_speed = cache.reading_speed or header.reading_speed
            self._on_disk[name] = header.tokens
            path.touch()
        except (OSError, ValueError, OverflowError, msgspec.DecodeError):
            with suppress(OSError):
                path.unlink()

    def save(self, name: str, cache: Cache) -> None:
        """Copy the state now, and write it while the model goes on."""
        if self._limit and self._on_disk.get(name) != cache.tokens:
            self._on_disk[name] = tokens = list(cache.tokens)
            self._writer.submit(self._write, self._path(name), tokens, cache.export(), cache.reading_speed)

    def close(self) -> None:
        self._writer.shutdown()

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.{self._model}.state"

    def _write(self, path: Path, tokens: list[int], state: State, speed: float | None) -> None:
        header = msgspec.msgpack.encode(_Header(self._maker, tokens, _checksum(tokens, state), speed))
        size = HEADER_BYTES + len(header) + len(state)
        if size > self._limit:
            return
        draft = path.with_suffix(".writing")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._make_room(size, replacing=path)
            with draft.open("wb") as file:
                file.writelines([len(header).to_bytes(HEADER_BYTES), header, state.data])
            draft.replace(path)
        except OSError:  # a full disk costs only the saving
            draft.unlink(missing_ok=True)

    def _make_room(self, size: int, replacing: Path) -> None:
        others = [(path.stat(), path) for path in self._folder.iterdir() if path != replacing]
        for status, path in sorted(others, key=lambda other: -other[0].st_mtime_ns):
            size += status.st_size
            if size > self._limit:
                path.unlink(missing_ok=True)


def _checksum(tokens: list[int], state: State) -> int:
    return zlib.crc32(state.data, zlib.crc32(np.array(tokens, np.int64).data))
