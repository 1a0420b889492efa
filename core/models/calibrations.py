"""What the self-test found for each model that has been used, in `calibrations.json`."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from pegboard.core.config import Folders, ModelSettings
from pegboard.core.errors import StoreError
from pegboard.core.files import locked, write_atomically

VERSION = 1


class Calibration(Struct, frozen=True, omit_defaults=True):
    model: str  # its name, for whoever reads the file
    status: Literal["passed", "failed", "skipped", "mentioned"]  # the last: `ask` said that it has not run
    change: ModelSettings = ModelSettings()  # to the model's entry
    right: int = 0
    total: int = 0


class _Version(Struct):
    version: int


class _File(_Version):
    models: dict[str, Calibration] = {}  # by the engine's identity


def calibration_of(identity: str, folders: Folders) -> Calibration | None:
    return _read(folders.calibrations).get(identity)


def store_calibration(identity: str, calibration: Calibration, folders: Folders) -> None:
    with locked(path := folders.calibrations):
        models = _read(path) | {identity: calibration}
        write_atomically(path, msgspec.json.format(msgspec.json.encode(_File(VERSION, models))))


def _read(path: Path) -> dict[str, Calibration]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if msgspec.json.decode(text, type=_Version).version > VERSION:
            raise StoreError(f"{path} is from a newer version of Pegboard.", "Upgrade Pegboard.")
        return msgspec.json.decode(text, type=_File).models
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise StoreError(f"{path} cannot be read: {error}.", "Correct it, or delete it.") from error
