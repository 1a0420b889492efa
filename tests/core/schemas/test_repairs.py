import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard.core.schemas.keywords import VALUES
from pegboard.core.schemas.repairs import repaired
from pegboard.core.schemas.validation import argument_fault, schema_fault
from support.toolbox import call_once, entry

DRAFT_4 = "http://json-schema.org/draft-04/schema#"


@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        ({"type": "int"}, 1, "1"),
        ({"type": "float", "description": None}, 1.5, "1"),
        ({"type": "dict", "properties": None, "required": None}, {}, []),
        ({"type": ["String", None]}, None, 1),
        ({"type": "List[str]", "items": "str"}, ["a"], [1]),
        ({"type": "any", "maxLength": "2"}, 7, "abc"),
        ("string", "a", 1),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"properties": {"b": {"required": True}, "c": {"required": False}}}, {"b": 1}, {"c": 1}),
        ({"required": ["b", "b"]}, {"b": 1}, {}),
        ({"type": "string", "enum": ["x"], "nullable": True}, None, "y"),
        ({"type": "string", "x-nullable": True}, None, 1),
        ({"anyOf": [{"type": "string"}, {"type": "integer"}], "nullable": True}, None, 1.5),
        ({"items": [{"type": "string"}, {"$ref": "#/properties/a/items/0"}]}, ["a", "b", 1], ["a", 1]),
        ({"dependencies": {"b": ["c"]}}, {"b": 1, "c": 1}, {"b": 1}),
        ({"type": "array", "enum": ["x", "y"]}, ["y"], ["z"]),
        ({"type": "integer", "enum": ["1", "2"]}, "1", "3"),
        ({"properties": {"b": {}}, "required": ["b", "gone"], "additionalProperties": False}, {"b": 1}, {}),
        ({"$ref": "#/$defs/gone", "type": "string"}, "a", 1),
        ({"pattern": r"^(?<x>[^])\k<x>\u{1F600}\cJ[\w-.]$"}, "aa😀\n.", "ab😀\n."),
        ({"pattern": "/^abc$/i"}, "ABC", "abcd"),
        ({"pattern": "(", "type": "string"}, "a", 1),
        ({"type": "object", "patternProperties": {r"\p{L}": {}}, "additionalProperties": False}, {"é": 1}, 1),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.parametrize("top", [{}, {"$schema": DRAFT_4, "type": "Object"}], ids=["today", "draft 4"])
def test_the_evident_meaning_is_kept(top, written, good, bad):
    schema = repaired(top | {"properties": {"a": written}})
    assert schema_fault(schema) is None
    assert argument_fault(schema, {"a": good}) is None
    assert argument_fault(schema, {"a": bad}).startswith("a")


def test_a_valid_schema_is_left_as_it_is():
    named_like_keywords = {"type": {"const": None}, "required": True, "items": {"items": [{"default": None}]}}
    schema = {
        "$schema": DRAFT_4.replace("4", "7"),
        "type": "object",
        "properties": named_like_keywords,
        "x-y": 1,
    }
    assert repaired(schema) == schema


async def test_a_manifest_with_a_slip_in_its_schema_runs_and_is_still_checked(tmp_path):
    parameters = {"type": "dict", "properties": {"n": {"type": "int", "required": True}}, "required": None}
    tool = entry(parameters=parameters, command=["echo", "{n}"])
    assert (await call_once(tmp_path, tool, n=3)).content.strip() == "3"
    assert "'n' is a required property" in (await call_once(tmp_path, tool)).content


NESTING = ["properties", "items", "anyOf", "not", "$defs", "patternProperties", "additionalProperties"]
KEYS = st.sampled_from([*VALUES, *NESTING * 3, "dependencies", "prefixItems", "nullable", "$schema"])
JUNK = st.recursive(
    st.sampled_from(
        [None, True, False, -1, 2.5, "", "int", "array", "#/a", "(", "\ud800", DRAFT_4, float("nan")]
    ),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=300)
@given(JUNK, st.sampled_from([{}, {"$schema": DRAFT_4.replace("4", "7")}]))
def test_anything_becomes_the_valid_schema_of_an_object(junk, top):
    for written in (junk, top | {"properties": {"a": junk}}):
        before = copy.deepcopy(written)
        schema = repaired(written)
        assert (schema["type"], type(schema["properties"]), schema_fault(schema)) == ("object", dict, None)
        assert repr(written) == repr(before)
