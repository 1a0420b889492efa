import tomllib

import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator

from pegboard.core.catalogue.catalogue import BUNDLED
from pegboard.core.manifests.editor_schema import manifest_schema
from pegboard.tui.cli.plugin_check import schema
from support.toolbox import entry

VALIDATOR = Draft7Validator(manifest_schema())


def test_the_committed_schema_is_current():
    committed = (BUNDLED.parent / "docs/manifest.schema.json").read_text()
    assert CliRunner().invoke(schema).stdout == committed, (
        "Run: pegboard plugins schema > docs/manifest.schema.json"
    )
    Draft7Validator.check_schema(VALIDATOR.schema)


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*/plugin.toml")), ids=lambda path: path.parent.name)
def test_a_bundled_manifest_is_accepted(path):
    VALIDATOR.validate(tomllib.loads(path.read_text()))


def test_an_overlay_and_keys_of_ones_own_are_accepted():
    VALIDATOR.validate({"extends": "clock", "x-note": 1, "tools": [{"name": "*", "tags": ["time"]}]})


@pytest.mark.parametrize(
    "tool",
    [
        entry(timout=3),
        entry(effect="raed"),
        entry(command="ls"),
        entry(command=["ls"], python="a.py:f"),
        {"name": "t", "command": ["ls"]},
    ],
)
def test_a_mistake_is_refused(tool):
    assert VALIDATOR.is_valid({"tools": [entry()]})
    assert not VALIDATOR.is_valid({"tools": [tool]})
