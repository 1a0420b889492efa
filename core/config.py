"""Where things live, and the user's settings."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import platformdirs
from msgspec import Meta, Struct, field

from pegboard.core.errors import ConfigError
from pegboard.core.serve_settings import ServeSettings

PACKAGE = Path(__file__).parent.parent
SETTINGS_VERSION = 1
OFFLINE_VARIABLE = "PEGBOARD_OFFLINE"  # tells a tool's process about --offline
READABLE_VARIABLE = "PEGBOARD_READABLE"  # tells it, as JSON, the trusted skills that its call names
S = TypeVar("S", bound=Struct)
PromptName = Literal["example", "instructed", "brief"]
Lean = Annotated[float, Meta(ge=-20, le=20)]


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
    def resident(self) -> Path:
        return self.cache / "resident"

    @property
    def settings(self) -> Path:
        return self.config / "settings.toml"

    @property
    def own_models(self) -> Path:
        return self.config / "models.toml"

    @property
    def calibrations(self) -> Path:
        return self.data / "calibrations.json"

    @property
    def chats(self) -> Path:
        return self.data / "chats.sqlite"

    @property
    def history(self) -> Path:
        return self.data / "history.jsonl"


def inherited_variables(offline: bool) -> dict[str, str]:
    """The environment in which a child process finds the same folders, from any working folder."""
    folders = Folders.find()
    home = {"PEGBOARD_HOME": str(folders.config)} if os.environ.get("PEGBOARD_HOME") else {}
    return home | {"PEGBOARD_MODELS": str(folders.models.absolute()), OFFLINE_VARIABLE: str(int(offline))}


class SamplingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """For prose; calls are always written greedily. What is left out stays as in the model's entry."""

    temperature: Annotated[
        Annotated[float, Meta(ge=0, le=5)] | None, Meta(description="0 always takes the likeliest token.")
    ] = None
    top_p: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(description="Samples among the likeliest tokens that add up to this probability."),
    ] = None
    top_k: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(description="Samples among this many of the likeliest tokens."),
    ] = None
    presence_penalty: Annotated[
        Annotated[float, Meta(ge=-2, le=2)] | None,
        Meta(description="Above 0, counts against tokens that the reply has already used."),
    ] = None


class ModelSettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How tools reach one model. What is left out stays as in its entry."""

    mode: Annotated[
        Literal["native", "guided"] | None,
        Meta(description="`native`: the model chooses the tool. `guided`: retrieval does."),
    ] = None
    layout: Annotated[
        Literal["append", "head"] | None,
        Meta(description="`append` adds tools to the chat. `head` puts them in the system prompt."),
    ] = None
    assist: Annotated[bool | None, Meta(description="Switches the help for small models on or off.")] = None
    prompt: Annotated[
        PromptName | None,
        Meta(description="`instructed` explains tools, `example` also shows a call, `brief` does neither."),
    ] = None
    lean: Annotated[
        Lean | None, Meta(description="Above 0, favours starting a call when a tool is on offer.")
    ] = None
    projector: Annotated[
        str | None, Meta(description="The path of the GGUF with which it sees images. Empty for none.")
    ] = None


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The content of `settings.toml`."""

    version: Annotated[int, Meta(description="The version of this file's format.")] = SETTINGS_VERSION
    model: Annotated[
        str | None, Meta(description="The chat model: a listed name, `hf:owner/repo:quant`, a path or a URL.")
    ] = None
    embedder: Annotated[str | None, Meta(description="The listed model that finds tools.")] = None
    context_size: Annotated[
        Annotated[int, Meta(ge=1024, le=2**24)] | None,
        Meta(description="The context in tokens, instead of as much as fits in memory, up to 32,768."),
    ] = None
    gpu_layers: Annotated[
        Annotated[int, Meta(ge=0, le=9999)] | None,
        Meta(description="How many of the model's layers go to the GPU, instead of as many as fit."),
    ] = None
    max_tools: Annotated[
        int, Meta(ge=1, le=20, description="The most tools that retrieval offers in a turn.")
    ] = 5
    threads: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None,
        Meta(description="The chat model's threads, instead of one for each usable core."),
    ] = None
    read_ahead: Annotated[bool, Meta(description="The model reads the likely tools while you type.")] = True
    speculation: Annotated[
        bool, Meta(description="The model checks guesses at its next tokens in one batch, to write faster.")
    ] = True
    often_used_tools: Annotated[
        int,
        Meta(ge=0, le=32, description="How many of the tools that you call most stay read, in new chats."),
    ] = 8
    write_examples: Annotated[
        bool, Meta(description="An idle model on mains power writes examples for the tools that have none.")
    ] = True
    self_test: Annotated[
        bool, Meta(description="A model is tested at its first use, to choose how it is prompted.")
    ] = True
    thinking: Annotated[bool, Meta(description="Lets a model that can think do so.")] = False
    saved_state_mb: Annotated[
        int, Meta(ge=0, description="The cap on saved model states, in megabytes. 0 saves none.")
    ] = 2048
    deny: Annotated[
        tuple[str, ...], Meta(description="Plugins and tools that never run. `*` matches any text.")
    ] = ()
    ask: Annotated[tuple[str, ...], Meta(description="Plugins and tools that ask before every call.")] = ()
    allow: Annotated[tuple[str, ...], Meta(description="Plugins and tools that run unasked.")] = ()
    enable: Annotated[
        tuple[str, ...], Meta(description="Plugins that are off until they are named here.")
    ] = ()
    folders: Annotated[
        tuple[Annotated[str, Meta(min_length=1)], ...],
        Meta(description="What the bundled tools may reach besides the working folder."),
    ] = ()
    roots: Annotated[
        dict[str, bool], Meta(description="Whether an MCP server is told the folders in reach, as `[roots]`.")
    ] = {}
    plugins: Annotated[
        dict[str, dict[str, Any]], Meta(description="Each plugin's own settings, as `[plugins.NAME]`.")
    ] = {}
    system_prompt: Annotated[
        str | None, Meta(description="What the model is told first, instead of Pegboard's own text.")
    ] = None
    theme: Annotated[str | None, Meta(description="The name of the screen's colour theme.")] = None
    sampling: Annotated[SamplingSettings, Meta(description="How prose is sampled, as `[sampling]`.")] = (
        SamplingSettings()
    )
    models: Annotated[
        dict[str, ModelSettings], Meta(description='How tools reach one model, as `[models."NAME"]`.')
    ] = {}
    serve: Annotated[ServeSettings, Meta(description="For `pegboard serve`, as `[serve]`.")] = ServeSettings()
    resident: Annotated[bool, Meta(description="`ask` leaves its model loaded for the next `ask`.")] = False
    resident_minutes: Annotated[
        float, Meta(gt=0, le=10_080, description="How long that model stays loaded with nothing to do.")
    ] = 10

    @classmethod
    def read(cls, path: Path) -> "Settings":
        return converted(read_table(path, SETTINGS_VERSION), cls, path)


def read_table(path: Path, version: int) -> dict[str, Any]:
    """A TOML file of the user's, which need not exist."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}.", "Correct the file, saved as UTF-8.") from error
    if table.get("version", version) != version:
        raise ConfigError(f"{path} is for another version of Pegboard.", "Upgrade Pegboard.")
    return table


def converted(table: dict[str, Any], kind: type[S], path: Path) -> S:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        from pegboard.core.settings_mistakes import first_mistake

        message, hint = first_mistake(table, kind) or (f"{error}.", "Correct the file.")
        raise ConfigError(f"{path}: {message}", hint) from error


class Config(Struct, frozen=True):
    """One process's settings and options."""

    folders: Folders
    settings: Settings = field(default_factory=Settings)
    plugins: tuple[Path, ...] = ()  # replaces the bundled and the user's folders
    yes: bool = False
    offline: bool = False
    system: str | None = None  # a persona's name or a text, for the chats that this process starts
    keeps_model: bool = False  # for Pegboard's own `ask --resident`; it may change

    @classmethod
    def load(
        cls,
        *,
        model: str | None = None,
        plugins: tuple[Path, ...] = (),
        yes: bool = False,
        offline: bool = False,
        system: str | None = None,
    ) -> "Config":
        """The user's settings, with the options of the same names on the command line."""
        folders = Folders.find()
        settings = Settings.read(folders.settings)
        config = cls(folders, settings, tuple(folder.absolute() for folder in plugins), yes, offline, system)
        return config.with_settings(model=model) if model else config

    def with_settings(self, **changes: Any) -> "Config":
        """A copy with other settings, for this process only."""
        return msgspec.structs.replace(self, settings=msgspec.structs.replace(self.settings, **changes))
