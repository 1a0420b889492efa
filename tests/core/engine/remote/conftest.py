import os

import pytest

from support.chat import write_everyday
from support.remote import mock_server


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower() in ("http_proxy", "all_proxy", "no_proxy", "pegboard_api_key"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("pegboard.core.engine.remote.server.FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def mock():
    with mock_server() as server:
        yield server


@pytest.fixture
def everyday(tmp_path):
    return write_everyday(tmp_path / "plugins")


@pytest.fixture
def far_away(monkeypatch):
    """Loopback counts as another machine."""
    monkeypatch.setattr("pegboard.core.engine.remote.endpoint.is_local", lambda origin: False)
