"""Addresses, keys, kinds of server and their refusals."""

import base64
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.config import Config
from pegboard.core.engine.conversation import Expectation
from pegboard.core.engine.remote.connect import connect
from pegboard.core.engine.remote.endpoint import address_of
from pegboard.core.engine.remote.failures import fault_in, refusal
from pegboard.core.engine.remote.served import served_model
from pegboard.core.errors import PegboardError
from pegboard.core.events import Notice
from pegboard.core.messages import System, User
from pegboard.core.models.choice import chat_model
from support.chat import Events
from support.remote import HANG, free_port, mock_server, write_entry


async def greet(name, **options):
    config, events = Config.load(model=name, **options), Events()
    engine, _ = await connect(served_model(config), config, events.append)
    async with aclosing(engine):
        conversation = await engine.open([System("Be brief."), User("Hi")])
        assert (await conversation.generate(Expectation(), events.append)).reply.text == "Done."
    return engine, events


async def failure(name, **options):
    with pytest.raises(PegboardError) as caught:
        await greet(name, **options)
    return f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_usual_spellings_are_one_address(path):
    assert address_of(f" HTTP://LocalHost:80{path}#a%40b") == ("http://localhost", "/v1", "", None, "a@b")


@given(st.text("ab1:/#?@[]% ", max_size=6))
def test_a_password_never_shows(noise):
    try:
        shown = repr(address_of(f"http://me:hunter{noise}hunter@localhost/v1"))
    except PegboardError as error:
        shown = error.message + error.hint
    assert "hunter" not in shown


@given(st.text() | st.sampled_from(['{"error": [1]}', '{"detail": 3}', "null", '{"n_ctx": "x"}', "\x1b[2J"]))
def test_any_error_body_gives_a_printable_line(body):
    message = refusal("http://localhost", 400, fault_in(body), "").message
    assert "\n" not in message
    assert "\x1b" not in message


async def test_only_the_named_key_is_sent(mock, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another")
    await greet(mock.url)
    monkeypatch.setenv("PEGBOARD_API_KEY", " usual\n")
    await greet(mock.url)
    assert "BOX_KEY is not set" in await failure(write_entry(home, mock.url, key="BOX_KEY"))
    monkeypatch.setenv("BOX_KEY", "its-own")
    await greet("Box")
    keys = [headers["authorization"] for _, headers, _ in mock.requests]
    assert list(dict.fromkeys(keys)) == [None, "Bearer usual", "Bearer its-own"]


async def test_secrets_stay_out_of_messages(mock, home, monkeypatch):
    mock.replies = [(401, {"error": {"message": "Wrong key: sk-secret"}})] * 2
    told = [await failure(mock.url.replace("//", "//me:sk-secret@"))]
    assert mock.requests[0][1]["authorization"] == f"Basic {base64.b64encode(b'me:sk-secret').decode()}"
    told += [await failure(write_entry(home, mock.url, key="sk-secret"))]
    for key in ("sk-secret", "sk-secret\nx"):
        monkeypatch.setenv("PEGBOARD_API_KEY", key)
        told += [await failure(mock.url)]
    with pytest.raises(PegboardError, match="needs a local one") as caught:
        await chat_model(Config.load(model=mock.url.replace("//", "//me:sk-secret@")), Events().append)
    assert "Wrong key: ${PEGBOARD_API_KEY}" in told[2]
    assert "sk-secret" not in f"{told} {caught.value.message}"


async def test_a_redirect_is_not_followed(mock):
    with mock_server() as other:
        mock.replies = [(307, "", {"location": f"{other.url}/v1/chat/completions"})]
        assert "not followed" in await failure(mock.url)
    assert not other.requests


async def test_a_busy_server_is_tried_again_within_limits(mock):
    mock.replies = [(429, {"error": "slow down"}, {"retry-after": "0"}), (503, "<html>")]
    _, events = await greet(mock.url)
    assert [notice.hint for notice in events.of(Notice)] == ["Trying again."]
    mock.replies = [(429, "", {"retry-after": "3600"}), (429, {"error": {"code": "insufficient_quota"}})]
    assert "wait 3600 s" in await failure(mock.url)
    assert "account's limits" in await failure(mock.url)
    assert len(mock.prompts) == 5


async def test_faults_name_their_remedy(mock, home):
    mock.replies = [[HANG], (400, {"error": {"message": "big does not support tools"}}), ["data: <html>"]]
    assert "sent nothing for 1 s" in await failure(write_entry(home, mock.url, timeout=1))
    assert 'mode = "guided"' in await failure(mock.url)
    assert "OpenAI-compatible" in await failure(mock.url)
    assert "Check the URL" in await failure(f"{mock.url}/api")
    assert "Start the server" in await failure(f"http://127.0.0.1:{free_port()}")


async def test_one_of_several_models_is_named(mock, home):
    mock.routes["/v1/models"] = {"data": [{"id": "one:latest"}, {"id": "org/Two"}]}
    assert "one of: one:latest, org/Two" in await failure(mock.url)
    assert "no model named three" in await failure(f"{mock.url}#three")
    _, events = await greet(f"{mock.url}#one")
    await greet(write_entry(home, mock.url, model="org/two"))
    assert [prompt["model"] for prompt in mock.prompts] == ["one:latest", "org/Two"]
    assert "4,096 tokens are assumed" in events.of(Notice)[0].message


async def test_ollama_tells_its_context_and_whether_it_relays(mock):
    mock.routes = {
        "/v1/models": {"data": [{"id": "m:latest", "owned_by": "library"}]},
        "/api/show": {"capabilities": ["completion"]},
        "/api/generate": {},
        "/api/ps": {"models": [{"name": "m:latest", "context_length": 2048}]},
    }
    engine, _ = await greet(mock.url, offline=True)
    assert (engine.mode, engine.context, engine.elsewhere) == ("guided", 2048, "")
    mock.routes["/api/show"] = {"capabilities": ["tools"], "remote_host": "https://cloud.invalid:443"}
    assert "cloud.invalid" in await failure(mock.url, offline=True)


async def test_offline_refuses_another_machine(mock, far_away):
    assert "--offline" in await failure(mock.url, offline=True)
    assert not mock.requests


async def test_a_proxy_serves_only_other_machines(mock, monkeypatch, request):
    with mock_server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        await greet(mock.url)
        request.getfixturevalue("far_away")
        await greet(mock.url)
    assert (len(mock.prompts), len(proxy.prompts)) == (1, 1)
