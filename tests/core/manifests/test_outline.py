import json

import pytest
import tomlkit
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.manifests.outline import outline

TEXT = st.text("a.#/[]{}=:,'\"\\ \né", max_size=5)
VALUES = st.recursive(
    TEXT | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=10,
)
WRITERS = {".json": lambda value: json.dumps(value, indent=1), ".toml": tomlkit.dumps, ".yaml": yaml.dump}


def places(value, place=()):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return {place}.union(*(places(member, (*place, key)) for key, member in members))


@pytest.mark.parametrize("suffix", WRITERS)
@given(value=VALUES)
def test_every_key_and_item_is_found_on_a_line(suffix, value):
    document = {"first": value, "last": {"sought": 1}}
    text = WRITERS[suffix](document)
    lines = outline(text, suffix)
    assert lines.keys() | {()} == places(document)
    assert "sought" in text.split("\n")[lines["last", "sought"] - 1]
