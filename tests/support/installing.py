"""A made-up machine for the install scripts: real uv, a loopback index of tiny packages, fake hardware."""

import _ctypes
import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import uv

from support.command import ROOT

# INSTALL_WITH names a PowerShell, to run the same tests on install.ps1.
POWERSHELL = os.environ.get("INSTALL_WITH")
SCRIPT = "install.ps1" if POWERSHELL else "install.sh"
CUBLAS = "cublas64_{}.dll" if POWERSHELL else "libcublas.so.{}"
_UTILITIES = "awk cat chmod cp curl dirname grep head mkdir mktemp rm sed sh sort tail"
_LOADS = "def llama_backend_init(): pass\n"
_BACKEND = """import os, shutil, zipfile
(name,) = [each for each in os.listdir() if each.endswith(".whl")]
def prepare_metadata_for_build_wheel(folder, *_, **__):
    zipfile.ZipFile(name).extractall(folder)
    return "-".join(name.split("-")[:2]) + ".dist-info"
def build_wheel(folder, *_, **__):
    if name.startswith("llama") and os.environ.get("CMAKE_ARGS") == "wrong":
        raise SystemExit("CMake Error")
    shutil.copy(name, folder)
    return name
"""
_PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def wheel(name, version, files, requires=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    facts = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
    files = {path.format(info=info): text for path, text in files.items()} | {
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *facts, "Provides-Extra: serve"]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()


def llama(build, code=_LOADS, version="0.3.38", tag="py3-none-any"):
    return wheel("llama_cpp_python", version, {"llama_cpp.py": f"BUILD = {build!r}\n{code}"}, ["helper"], tag)


def helper(origin, version="1.0"):
    return wheel("helper", version, {"helper.py": f"ORIGIN = {origin!r}"})


def pegboard(edition="first"):
    """Its command prints where each of its parts came from."""
    code = f"import helper, llama_cpp\ndef main(): print({edition!r}, llama_cpp.BUILD, helper.ORIGIN)"
    files = {"pegboard.py": code, "{info}/entry_points.txt": "[console_scripts]\npegboard = pegboard:main\n"}
    return wheel("pegboard", "0.1.0", files, ["llama-cpp-python", 'server; extra == "serve"'])


def project_of(built):
    """The files of a source tree whose build gives this wheel."""
    name, content = built
    return {"pyproject.toml": _PROJECT.encode(), "backend.py": _BACKEND.encode(), name: content}


def sdist_of(built):
    stem = "-".join(built[0].split("-")[:2])
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in project_of(built).items():
            (entry := tarfile.TarInfo(f"{stem}/{name}")).size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return f"{stem}.tar.gz", content.getvalue()


class Index(ThreadingHTTPServer):
    """Serves `pages`, by path. A number there is a status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pages)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.asked = {}, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, folder, file, project=None):
        name, content = file
        page = f"/{folder}/{project or name.partition('-')[0].replace('_', '-')}/"
        link = f'<a href="{page}{name}#sha256={hashlib.sha256(content).hexdigest()}">{name}</a>'
        self.pages |= {page: self.pages.get(page, b"") + link.encode(), page + name: content}
        return page + name

    def variants_downloaded(self):
        paths = (path for path in self.asked if path.startswith("/whl/") and path.endswith(".whl"))
        return list(dict.fromkeys(path.split("/")[2] for path in paths))


class _Pages(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, 404)
        status, body = (page, b"") if isinstance(page, int) else (200, page)
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Cache-Control", "no-cache")  # a test publishes sooner than a page would grow stale
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Machine:
    """An x86-64 computer with uv, no GPU and no compiler, and a checkout of a tiny Pegboard."""

    def __init__(self, folder, index):
        self.folder, self.index = folder, index
        self.checkout = folder / "my clone #1 [100%]"
        for each in (self.checkout, *(folder / name for name in ("path", "libraries", "temporary", "user"))):
            each.mkdir()
        shutil.copy(ROOT / SCRIPT, self.checkout)
        self.check_out("first")
        for name in _UTILITIES.split():
            (folder / "path" / name).symlink_to(shutil.which(name))
        (folder / "path/uv").symlink_to(uv.find_uv_bin())
        self.become("Linux", "x86_64")
        self.fake("getconf", "echo glibc 2.36")
        index.publish("simple", helper("registry"))
        index.publish("simple", sdist_of(llama("compiled")))
        self.variables = {
            "PATH": str(folder / "path"),
            "HOME": str(folder / "user"),
            "TMPDIR": str(folder / "temporary"),
            "LD_LIBRARY_PATH": str(folder / "libraries"),
            "DYLD_LIBRARY_PATH": str(folder / "libraries"),
            "PROCESSOR_ARCHITECTURE": "AMD64",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            "PEGBOARD_WHEEL_INDEX": f"{index.url}/whl/",
            "PEGBOARD_UV_INSTALLER": f"{index.url}/uv-installer",
            "UV_DEFAULT_INDEX": f"{index.url}/simple",
            "UV_NO_CONFIG": "1",
            "UV_HTTP_RETRIES": "0",
            "UV_PYTHON": os.path.realpath(sys.executable),
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def check_out(self, edition):
        for name, content in project_of(pegboard(edition)).items():
            (self.checkout / name).write_bytes(content)
        with (self.checkout / "pyproject.toml").open("a") as file:
            file.write('[tool.stand-in]\nname = "pegboard"\n')

    def fake(self, program, lines):
        (path := self.folder / "path" / program).write_text(f"#!/bin/sh\n{lines}\n")
        path.chmod(0o755)

    def become(self, system, processor):
        self.fake("uname", f'if [ "$1" = -s ]; then echo {system}; else echo {processor}; fi')

    def fit_nvidia(self, banner, cards, toolkits):
        self.fake("nvidia-smi", f'if [ $# = 0 ]; then echo "| {banner} |"; else printf "%s\\n" {cards}; fi')
        for release in toolkits:  # any library that loads will do
            (self.folder / "libraries" / CUBLAS.format(release)).symlink_to(_ctypes.__file__)

    def install(self, *flags, code=0, **options):
        given = [*((name, None) for name in flags), *options.items()]
        words = [str(word) for name, value in given for word in (_spelled(name), value) if word is not None]
        shell = [POWERSHELL, "-NoProfile", "-File"] if POWERSHELL else ["sh"]
        return self.run([*shell, self.checkout / SCRIPT, *words], code)

    def pipe(self, text, code=0):
        iex = [POWERSHELL, "-NoProfile", "-Command", "[Console]::In.ReadToEnd() | iex"]
        return self.run(iex if POWERSHELL else ["sh"], code, text)

    def installed(self):
        command = Path(self.variables["HOME"], ".local/bin/pegboard")
        return self.run([command], 0).strip() if command.exists() else None

    def run(self, command, code, text=""):
        done = subprocess.run(
            command, input=text, env=self.variables, cwd=self.folder, capture_output=True, text=True
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        assert not [*self.folder.glob("temporary/tmp.*"), *self.folder.glob("user/.pb*")]
        return done.stdout + done.stderr


def _spelled(option):
    return "-" + option.replace("_", "") if POWERSHELL else "--" + option.replace("_", "-")
