import asyncio

import pytest

from pegboard.core.errors import ModelError
from pegboard.core.events import Notice, Progress
from pegboard.core.models.choice import chat_model, embedding_model, pull

NAME = "qwen3.5-4b"


def ignore(event):
    pass


async def fetched(config, emit=ignore):
    return (await chat_model(config, emit)).path.read_bytes()


async def interrupt(hub, config):
    """Cancel a download once its first 100,000 bytes are on disk."""
    hub.most_bytes = 100_000
    hub.released.clear()
    events = []
    task = asyncio.create_task(fetched(config, events.append))
    while not any(path.stat().st_size > 90_000 for path in config.folders.models.rglob("*.part")):
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    hub.most_bytes = None
    hub.released.set()
    assert events[-1].finished
    return next(config.folders.models.rglob("*.part"))


async def test_progress_runs_from_nothing_to_the_whole(hub, config):
    size = len(hub.add_gguf(NAME))
    events = []
    await fetched(config, events.append)
    assert events[0] == Progress("download", NAME, 0, size)
    assert events[-1] == Progress("download", NAME, size, size, finished=True)
    assert {path.name for path in (config.folders.models / NAME).iterdir()} == {"model.gguf", "receipt.json"}


async def test_dropped_connections_resume(hub, config):
    content = hub.add_gguf(NAME)
    hub.most_bytes = 70_000
    assert await fetched(config) == content
    assert hub.ranges == [None, *(f"bytes={70_000 * step}-" for step in range(1, 5))]


async def test_a_download_that_gets_nowhere_stops(hub, config):
    hub.add_gguf(NAME)
    hub.most_bytes, hub.honours_ranges = 70_000, False
    with pytest.raises(ModelError, match="breaking off"):
        await fetched(config)


@pytest.mark.parametrize("honours_ranges", [True, False])
async def test_a_cancelled_download_is_taken_up(hub, config, honours_ranges):
    content = hub.add_gguf(NAME)
    held = (await interrupt(hub, config)).stat().st_size
    hub.honours_ranges = honours_ranges
    assert await fetched(config) == content
    assert hub.ranges == [None, f"bytes={held}-"]


async def test_a_damaged_beginning_is_fetched_again(hub, config):
    content = hub.add_gguf(NAME)
    (await interrupt(hub, config)).write_bytes(bytes(1000))
    assert await fetched(config) == content


async def test_revisions_are_not_joined(hub, config):
    content = hub.add_gguf(NAME) + b"more"
    await interrupt(hub, config)
    hub.files = dict.fromkeys(hub.files, content)
    assert await fetched(config) == content
    assert hub.ranges == [None, None]


@pytest.mark.parametrize("weights", [b"small file", b"large file" * 5000], ids=["sha1", "sha256"])
async def test_altered_bytes_are_discarded(hub, config, weights):
    hub.add_minilm(weights)
    hub.corrupts = True
    with pytest.raises(ModelError, match=r"model_quantized.onnx.*checksum"):
        await embedding_model(config, ignore)
    assert not list(config.folders.models.rglob("model.onnx*"))


async def test_a_sign_in_page_is_not_a_model(hub, config):
    hub.status = 200
    with pytest.raises(ModelError, match="cannot be verified"):
        await fetched(config)


async def test_a_model_too_large_for_the_disk_is_not_started(hub, config):
    hub.add_gguf(NAME)
    hub.claimed_size = 10**18
    with pytest.raises(ModelError, match="MB free") as failure:
        await fetched(config)
    assert "PEGBOARD_MODELS" in failure.value.hint
    assert not hub.ranges


async def test_two_at_once_download_once(hub, config):
    content = hub.add_gguf(NAME)
    events = []
    assert await asyncio.gather(*(fetched(config, events.append) for _ in range(2))) == [content, content]
    assert hub.ranges == [None]
    assert any(isinstance(event, Notice) and "Waiting" in event.message for event in events)


@pytest.mark.parametrize("damage", [lambda whole: whole[:-1], lambda whole: bytes(len(whole))])
async def test_a_damaged_model_names_its_remedy(hub, config, damage):
    content = hub.add_gguf(NAME)
    (await chat_model(config, ignore)).path.write_bytes(damage(content))
    with pytest.raises(ModelError, match="damaged") as failure:
        await fetched(config)
    assert f"pegboard models pull {NAME}" in failure.value.hint


async def test_a_pull_repairs_one_wrong_byte_and_leaves_a_good_file_alone(hub, config):
    content = hub.add_gguf(NAME)
    (await chat_model(config, ignore)).path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    await pull(NAME, config, ignore)
    assert await fetched(config) == content
    hub.requests.clear()
    await pull(NAME, config, ignore)
    assert not hub.requests
