import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.manifests.hints import with_hints
from pegboard.core.manifests.manifest import read_manifest
from pegboard.core.schemas.validation import schema_fault
from support.toolbox import write_plugin

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
TYPES = """
raise SystemExit("this must never run")
LIMIT = 10
Unit = Literal["km", "mi"]
Loop = list[Loop] | dict[str, Loop]
class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"
    def shade(self): ...
class Side(StrEnum):
    LEFT = auto()
class Point(TypedDict):
    x: int
    label: NotRequired[str]
"""


def completed(folder, script, **fields):
    (folder / "s.py").write_bytes(script.encode())
    path = write_plugin(folder, {"name": "t", "python": "s.py:f", **fields})
    plugin, problems = with_hints(read_manifest(path, path.read_bytes(), "p").plugin)
    return plugin.tools[0], problems


@pytest.mark.parametrize(
    ("parameter", "schema"),
    [
        ("a", {}),
        ("a=1", {"type": "number", "default": 1}),
        ("a: bool = False", {"type": "boolean", "default": False}),
        ("a: int = LIMIT", WHOLE | {"default": 10}),
        ("a: float = compute()", {"type": "number"}),
        ("*rest, a: 'typing.List[str]', **others", {"type": "array", "items": TEXT}),
        ("a: tuple[int, int]", {"type": "array", "items": WHOLE, "minItems": 2, "maxItems": 2}),
        ("a: tuple[int, ...]", {"type": "array", "items": WHOLE}),
        ("a: dict", {"type": "object"}),
        ("a: dict[str, int]", {"type": "object", "additionalProperties": WHOLE}),
        ("a: Optional[str] = None", {"anyOf": [TEXT, NULL]}),
        ("a: str | int | None", {"anyOf": [TEXT, WHOLE, NULL]}),
        ("a: str | Imported", {}),
        ("a: Unit", TEXT | {"enum": ["km", "mi"]}),
        ("a: Annotated[int, 'How many', Field(ge=1)]", WHOLE | {"description": "How many", "minimum": 1}),
        ("a: Colour = Colour.RED", TEXT | {"enum": ["red", "blue"], "default": "red"}),
        ("a: Side", TEXT | {"enum": ["left"]}),
        ("a: Point", {"type": "object", "properties": {"x": WHOLE, "label": TEXT}, "required": ["x"]}),
    ],
)
def test_a_signature_gives_the_schema(tmp_path, parameter, schema):
    tool, problems = completed(tmp_path, f"{TYPES}async def f({parameter}): ...", description="d")
    assert (tool.parameters["properties"], problems) == ({"a": schema}, [])
    assert ("required" in tool.parameters) is (" = " not in parameter and parameter != "a=1")


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n        a: The town,\n            in English.\n\n    Returns:\n        Degrees.",
        ":param a: The town, in English.\n    :returns: Degrees.",
        "Parameters\n    ----------\n    a : str\n        The town, in English.",
    ],
)
def test_a_docstring_describes_the_tool_and_its_parameters(tmp_path, section):
    script = (
        f'\ufeffdef f(a: str):\n    """Get the weather.\n\n    It is\n    live.\n\n    {section}\n    """'
    )
    tool, _ = completed(tmp_path, script.replace("\n", "\r\n"))
    assert tool.description == "Get the weather. It is live."
    assert tool.parameters["properties"]["a"]["description"] == "The town, in English."


def test_what_the_manifest_gives_is_kept(tmp_path):
    script = 'def f(a: int):\n    "Theirs."'
    assert completed(tmp_path, script, description="Ours.")[0].description == "Ours."
    tool, _ = completed(tmp_path, script, parameters={})
    assert (tool.description, tool.parameters["properties"]) == ("Theirs.", {})


def test_an_imported_function_needs_no_signature(tmp_path):
    tool, problems = completed(tmp_path, "from os import getcwd as f", description="d")
    assert (tool.parameters["properties"], problems) == ({}, [])


@pytest.mark.parametrize(
    ("script", "fields", "said"),
    [
        ("def f(): ...", {}, "docstring"),
        ("\ndef f(:", {}, "s.py, line 2"),
        ("def g(): ...", {}, "no function f"),
        ("def f(a, /): 'Does it.'", {}, "by position only"),
        ("def f(city): 'Does it.'", {"choices": {"cty": {"from": "x"}}}, 'mean "city"'),
    ],
)
def test_a_problem_has_a_remedy(tmp_path, script, fields, said):
    _, [problem] = completed(tmp_path, script, **fields)
    assert problem.hint
    assert said in problem.message + problem.hint


ANNOTATIONS = st.recursive(
    st.sampled_from(
        ["str", "None", "Loop", "Point", "Colour", "...", "1e999", "b''", "'('", "()", "F(ge='x')"]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["{}|{}", "Annotated[{},{}]", "Literal[{},{}]", "dict[{}]", "tuple[{},{}]", "Optional[{}]"]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)


@given(ANNOTATIONS, ANNOTATIONS, st.text(":aArgs \n-@param", max_size=30))
def test_any_signature_gives_a_valid_schema(tmp_path, annotation, default, docstring):
    script = f"{TYPES}def f(a: {annotation} = {default}): {docstring!r}"
    tool, problems = completed(tmp_path, script, description="d")
    assert (list(tool.parameters["properties"]), problems) == (["a"], [])
    assert schema_fault(tool.parameters) is None
