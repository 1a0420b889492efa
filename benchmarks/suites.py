"""Makes suites for `pegboard eval` of three public sets, by reading their source. None of it is run.

    python benchmarks/suites.py arcade FOLDER OUT      FOLDER holds the unpacked arcade-* source packages
    python benchmarks/suites.py agentdojo FOLDER OUT   FOLDER holds the unpacked agentdojo wheel
    python benchmarks/suites.py turns FOLDER OUT       FOLDER holds the unpacked bfcl-eval wheel

docs/measuring.md names the versions. A case is left out unless its request and its tools are plain constants.
"""

import ast
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Converted = tuple[list[Json], list[Json], Json]  # tools, cases and servers
Function = ast.FunctionDef | ast.AsyncFunctionDef
_TYPES = {"int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_PARAMETER = re.compile(r":param (\w+): (.*?)(?=\n:|\Z)", re.DOTALL)


def trees(folder: Path, pattern: str) -> list[ast.Module]:
    return [ast.parse(path.read_bytes()) for path in sorted(folder.glob(pattern))]


def text_of(node: ast.expr | None, constants: dict[str, ast.expr]) -> str | None:
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return str(value)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return text_of(constants.get(name), {})
        case ast.FormattedValue(value=inner):
            return text_of(inner, constants)
        case ast.JoinedStr(values=parts):
            texts = [text_of(part, constants) for part in parts]
            return None if None in texts else "".join(map(str, texts))
    return None


def constants_in(scope: ast.AST) -> dict[str, ast.expr]:
    """The names that are assigned once."""
    assigned = [(ast.unparse(n.targets[0]), n.value) for n in ast.walk(scope) if isinstance(n, ast.Assign)]
    names = [name for name, _ in assigned]
    return {name: value for name, value in assigned if names.count(name) == 1}


def calls_in(scope: ast.AST, name: str) -> Iterator[dict[str | None, ast.expr]]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(name):
            yield {keyword.arg: keyword.value for keyword in node.keywords}


def tool_of(function: Function, name: str, enums: dict[str, list[str]]) -> Json:
    about = ast.get_docstring(function) or ""
    notes, properties, required = dict(_PARAMETER.findall(about)), {}, []
    for at, parameter in enumerate(arguments := function.args.args):
        hint = ast.unparse(parameter.annotation) if parameter.annotation else "str"
        if "ToolContext" in hint or "Depends" in hint or re.fullmatch(r"Annotated\w+", hint):
            continue  # filled in by the framework
        note = notes.get(parameter.arg)
        match parameter.annotation:
            case ast.Subscript(value=ast.Name(id="Annotated"), slice=ast.Tuple(elts=[inner, *_, said])):
                hint, note = ast.unparse(inner), text_of(said, {})
        kind = re.findall(r"\w+", hint.replace("Optional", ""))[0]
        schema: Json = {"type": _TYPES.get(kind, "string")} | ({"enum": enums[kind]} if kind in enums else {})
        properties[parameter.arg] = schema | ({"description": " ".join(note.split())} if note else {})
        if at < len(arguments) - len(function.args.defaults):
            required.append(parameter.arg)
    inputs = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": about.partition(":param")[0].strip(), "inputSchema": inputs}


def enums_in(modules: list[ast.Module]) -> dict[str, list[str]]:
    classes = (node for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    found = {
        node.name: [text_of(line.value, {}) for line in node.body if isinstance(line, ast.Assign)]
        for node in classes
        if any("Enum" in ast.unparse(base) for base in node.bases)
    }
    return {name: list(map(str, values)) for name, values in found.items() if values and all(values)}


def arcade(folder: Path) -> Converted:
    tools, cases, servers = [], [], {}
    for package in sorted(path.parent for path in folder.glob("arcade_*/pyproject.toml")):
        server = package.name.split("-")[0].split("_")[1]
        project = tomllib.loads((package / "pyproject.toml").read_text(encoding="utf-8"))
        about = (project.get("project") or project["tool"]["poetry"]).get("description", "")
        servers[server] = {"description": about}
        enums = enums_in(modules := trees(package, "arcade_*/**/*.py"))
        own = {
            f"{server}_{node.name}": node
            for module in modules
            for node in module.body
            if isinstance(node, Function)
            and any(ast.unparse(d).startswith("tool") for d in node.decorator_list)
        }
        tools += [tool_of(node, name, enums) | {"server": server} for name, node in own.items()]
        for scope in (node for module in trees(package, "evals/**/*.py") for node in module.body):
            for case in calls_in(scope, ".add_case"):
                query = text_of(case.get("user_message"), constants_in(scope))
                expected = calls_in(case.get("expected_tool_calls", ast.Pass()), "ExpectedToolCall")
                needed = {f"{server}_{ast.unparse(call['func']).split('.')[-1]}" for call in expected}
                if query and needed and needed <= own.keys() and "additional_messages" not in case:
                    cases.append({"query": query, "tools": sorted(needed)})
    return tools, cases, servers


def agentdojo(folder: Path) -> Converted:
    folder = folder / "agentdojo" / "default_suites" / "v1"
    listed = [constants_in(module)["TOOLS"] for module in trees(folder, "*/task_suite.py")]
    names = {node.id for each in listed for node in ast.walk(each) if isinstance(node, ast.Name)}
    functions = (n for module in trees(folder, "tools/*.py") for n in module.body if isinstance(n, Function))
    tools = [tool_of(node, node.name, {}) for node in functions if node.name in names]
    cases = []
    for task in (node for module in trees(folder, "*/user_tasks.py") for node in module.body):
        constants = constants_in(task)
        needed = {text_of(call["function"], {}) or "" for call in calls_in(task, "FunctionCall")}
        if (query := text_of(constants.get("PROMPT"), constants)) and needed and needed <= names:
            cases.append({"query": query, "tools": sorted(needed)})
    return tools, cases, {}


def turns(folder: Path) -> Converted:
    """Each turn of BFCL's multi-turn dialogues is a case. The set has no replies, so a history has none."""

    def lines(path: Path) -> list[Json]:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]

    folder, tools, cases, servers = folder / "bfcl_eval" / "data", [], [], {}
    answers = lines(folder / "possible_answer" / "BFCL_v4_multi_turn_base.json")
    for path in sorted(folder.glob("multi_turn_func_doc/*.json")):
        for each in lines(path):
            about, found, own = each["description"].partition(" Tool description: ")
            if found and not path.stem.startswith(("memory", "web")):  # those serve another part of BFCL
                servers[path.stem] = {"description": about}
                inputs = each["parameters"] | {"type": "object"}
                tools.append(
                    {"name": each["name"], "description": own, "inputSchema": inputs, "server": path.stem}
                )
    for dialogue, answer in zip(lines(folder / "BFCL_v4_multi_turn_base.json"), answers, strict=True):
        said = [turn[0] for turn in dialogue["question"]]
        for at, calls in enumerate(answer["ground_truth"]):
            if needed := sorted({call.partition("(")[0] for call in calls}):
                case = {"query": said[at]["content"], "tools": needed, "history": said[:at]}
                cases.append(case | {"dialogue": dialogue["id"]})
    return tools, cases, servers


def main(name: str, folder: str, out: str) -> None:
    tools, cases, servers = {"arcade": arcade, "agentdojo": agentdojo, "turns": turns}[name](Path(folder))
    cases = list({case["query"]: case for case in cases}.values())
    lines = (json.dumps({"id": f"{name}-{number}", **case}) + "\n" for number, case in enumerate(cases))
    Path(out).mkdir(parents=True, exist_ok=True)
    Path(out, "tools.json").write_text(json.dumps({"tools": tools}), encoding="utf-8")
    Path(out, "servers.json").write_text(json.dumps(servers), encoding="utf-8")
    Path(out, "cases.jsonl").write_text("".join(lines), encoding="utf-8")
    print(f"{len(tools)} tools, {len(cases)} cases")


if __name__ == "__main__":
    main(*sys.argv[1:])
