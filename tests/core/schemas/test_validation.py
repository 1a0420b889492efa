import pytest

from pegboard.core.schemas.validation import argument_fault


@pytest.mark.parametrize(
    ("schema", "good", "bad", "reason"),
    [
        ({"type": "integer"}, 1, "one", "a: 'one' is not of type 'integer'."),
        ({"pattern": "^(?!tmp)[a-z]+$"}, "file", "tmpfile", "does not match"),
        ({"pattern": r"^\p{L}+$"}, "é", "é\n", "does not match"),
        ({"pattern": "^(a|aa)+$"}, "aa", "a" * 80 + "!", "pattern"),
        ({"enum": list(range(5000))}, 4999, -1, "is not one of"),
        ({"maxLength": 50_000}, "a" * 50_000, "a" * 50_001, "too long"),
        ({"anyOf": [{"not": {}}, {"type": "string"}]}, "a", 1, "a: 1"),
        ({"oneOf": [{"required": ["x"]}, {"required": ["y", "z"]}]}, {"x": 1}, {}, "one of: x; y and z"),
        ({"$ref": "#"}, {"a": {}}, {"a": 1}, "a.a: 1 is not of type 'object'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_short_and_names_the_argument(schema, good, bad, reason):
    parameters = {"type": "object", "properties": {"a": schema}}
    assert argument_fault(parameters, {"a": good}) is None
    fault = argument_fault(parameters, {"a": bad})
    assert reason in fault
    assert len(fault) < 250


@pytest.mark.parametrize("schema", [{"$ref": "#/properties/a"}, {"$ref": "#/no"}, {"type": "str"}])
def test_a_faulty_schema_gives_a_reason(schema):
    assert argument_fault({"properties": {"a": schema}}, {"a": "x"}).startswith("The tool's schema")
