import pytest

from support.chat import write_everyday
from support.scripted import script_the_model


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


@pytest.fixture(params=["native", "guided"])
def model(request, monkeypatch):
    return script_the_model(monkeypatch, request.param)
