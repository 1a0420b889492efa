import ast
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pegboard.core import kit
from support.command import ROOT
from support.plugins import write_files, write_settings
from support.toolbox import calling, entry, write_plugin


@pytest.fixture(autouse=True)
def work(tmp_path, home, monkeypatch):
    names = [
        "work/docs/Plan.md",
        "work/a/same.txt",
        "work/b/same.txt",
        "Papers/tax/return.txt",
        "private.txt",
    ]
    write_files(tmp_path, dict.fromkeys([*names, "work/.hidden/x", "work/node_modules/y"], "text"))
    (tmp_path / "work/link.txt").symlink_to(tmp_path / "private.txt")
    (tmp_path / "Papers/up").symlink_to(tmp_path)
    (tmp_path / "work/loop").symlink_to("loop")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "work")
    write_settings(home, 'folders = ["~/Papers", "Papers", "/no/such/folder"]\n[plugins.p]\nsize = 3')
    return tmp_path / "work"


def walked():
    return [kit.shown(path) for path in kit.walk(time.monotonic() + 30)]


def test_added_folders_are_reached_by_loose_names(work, tmp_path):
    assert kit.folders() == [work, tmp_path / "Papers"]
    assert kit.locate("my papers folder", folder=True) == tmp_path / "Papers"
    assert kit.locate("RETURN", folder=False) == tmp_path / "Papers/tax/return.txt"
    assert kit.locate("'plan.md'", folder=False) == work / "docs/Plan.md"
    with pytest.raises(ValueError, match=r"any of these:\na/same.txt\nb/same.txt"):
        kit.locate("same.txt", folder=False)


def test_what_is_shown_can_be_located():
    assert "~/Papers/tax/return.txt" in walked()
    assert [kit.shown(kit.locate(name, folder=False)) for name in walked()] == walked()
    assert not {".hidden/x", "node_modules/y", "link.txt", "~/Papers/up"} & set(walked())


@pytest.mark.parametrize(
    "name", ["../private.txt", "link.txt", "~/Papers/up/private.txt", "loop", "a\0", "/"]
)
def test_nothing_else_is_reached(name):
    with pytest.raises(ValueError, match=r"outside|There is no"):
        kit.locate(name, folder=False)


def test_folders_within_each_other_are_walked_once(home, tmp_path):
    write_settings(home, f'folders = ["{tmp_path}", "work/docs"]')
    assert len(walked()) == len(set(walked()))
    assert "docs/Plan.md" in walked()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(work, encoding):
    (work / "t").write_bytes("é\r\nb".encode(encoding))
    assert kit.read_text(work / "t", 100) == "é\nb"


def test_a_written_file_keeps_its_mode_and_its_link(work):
    file, link = work / "docs/Plan.md", work / "plan"
    file.chmod(0o640)
    link.symlink_to(file)
    kit.write_atomically(link, b"new")
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o640, True)
    assert list(file.parent.iterdir()) == [file]
    with pytest.raises(ValueError, match="Could not write docs"):
        kit.write_atomically(work / "docs", b"")


def test_faulty_settings_are_named(home):
    write_settings(home, 'folders = "Papers"')
    with pytest.raises(ValueError, match=r"settings\.toml.*folders"):
        kit.folders()


@pytest.mark.parametrize("offline", [True, False])
async def test_a_script_sees_what_the_app_sees(tmp_path, home, monkeypatch, offline):
    monkeypatch.setenv("PEGBOARD_HOME", os.path.relpath(home))
    monkeypatch.setenv("PEGBOARD_MODELS", "no models")
    script = """
import os
from pegboard.core import kit

async def look():
    os.chdir("docs")
    folders = [kit.data_folder("p"), kit.cache_folder("p"), os.environ["PEGBOARD_MODELS"]]
    return [kit.options("p"), kit.is_offline(), kit.embedder(), *folders]
"""
    write_plugin(write_files(tmp_path / "plugins", {"s.py": script}), entry(python="s.py:look"))
    async with calling(tmp_path / "plugins", offline=offline) as call:
        options, is_offline, embedder, *folders = (await call("p.t")).data
    assert (options, is_offline, embedder) == ({"size": 3}, offline, None)
    expected = [home / "plugin-data/p", home / "cache/plugin-cache/p", Path.cwd() / "no models"]
    assert [Path(folder).resolve() for folder in folders] == expected


def test_it_imports_nothing_heavy():
    code = "import sys, pegboard.core.kit; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "onnxruntime", "httpx", "asyncio"} & set(loaded.split())


async def test_a_script_imports_its_neighbours_even_by_a_librarys_name(tmp_path):
    scripts = {"s.py": "from .json import NAME\n\ndef json():\n    return NAME", "json.py": "NAME = 'ours'"}
    write_plugin(write_files(tmp_path / "plugins", scripts), entry(python="s.py:json"))
    async with calling(tmp_path / "plugins") as call:
        assert (await call("p.t")).content == "ours"


def imported_by(script):
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{each.name}" for each in node.names)


def test_the_bundled_plugins_import_only_the_kit_and_their_own_files():
    names = {name for script in ROOT.glob("plugins/**/*.py") for name in imported_by(script)}
    beyond_their_folder = {
        ".".join(name.split(".")[:3]) for name in names if name.startswith(("pegboard", ".."))
    }
    assert beyond_their_folder == {"pegboard.core.kit"}
