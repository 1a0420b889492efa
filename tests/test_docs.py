import runpy

import click
import pytest

from pegboard.core.errors import ConfigError
from support.command import ROOT, run_pegboard
from support.manual import MODEL, Reader, blocks_of

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if blocks_of(page)]


def follow(page, home, folder):
    reader = Reader(home, folder)
    for block in blocks_of(page):
        try:
            reader.follow(block)
        except Exception as error:
            error.add_note(f"In the example at {page}:{block.line}. See tests/support/manual.py.")
            raise
    reader.finish()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PEGBOARD_HOME", str(tmp_path_factory.mktemp("home")))
        pulled = run_pegboard("models", "pull", "--model", MODEL)
    assert pulled.returncode == 0, pulled.stderr


def test_the_reference_is_what_the_code_gives():
    written = runpy.run_path(ROOT / "scripts" / "reference.py")["page"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == written, "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.model
def test_the_examples_of_a_page_run(page, models, home, tmp_path):
    follow(page, home, tmp_path)


@pytest.mark.parametrize(
    ("language", "text", "failure"),
    [
        ("sh", "false\ntrue", AssertionError),
        ("sh", "pegboard ask hi --jsno  # not run: it is slow", click.NoSuchOption),
        ("sh", "pegboard models lst  # not run: it is slow", click.NoSuchCommand),
        ("sh", "echo pip", AssertionError),
        ("sh", "echo /outside", AssertionError),
        ("python", "import no_such_module", AssertionError),
        ("toml", "max_tools = 0", ConfigError),
        ("toml", "timout = 3", AssertionError),
        ("toml", '[[tools]]\nname = "lonely"', AssertionError),
        ("", "anything", AssertionError),
    ],
)
def test_a_wrong_example_fails(language, text, failure, home, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{language}\n{text}\n```\n")
    with pytest.raises(failure):
        follow(page, home, tmp_path)
