"""A model is tested once, and then prompted in the way that suited it."""

import asyncio
import json

import pytest

from pegboard.core.agent.prompts import head_for
from pegboard.core.agent.steps import Setup
from pegboard.core.assistant import Assistant
from pegboard.core.config import Config
from pegboard.core.engine import local
from pegboard.core.errors import EngineError
from pegboard.core.events import Error, Notice
from pegboard.core.models.choice import embedding_model
from support import hub as hubs
from support import llama_source
from support.chat import Events, write_everyday
from support.plugins import write_files, write_settings
from support.remote import dispatches, mock_server, says
from support.sample_requests import case_in, right_reply
from support.scripted import ScriptedProcess, script_the_model
from support.suites import invoke

hub = hubs.hub
REHEARSED = head_for(Setup("native"), ()).rehearsal[0].text


@pytest.fixture
def start(tmp_path):
    """Starts as the screen does, and gives the notices and the prompt of one greeting."""

    async def run(model=None):
        config, events = Config.load(model=model, plugins=(write_everyday(tmp_path / "plugins"),)), Events()
        async with Assistant(config, events.append) as assistant:
            assistant.first_use.runs_test = True
            await assistant.start(live=False)
            assert await assistant.ask("hello")
            prompt = await assistant.prompt_text()
        assert not events.of(Error)
        return " ".join(f"{each.message} {each.hint}" for each in events.of(Notice)), prompt

    return run


def misled_by_the_rehearsal(prompt):
    return "No idea." if REHEARSED in prompt else right_reply(prompt)


@pytest.fixture
def model(monkeypatch):
    process = script_the_model(monkeypatch)
    process.otherwise = misled_by_the_rehearsal
    return process


@pytest.fixture
async def embedder(config):
    return (await embedding_model(config, lambda event: None)).onnx.parent


@pytest.mark.embedder
@pytest.mark.parametrize("kind", ["listed", "path"])
async def test_a_local_model_is_tested_once_and_keeps_its_prompt(
    embedder, hub, start, tmp_path, monkeypatch, kind
):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / embedder.name).symlink_to(embedder)
    (own := tmp_path / "own.gguf").write_bytes(hub.add_gguf("smollm3-3b"))
    process, name = (
        ScriptedProcess(llama_source.template("HuggingFaceTB-SmolLM3-3B.jinja")),
        "smollm3-3b" if kind == "listed" else str(own),
    )
    process.otherwise = lambda prompt: misled_by_the_rehearsal(prompt).replace("[", "\n").replace("]", "\n")
    monkeypatch.setattr(local, "EngineProcess", process.load)
    told, prompt = await start(name)
    assert "passed its self-test" in told and REHEARSED not in prompt
    process.prompts.clear()
    assert await start(name) == ("", prompt)
    assert len(process.prompts) == 1


async def test_a_server_is_tested_once_and_keeps_its_prompt(start, monkeypatch):
    def needs_the_rehearsal(body):
        prompt = json.dumps(body)
        return right_reply(prompt * (REHEARSED in prompt), dispatches, says("No idea."))

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with mock_server() as mock:
        mock.otherwise = needs_the_rehearsal
        told, prompt = await start(mock.url)
        assert "passed its self-test" in told and REHEARSED in prompt
        mock.requests.clear()
        assert await start(mock.url) == ("", prompt)
        assert len(mock.prompts) == 1


async def test_the_settings_come_before_the_stored_result(model, start, home):
    assert REHEARSED not in (await start())[1]
    write_settings(home, '[models.scripted]\nprompt = "example"')
    assert REHEARSED in (await start())[1]


async def test_a_model_that_fails_is_named_once_with_what_to_try(model, start):
    model.otherwise = "No idea."
    told, _ = await start()
    assert "scripted failed its self-test" in told and "--model smollm3-3b" in told
    assert (await start())[0] == ""


async def test_a_test_that_breaks_off_leaves_the_model_usable_and_runs_again(model, start):
    model.replies = [EngineError("It stopped.", "Try again.")]
    assert "not finished. It stopped." in (await start())[0]
    assert "passed" in (await start())[0]


async def test_the_setting_switches_the_test_off(model, start, home):
    write_settings(home, "self_test = false")
    assert (await start())[0] == ""
    assert not any(map(case_in, model.prompts))


@pytest.mark.parametrize(
    ("content", "told"),
    [('{"version": 1, "models": {"a', "cannot be read"), ('{"version": 2, "models": []}', "newer version")],
)
async def test_a_file_that_cannot_be_used_is_named_once_and_left_alone(model, start, home, content, told):
    write_files(home, {"calibrations.json": content})
    assert (await start())[0].count(told) == 1
    assert (home / "calibrations.json").read_text() == content


def test_ask_says_once_that_the_test_has_not_run_and_the_screen_still_runs_it(model, start, tmp_path):
    folder = write_everyday(tmp_path / "plugins")
    said = [invoke("ask", "hello", "--plugins", folder).stderr for _ in range(2)]
    assert ["has not had its self-test" in each for each in said] == [True, False]
    assert len(model.prompts) == 2
    assert "passed" in asyncio.run(start())[0]
