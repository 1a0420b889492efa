import contextlib
import json
from pathlib import Path
from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.manifests.documents import read_bytes
from pegboard.core.manifests.limits import MAX_BYTES, MAX_PROBLEMS, ManifestError
from pegboard.core.manifests.manifest import read_manifest
from pegboard.core.tools import Command, Example, Tool
from support.toolbox import entry

SAME_PLUGIN = {
    "toml": """tags = ["a"]
[[tools]]
name = "wait"
description = "Café"
effect = "Read"
examples = ["no", { ask = "x", arguments = { day = 2030-01-02 } }]
command = ["sleep", 1, "12:30", "0123"]
""",
    "yaml": """Tags: [a]
tools:
  - name: wait
    Description: Café
    effect: read
    examples: [no, {ask: x, arguments: {day: 2030-01-02}}]
    command: [sleep, 1, 12:30, 0123]
""",
    "JSON": """{"tags": ["a"],
"tools": [{"name": "wait", "description": "Café", "effect": "read",
"examples": ["no", {"ask": "x", "arguments": {"day": "2030-01-02"}}],
"command": ["sleep", "1", "12:30", "0123"]}]}""",
}


def read(text, suffix="json"):
    content = (
        text if isinstance(text, bytes) else (text if isinstance(text, str) else json.dumps(text)).encode()
    )
    return read_manifest(Path(f"p.{suffix}"), content, "p")


@pytest.mark.parametrize("suffix", SAME_PLUGIN)
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_every_format_gives_the_same_tool(suffix, save):
    manifest = read(save(SAME_PLUGIN[suffix]), suffix)
    examples = (Example("no"), Example("x", {"day": "2030-01-02"}))
    action = Command(("sleep", "1", "12:30", "0123"))
    expected = Tool("p", "wait", "Café", action=action, effect="read", tags=("a",), examples=examples)
    assert (manifest.plugin.tools, manifest.problems) == ((expected,), ())


@pytest.mark.parametrize(
    ("suffix", "text", "reason", "line"),
    [
        ("toml", 'a = 1\nb = "x\nc = 1', "Not valid TOML", 2),
        ("json", '{\n"tools": [1,,]\n}', "Not valid JSON", 2),
        ("yaml", "a: 1\nb: c: d\n", "Not valid YAML", 2),
        ("yaml", "a: !!python/name:os.getcwd", "Not valid YAML", 1),
        ("toml", "a = 'é'".encode("utf-16"), "not UTF-8", 1),
        ("json", "[" * 100_000, "nested", None),
        ("json", "[" * 70 + "]" * 70, "nested", None),
        ("yaml", "- " * 70 + "a", "nested", None),
        ("yaml", "[" * 100_000, "nest", ANY),
        ("toml", "a = " + "[" * 100_000, "nested", None),
        ("toml", "a." * 100_000 + "a = 1", "nested", None),
        ("yaml", "a: &a [*a]", "aliases", None),
        (
            "yaml",
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)),
            "aliases",
            None,
        ),
        ("yaml", "openapi: 3.0.0\nservers: []", "no operations", None),
        ("toml", 'name = "Pegboard"\ntools = []', "reserved", None),
        ("toml", '[tools]\nname = "x"', "must be a list", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_file_is_refused_with_its_cause(suffix, text, reason, line):
    with pytest.raises(ManifestError, match=reason) as caught:
        read(text, suffix)
    assert caught.value.line == line


def test_an_invisible_mistake_is_named():
    with pytest.raises(ManifestError) as caught:
        read("tools =\u00a0[]", "toml")
    assert "no-break space" in caught.value.hint


def test_an_empty_value_counts_as_left_out():
    assert read({"description": None, "tools": [entry(timeout=None)]}).plugin.tools[0].timeout == 30


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "p.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ManifestError, match="larger than 32 MB"):
        read_bytes(tmp_path / "p.json")


def test_yaml_tools_can_share_fields():
    text = (
        "x-base: &base {description: d, command: [ls]}\ntools: [{<<: *base, name: a}, {<<: *base, name: b}]"
    )
    manifest = read(text, "yml")
    assert ([tool.name for tool in manifest.plugin.tools], manifest.problems) == (["a", "b"], ())


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (7, "Expected `object`"),
        ({"name": "t", "command": ["ls"]}, "needs a `description`"),
        ({"name": "t", "description": "d"}, "one way to run"),
        (entry(command=["ls"], python="a.py:f"), "one way to run"),
        (entry(command="ls -l"), "no shell"),
        (entry(command=["{x}"], takes="x"), "no argument may choose"),
        (entry(http={"url": "http://{x}/a"}, takes="x"), "may not choose the host"),
        (entry(http={"url": "file:///a"}), "must start with http"),
        (entry(python="a.py"), "a file and a function"),
        (entry(agent={}), "needs a `tools`"),
        (entry(effect="maybe"), "effect"),
        (entry(timeout=0), "timeout"),
        (entry(parameters={"city": {"type": "string"}}), "under `properties`"),
        (entry("a\x1bb"), "printable"),
        (entry("good"), "earlier tool"),
    ],
)
def test_a_bad_tool_costs_only_itself(bad, reason):
    manifest = read({"tools": [entry("good"), bad]})
    assert [tool.name for tool in manifest.plugin.tools] == ["good"]
    [problem] = manifest.problems
    assert reason in problem.message + problem.hint


def test_an_unknown_key_is_reported_once_with_a_suggestion():
    manifest = read({"tools": [entry("a", timout=3), entry("b", timout=3)]})
    assert len(manifest.plugin.tools) == 2
    assert [problem.hint for problem in manifest.problems] == ['Did you mean "timeout"?']


def test_the_keys_of_an_mcp_listing_are_accepted():
    schema = {"type": "object", "properties": {"a": True}}
    extras = {
        "title": "T",
        "annotations": {"readOnlyHint": True},
        "outputSchema": {},
        "_meta": {},
        "unlocks": [],
    }
    manifest = read(
        {"tools": [{"name": "t", "description": "", "inputSchema": schema, "command": ["ls"], **extras}]}
    )
    [tool] = manifest.plugin.tools
    assert (tool.parameters, tool.effect, manifest.problems) == (schema, "write", ())


def test_a_flood_of_problems_is_counted():
    assert read({"tools": [1] * (MAX_PROBLEMS + 9)}).problems[-1].message == "The file has 9 more problems."


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["url", "type", "properties", "required", "ask"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)
FIELDS = ["name", "parameters", "examples", "command", "http", "python", "env", "timeout", "tags", "hidden"]


@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2))
def test_any_entry_gives_a_tool_or_a_problem(fields):
    manifest = read({"tools": [entry() | fields]})
    assert manifest.plugin.tools or manifest.problems


@given(st.sampled_from(list(SAME_PLUGIN)), st.integers(0, 200), st.integers(0, 200), st.text(max_size=4))
def test_damaged_text_is_read_or_refused(suffix, start, length, junk):
    text = SAME_PLUGIN[suffix]
    with contextlib.suppress(ManifestError):
        plugin = read(text[:start] + junk + text[start + length :], suffix).plugin
        assert plugin is None or all(tool.action for tool in plugin.tools)
