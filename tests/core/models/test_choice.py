import socket
import subprocess
import sys

import msgspec
import pytest

from pegboard.core.config import Config, Settings
from pegboard.core.errors import ModelError
from pegboard.core.events import Notice
from pegboard.core.models.choice import chat_model, embedding_model, pull
from pegboard.core.models.registry import Profile, registry

DEFAULT, FALLBACK = "qwen3.5-4b", "smollm3-3b"


async def choose(**options):
    events = []
    model = await chat_model(Config.load(**options), events.append)
    return model, [f"{event.message} {event.hint}" for event in events if isinstance(event, Notice)]


@pytest.fixture
def unplug(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield lambda: monkeypatch.setenv("HF_ENDPOINT", f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}")


async def test_the_default_comes_with_its_profile(hub):
    content = hub.add_gguf(DEFAULT)
    model, notices = await choose()
    assert (model.name, model.path.read_bytes(), notices) == (DEFAULT, content, [])
    assert (model.profile.format, model.profile.sampling.top_k) == ("qwen3.5", 20)


async def test_a_refusal_is_reported_and_remembered_until_a_pull(hub, config):
    hub.add_gguf(FALLBACK)
    hub.add_minilm()
    model, [notice] = await choose()
    assert model.name == FALLBACK
    assert all(part in notice for part in (DEFAULT, "403", FALLBACK))

    hub.add_gguf(DEFAULT)
    hub.requests.clear()
    assert await choose() == (model, [])
    assert not hub.requests

    await pull(None, config, lambda _: None)
    assert (await choose())[0].name == DEFAULT


async def test_a_hub_that_refuses_everything_settles_nothing(hub):
    with pytest.raises(ModelError, match="smollm2-360m"):
        await choose()
    hub.add_gguf(DEFAULT)
    assert (await choose())[0].name == DEFAULT


async def test_a_named_model_never_falls_back(hub):
    hub.add_gguf(FALLBACK)
    await choose(model=" SmolLM3-3B")
    with pytest.raises(ModelError, match=r"qwen3.5-4b.*403"):
        await choose(model=DEFAULT)


async def test_no_network_is_one_message(hub, config, unplug):
    unplug()
    events = []
    with pytest.raises(ModelError, match="Could not reach") as failure:
        await chat_model(config, events.append)
    assert "network" in failure.value.hint
    assert "secret" not in failure.value.message
    assert not events


@pytest.mark.parametrize("status", [429, 503])
async def test_a_busy_hub_is_not_a_refusal(hub, status):
    hub.status = status
    with pytest.raises(ModelError, match=str(status)):
        await choose()
    assert len(hub.requests) == 1


@pytest.mark.parametrize("offline", [True, False])
async def test_without_a_network_a_model_that_is_here_stands_in(hub, config, unplug, offline):
    hub.add_gguf("lfm3-1.7b")
    await choose(model="lfm3-1.7b")
    unplug()
    model, [notice] = await choose(offline=offline)
    assert model.name == "lfm3-1.7b"
    assert "Using lfm3-1.7b" in notice
    assert not (config.folders.models / "choice.json").exists()


async def test_offline_makes_no_request(hub):
    hub.add_gguf(DEFAULT)
    with pytest.raises(ModelError, match="--offline"):
        await choose(offline=True)
    assert not hub.requests


async def test_any_gguf_path_is_a_model(tmp_path):
    path = tmp_path / "Mine.gguf"
    path.write_bytes(b"GGUF\x03")
    model, _ = await choose(model=str(path))
    assert (model.name, model.path, model.profile) == ("Mine", path, Profile())


@pytest.mark.parametrize(
    ("name", "reason"), [("page.gguf", "not a GGUF"), (".", "not a GGUF"), ("typo", "neither")]
)
async def test_a_bad_path_names_the_choices(tmp_path, name, reason):
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(ModelError, match=reason) as failure:
        await choose(model=str(tmp_path / name))
    assert DEFAULT in failure.value.hint


@pytest.mark.parametrize("record", ["choice.json", f"{DEFAULT}/receipt.json"])
async def test_a_newer_record_is_refused_untouched(hub, config, record):
    hub.add_gguf(DEFAULT)
    hub.add_minilm()
    await choose()
    path = config.folders.models / record
    path.write_text('{"version": 2}')
    for attempt in (choose, lambda: pull(None, config, lambda _: None)):
        with pytest.raises(ModelError, match="newer"):
            await attempt()
    assert path.read_text() == '{"version": 2}'


async def test_the_embedder_key_follows_weights_and_prefixes(hub, config, monkeypatch):
    async def embedder():
        return await embedding_model(config, lambda _: None)

    hub.add_minilm()
    first = await embedder()
    assert await embedder() == first
    first.onnx.unlink()
    hub.add_minilm(b"retrained" * 9000)
    retrained = await embedder()
    entries = registry().embedders
    monkeypatch.setitem(entries, "minilm", msgspec.structs.replace(entries["minilm"], query_prefix="q: "))
    assert len({first.key, retrained.key, (await embedder()).key}) == 3


async def test_an_unknown_embedder_names_the_choices(config):
    with pytest.raises(ModelError, match="No embedder") as failure:
        await embedding_model(Config(config.folders, Settings(embedder=DEFAULT)), lambda _: None)
    assert "minilm" in failure.value.hint


async def test_a_model_that_is_here_needs_no_heavy_import(hub):
    hub.add_gguf(DEFAULT)
    await choose()
    script = """
import asyncio, sys
from pegboard.core.config import Config
from pegboard.core.models.choice import chat_model
asyncio.run(chat_model(Config.load(), print))
print({"httpx", "numpy", "gguf", "filelock"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_every_source_has_a_file_or_a_conversion():
    for entry in registry().entries.values():
        assert entry.sources
        assert all(bool(source.file) != bool(source.convert) for source in entry.sources)
