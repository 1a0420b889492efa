"""Finding out what a server is, which model is meant and how much it can hold."""

import hashlib
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from pegboard.core.engine.remote.failures import RefusedError
from pegboard.core.engine.remote.server import Server
from pegboard.core.errors import ModelError
from pegboard.core.text import one_line, printable

ASSUMED_CONTEXT = 4096
_NAMES_SHOWN = 12


class _Model(Struct):
    id: str
    owned_by: str | None = None
    aliases: list[str] | None = None
    max_model_len: int | None = None  # vLLM's
    context_length: int | None = None


class _Models(Struct):
    data: list[_Model] | None


class _Settings(Struct):
    n_ctx: int = 0


class Props(Struct):
    """What llama-server says of its model."""

    default_generation_settings: _Settings
    model_path: str = ""
    chat_template: str = ""
    chat_template_caps: dict[str, Any] = {}
    bos_token: str = ""
    eos_token: str = ""

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.model_path} {self.chat_template}".encode()).hexdigest()[:16]


class _Shown(Struct):
    capabilities: list[str]
    remote_host: str = ""


class _Running(Struct):
    id: str = field(name="name")
    context_length: int | None = None


class _Processes(Struct):
    models: list[_Running]


class Served(NamedTuple):
    server: Server
    model: str
    kind: Literal["llama-server", "ollama", "vllm", "other"]
    context: int  # 0 if the server does not say
    takes_tools: bool = True
    props: Props | None = None
    relayed_to: str = ""  # Ollama passes requests for its cloud's models on

    @property
    def elsewhere(self) -> str:
        return self.server.elsewhere or self.relayed_to


async def probe(server: Server, wanted: str) -> Served:
    listed = (await server.ask(f"{server.openai}/models", None, _Models)).data or []
    model = _chosen(listed, wanted, server.origin)
    if model.owned_by == "vllm":
        return Served(server, model.id, "vllm", model.max_model_len or 0)
    if model.owned_by == "llamacpp":
        props = await props_of(server, model.id)
        size, caps = props.default_generation_settings.n_ctx, props.chat_template_caps
        return Served(server, model.id, "llama-server", size, bool(caps.get("supports_tools")), props)
    with suppress(RefusedError):
        return await _ollama(server, model.id)
    return Served(server, model.id, "other", model.max_model_len or model.context_length or 0)


async def props_of(server: Server, model: str) -> Props:
    return await server.ask(f"{server.root}/props", None, Props, model=model)


async def _ollama(server: Server, model: str) -> Served:
    """It cuts a prompt that is too long and says nothing, and it tells its context only once loaded."""
    shown = await server.ask(f"{server.root}/api/show", {"model": model}, _Shown)
    size, takes_tools = 0, "tools" in shown.capabilities
    if shown.remote_host:
        host = printable(one_line(shown.remote_host.rpartition("/")[2] or shown.remote_host, 80))
        return Served(server, model, "ollama", size, takes_tools, relayed_to=host)
    with suppress(RefusedError):  # its cloud has neither route
        await server.ask(f"{server.root}/api/generate", {"model": model, "stream": False}, dict)
        running = (await server.ask(f"{server.root}/api/ps", None, _Processes)).models
        size = next((each.context_length or 0 for each in running if each.id == model), 0)
    return Served(server, model, "ollama", size, takes_tools)


def _chosen(listed: list[_Model], wanted: str, origin: str) -> _Model:
    if not listed:
        raise ModelError(f"{origin} serves no model.", "Load or pull one there.")
    if not wanted and len(listed) == 1:
        return listed[0]
    for spelling in (wanted, f"{wanted}:latest"):
        for model in listed:
            if spelling.casefold() in (name.casefold() for name in (model.id, *(model.aliases or ()))):
                return model
    names = [printable(one_line(model.id, 80)) for model in listed[:_NAMES_SHOWN]]
    more = f" and {len(listed) - len(names)} more" if len(listed) > len(names) else ""
    problem = f"has no model named {wanted}" if wanted else "serves several models"
    raise ModelError(f"{origin} {problem}.", f"End the URL with # and one of: {', '.join(names)}{more}.")
