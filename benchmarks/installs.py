"""Install the last commit in each way, outside the checkout, and hold a chat with a tool call.

    python benchmarks/installs.py --find-links FOLDER

git, pipx and uv must be on PATH. FOLDER holds a wheel of llama-cpp-python, which is never compiled here.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INSTALLERS = ("uv", "pipx", "pip")
SOURCES = ("wheel", "sdist", "git")
REQUEST = "How many miles is 42 km?"


def run(*command: object, folder: Path, **variables: object) -> str:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    finished = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if finished.returncode:
        raise RuntimeError(f"{command[0]} exited with {finished.returncode}: {finished.stderr[-2000:]}")
    return finished.stdout


def build(scratch: Path) -> dict[str, str]:
    clone, built = scratch / "clone", scratch / "built"
    run("git", "clone", Path(__file__).absolute().parent.parent, clone, folder=scratch)
    run("uv", "build", "--out-dir", built, folder=clone)
    print("Commit", run("git", "rev-parse", "--short", "HEAD", folder=clone), end="", flush=True)
    (wheel,), (sdist,) = built.glob("*.whl"), built.glob("*.tar.gz")
    return {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+{clone.as_uri()}"}


def install(installer: str, source: str, wheels: Path, folder: Path) -> Path:
    """Returns the folder of the installed command."""
    prebuilt = {"PIP_FIND_LINKS": wheels.as_uri(), "PIP_ONLY_BINARY": "llama-cpp-python"}
    commands = folder / ("Scripts" if os.name == "nt" else "bin")
    if installer == "pip":
        run(sys.executable, "-m", "venv", folder, folder=folder)
        run(commands / "python", "-m", "pip", "install", source, folder=folder, **prebuilt)
    elif installer == "pipx":
        places = {"PIPX_HOME": folder, "PIPX_BIN_DIR": commands, "PIPX_MAN_DIR": folder / "man"}
        # With uv on PATH pipx would use it, and this row would repeat uv's.
        run("pipx", "install", source, folder=folder, PIPX_DEFAULT_BACKEND="pip", **places, **prebuilt)
    else:
        options = ("--find-links", wheels, "--no-build-package", "llama-cpp-python")
        places = {"UV_TOOL_DIR": folder / "tools", "UV_TOOL_BIN_DIR": commands}
        run("uv", "tool", "install", *options, source, folder=folder, UV_PYTHON=sys.executable, **places)
    return commands


def chat(commands: Path, model: str, folder: Path) -> str:
    command = (commands / "pegboard", "ask", REQUEST, "--json", "--model", model)
    events = map(json.loads, run(*command, folder=folder, PEGBOARD_HOME=folder / "home").splitlines())
    results = [event for event in events if event["type"] == "tool_result" and event["ok"]]
    if not results:
        raise RuntimeError("No tool call succeeded.")
    return f"{results[0]['plugin']}.{results[0]['name']}: {results[0]['content']}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--find-links", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--installers", nargs="+", choices=INSTALLERS, default=INSTALLERS)
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--model", default="smollm2-360m")
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        sources = build(Path(scratch))
        for installer, kind in itertools.product(options.installers, options.sources):
            folder, started = Path(tempfile.mkdtemp(dir=scratch)), time.monotonic()
            try:
                commands = install(installer, sources[kind], options.find_links.absolute(), folder)
                outcome = chat(commands, options.model, folder)
            except RuntimeError as error:
                failures, outcome = failures + 1, f"FAILED: {error}"
            print(f"{installer:5} {kind:6} {time.monotonic() - started:4.0f} s  {outcome}", flush=True)
            shutil.rmtree(folder)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
