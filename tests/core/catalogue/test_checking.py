"""In each text, the lines with a mistake are those that hold a ✗."""

import pytest

from pegboard.core.catalogue.checking import checked
from support.plugins import write_files
from support.toolbox import scanned

TEXTS = {
    "p.toml": '''description = """
[[tools]]
timout = 1"""

[[tools]]
name = "a"
description = "d"
command = ["echo", "{ctiy}"]  # ✗
timout = 3  # ✗
examples = [
    "fine",
    { ask = "go", arguments = { city = 1979 } },  # ✗
]
unlocks = ["nothing"]  # ✗
[tools.parameters.properties.city]
description = 'A town'
type = "str"  # ✗

[[tools]]
name = "b"
description = "d"
Effect = "raed"  # ✗
command = ["ls"]

[[tools]]  # ✗
description = "no name"
command = ["ls"]

[[tools]]
name = "c"
description = "d"
http.method = "GET"
http.url = "ftp://x"  # ✗

[[tools]]
name = "d"
python = "s.py:order"  # ✗

[[tools]]
name = "e"
python = "gone.py:f"  # ✗
''',
    "p.json": """{
  // "tools": [
  "tools": [
    {"name": "a", "description": "a \\"}\\" and a//b", "command": ["ls"],
     "inputSchema": {"additionalProperties": false, "properties": {
        "id": {"$ref": "#/$defs/id"},  // ✗
        "code": {"pattern": "("},  // ✗
        "kinds": {"type": "array", "enum": ["x"]}},  // ✗
      "required": ["idd"]}},  // ✗
    {"name": "b", "description": "d", "command": ["ls"],
     "tags": "one"},  // ✗
    {"name": "c", "description": "d", "parameters": {},
     "python": "s.py:order"},  // ✗
  ]
}""",
    "p.yaml": """x-base: &base
  description: d
  colour: red  # ✗
tools:
  - <<: *base
    name: a
    command: [ls]
    parameters:
      properties:
        n:
          minimum: 0
          exclusiveMinimum: true  # ✗
  - name: b
    description: d
    command: ls -l  # ✗
  - description: d
    name: a  # ✗
    command: [ls]
""",
    "api.yaml": """openapi: 3.0.0
servers: [{url: "http://127.0.0.1:1"}]
paths:
  /a:
    get:
      operationId: one  # ✗
      parameters: [{$ref: "#/gone"}]
""",
    "overlay.toml": 'extends = "nothing"  # ✗\n[[tools]]\nname = "a"\ntimeout = "long"  # ✗',
    "top.toml": 'tools = []\n\nenabled = "perhaps"  # ✗',
    "syntax.toml": "tools = []\nname = tally  # ✗",
    "servers.json": """{"mcpServers": {
  "fine": {"command": "true"},
  "lost": {  // ✗
    "args": []},
  "odd": {"command": "true",
    "argz": []}  // ✗
}}""",
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "CRLF"]
)
def test_each_problem_has_its_line_and_a_suggestion(tmp_path, name, save):
    problems = checked(scanned(write_files(tmp_path, {name: save(TEXTS[name]), "s.py": "def orders(): ..."})))
    marked = [number for number, line in enumerate(TEXTS[name].splitlines(), 1) if "✗" in line]
    assert [problem.line for problem in problems] == marked, problems
    assert all(problem.hint for problem in problems)


def test_a_slip_in_a_schema_is_reported_with_its_repair(tmp_path):
    catalogue = scanned(write_files(tmp_path, {"p.toml": TEXTS["p.toml"], "s.py": ""}))
    [hint] = [problem.hint for problem in checked(catalogue) if "JSON Schema" in problem.message]
    assert 'Write "string"' in hint
