"""Where things live, and the user's settings."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta, Struct, field

from pegboard.core.errors import ConfigError

PACKAGE = Path(__file__).parent.parent
SETTINGS_VERSION = 1
OFFLINE_VARIABLE = "PEGBOARD_OFFLINE"  # tells a tool's process about --offline


class Folders(Struct, frozen=True):
    config: Path  # settings, plugins and approvals
    data: Path  # chats and what was learned
    cache: Path  # whatever can be made again
    models: Path

    @classmethod
    def find(cls) -> "Folders":
        places = platformdirs.PlatformDirs("pegboard", appauthor=False)
        models = Path(os.environ.get("PEGBOARD_MODELS") or places.user_cache_path / "models").expanduser()
        if named := os.environ.get("PEGBOARD_HOME"):
            home = Path(named).expanduser().absolute()
            return cls(home, home, home / "cache", models)
        return cls(places.user_config_path, places.user_data_path, places.user_cache_path, models)

    @property
    def plugins(self) -> Path:
        return self.config / "plugins"

    @property
    def logs(self) -> Path:
        return self.data / "logs"

    @property
    def results(self) -> Path:
        return self.data / "results"

    @property
    def settings(self) -> Path:
        return self.config / "settings.toml"


def inherited_variables(offline: bool) -> dict[str, str]:
    """The environment in which a child process finds the same folders, from any working folder."""
    folders = Folders.find()
    home = {"PEGBOARD_HOME": str(folders.config)} if os.environ.get("PEGBOARD_HOME") else {}
    return home | {"PEGBOARD_MODELS": str(folders.models.absolute()), OFFLINE_VARIABLE: str(int(offline))}


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The content of `settings.toml`."""

    version: int = SETTINGS_VERSION
    model: str | None = None
    embedder: str | None = None
    context_size: Annotated[int, Meta(ge=1024)] | None = None
    max_tools: Annotated[int, Meta(ge=1, le=20)] = 5
    threads: Annotated[int, Meta(ge=1)] | None = None
    read_ahead: bool = True
    thinking: bool = False
    saved_state_mb: Annotated[int, Meta(ge=0)] = 2048
    deny: tuple[str, ...] = ()  # tool ids; * matches any text
    ask: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    enable: tuple[str, ...] = ()  # plugins that are off until named here
    folders: tuple[Annotated[str, Meta(min_length=1)], ...] = ()  # reached besides the working folder
    plugins: dict[str, dict[str, Any]] = {}  # each plugin's own settings

    @classmethod
    def read(cls, path: Path) -> "Settings":
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            if table.get("version", SETTINGS_VERSION) != SETTINGS_VERSION:
                raise ConfigError(f"{path} is for another version of Pegboard.", "Upgrade Pegboard.")
            return msgspec.convert(table, cls)
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, msgspec.ValidationError) as error:
            hint = f"Correct the file, saved as UTF-8. Its keys are: {', '.join(cls.__struct_fields__)}."
            raise ConfigError(f"{path}: {error}", hint) from error


class Config(Struct, frozen=True):
    """One process's settings and options."""

    folders: Folders
    settings: Settings = field(default_factory=Settings)
    plugins: tuple[Path, ...] = ()  # replaces the bundled and the user's folders
    yes: bool = False
    offline: bool = False

    @classmethod
    def load(
        cls,
        *,
        model: str | None = None,
        plugins: tuple[Path, ...] = (),
        yes: bool = False,
        offline: bool = False,
    ) -> "Config":
        folders = Folders.find()
        settings = Settings.read(folders.settings)
        if model:
            settings = msgspec.structs.replace(settings, model=model)
        return cls(folders, settings, tuple(folder.absolute() for folder in plugins), yes, offline)
