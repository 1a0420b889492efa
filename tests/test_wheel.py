"""The wheel, built from the sdist, holds a chat outside the checkout."""

import json
import subprocess
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.command import ROOT


def run(*command, **options):
    finished = subprocess.run(command, input="", capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


def needed_by(distribution):
    """Every installed distribution that pip would bring with this one."""
    seen, found, waiting = set(), {}, [(distribution, "")]
    while waiting:
        parent, extra = waiting.pop()
        for requirement in map(Requirement, parent.requires or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                child = metadata.distribution(requirement.name)
                assert requirement.specifier.contains(child.version, prereleases=True), requirement
                found[child.name] = child
                new = {(child.name, each) for each in ("", *requirement.extras)} - seen
                seen |= new
                waiting += [(child, each) for _, each in new]
    return found.values()


def test_the_wheel_has_every_file_of_the_product(wheel):
    tracked = run("git", "ls-files", "core", "tui", "plugins", "models.toml", cwd=ROOT).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {f"pegboard/{name}" for name in tracked} <= names
    assert all(name.startswith(("pegboard/", "pegboard-")) for name in names)


def test_the_wheel_calls_a_tool_with_only_its_declared_dependencies(wheel, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    commands = tmp_path / "venv" / "bin"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        commands / "python",
        "install",
        "--no-deps",
        "--no-index",
        wheel,
    )
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (installed,) = metadata.distributions(path=[str(site)])
    # They are linked from this environment: installing them again would take minutes.
    for dependency in needed_by(installed):
        for top in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(Path(dependency.locate_file(top)))

    words = ["ask", "How many miles is 42 km?", "--json", "--model", "smollm2-360m"]
    events = [json.loads(line) for line in run(commands / "pegboard", *words, cwd=tmp_path).splitlines()]
    results = [event for event in events if event["type"] == "tool_result"]
    assert (results[0]["plugin"], results[0]["ok"]) == ("units", True)
    assert events[-1]["type"] == "turn_end"

    import_all = (
        "import importlib, pathlib, pegboard\n"
        "root = pathlib.Path(*pegboard.__path__)\n"
        "files = {*root.glob('core/**/*.py'), *root.glob('tui/**/*.py')}\n"
        "for file in sorted(files - {*root.glob('core/serve/**/*.py')}):\n"  # that needs its extra
        "    importlib.import_module('.'.join(file.relative_to(root.parent).with_suffix('').parts))\n"
        "print(root)"
    )
    assert run(commands / "python", "-c", import_all, cwd=tmp_path).strip() == str(site / "pegboard")
