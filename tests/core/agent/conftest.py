import pytest

from support.chat import write_everyday
from support.remote import mock_server
from support.scripted import KINDS, script_the_model
from support.speakers import Local, Served


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_everyday(tmp_path / "plugins")


@pytest.fixture
def native(monkeypatch):
    return script_the_model(monkeypatch, "native")


@pytest.fixture
def guided(monkeypatch):
    return script_the_model(monkeypatch, "guided")


@pytest.fixture
def assisted(monkeypatch):
    return script_the_model(monkeypatch, "assisted")


@pytest.fixture(params=["assisted", "guided"])
def small(request, monkeypatch):
    return script_the_model(monkeypatch, request.param)


@pytest.fixture(params=KINDS)
def model(request, monkeypatch):
    return script_the_model(monkeypatch, request.param)


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with mock_server() as mock:
        yield Served(mock)


@pytest.fixture(params=["local", "served"])
def either(request):
    """A model that needs no help, here or on a server."""
    if request.param == "served":
        return request.getfixturevalue("served")
    return Local(request.getfixturevalue("native"))
