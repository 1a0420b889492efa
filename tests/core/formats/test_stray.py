import json
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pegboard.core.formats.stray import opening_pattern, read_stray

SCHEMAS = {"weather": {"properties": {"city": {}, "days": {}}}}
STARTS = ["weather(", "call_tool(", '{"name": "weather", "arguments": ', '[{"function": {', '{"arguments": ']
PIECES = [*"(){}[],:='\"\\\n\0*-#é\ud800", "city", "1", "1e999", "1j", "NaN", "null", '"name"', "b''", "x.y"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


def read(text):
    return read_stray(text, opening_pattern(SCHEMAS).search(text).start("body"), SCHEMAS)


@given(VALUES)
def test_any_value_is_read_as_it_was_written(value):
    as_json = json.dumps({"name": "weather", "arguments": {"city": value}})
    for text in (as_json, f"weather({value!r})", f"```\nweather(city={value!r})\n```"):
        assert read(text) == ([("weather", {"city": value})], len(text))


@pytest.mark.filterwarnings("error")
@settings(max_examples=500)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
@example(STARTS[0], "[" * 5000 + ")")
@example(STARTS[0], "-" * 5000 + "1)")
@example(STARTS[0], "{[]: 1})")
@example(STARTS[0], r'"\ud800")')
@example(STARTS[2], "[" * 5000)
@example(STARTS[2], '"{\\"city\\": NaN}"}')
def test_junk_is_refused_or_gives_calls_that_can_be_stored(start, rest):
    calls = []
    with suppress(ValueError):
        calls, _ = read(start + rest)
    assert json.dumps(calls, allow_nan=False, ensure_ascii=False).encode()
