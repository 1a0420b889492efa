import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard.core.manifests.limits import ManifestError
from pegboard.core.manifests.yaml_documents import load

TEXTS = st.text("ab :-#*&\n'é", max_size=6) | st.sampled_from(["null", "true", "12", "1.5", "<<"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3)
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(VALUES, st.booleans())
def test_what_pyyaml_writes_is_read_back(value, flow):
    twice = [value, value]  # the second is written as an alias
    assert load(yaml.safe_dump(twice, default_flow_style=flow)) == twice


def test_keys_are_text_and_merges_give_way():
    text = "a: &a {200: x, true: y}\nb: {200: !!str 1, <<: [*a, {true: z, null: 0123}]}"
    assert load(text)["b"] == {"200": "1", "true": "y", "null": "0123"}


@pytest.mark.parametrize(
    "text", ["a: *b", "a: {{b}}", "a: {<<: 1}", "a: !!python/tuple [1]", "a: !env B", "---\nb: 1"]
)
def test_a_fault_names_its_line(text):
    with pytest.raises(ManifestError, match="Not valid YAML") as caught:
        load(f"first: 1\n{text}")
    assert caught.value.line == 2
