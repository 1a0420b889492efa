import pytest

from support.toolbox import calling


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


@pytest.fixture
async def call(here):
    """Calls a bundled tool, with approval given."""
    async with calling() as call:
        yield call
