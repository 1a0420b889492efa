"""Which tests `make quick` runs, and the guard that keeps them quick.

A test is quick unless it has one of the marks in `needs.py`. A quick test finds no model and no server, in
`make test` too, and fails with the name of the mark that it lacks if it reaches for one.
"""

import os
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pegboard.core.models.registry import registry
from support.needs import MARKS, TESTS, needs_of

SERVERS = TESTS.parent / ".servers"
_PROGRAMS = {"node", "npm", "npx", "llama-server"}


@pytest.hookimpl(tryfirst=True)  # `-m` and xdist read the marks
def pytest_collection_modifyitems(items):
    for item in items:
        needs = needs_of(item)
        for mark in needs or ["quick"]:
            item.add_marker(mark)
        if "model" in needs:
            item.add_marker(pytest.mark.xdist_group("model"))  # one at a time, since each takes every core


def pytest_configure(config):
    for name, meaning in (MARKS | {"quick": "needs none of these"}).items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    config.pluginmanager.register(guard := Guard())
    config.add_cleanup(guard.close)


class Guard:
    def __init__(self):
        self._reached = {}  # a lacking mark, and what called for it
        self._bars_servers = False
        self._hub = ThreadingHTTPServer(("127.0.0.1", 0), _Refusal)
        self._hub.reached = self._reached
        threading.Thread(target=self._hub.serve_forever, daemon=True).start()
        sys.addaudithook(self._audit)

    def close(self):
        self._hub.shutdown()
        self._hub.server_close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        """A fixture would begin too late for the fixtures of a whole module."""
        with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as empty:
            if item.get_closest_marker("model"):
                # Bare llama.cpp's threads would spin against the other workers, a hundred times slower.
                patch.setenv("OMP_WAIT_POLICY", "passive")
            elif not item.get_closest_marker("embedder"):
                patch.setenv("PEGBOARD_MODELS", str(Path(empty, "models")))
                patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{self._hub.server_port}")
            if item.get_closest_marker("servers"):
                patch.setenv("PATH", str(SERVERS / "node/bin"), prepend=os.pathsep)
            else:
                patch.setattr(self, "_bars_servers", True)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        """The product carries on without an embedder or a server, so the test itself may well have passed."""
        report = yield
        if report.failed and item.get_closest_marker("quick"):
            report.sections.append(("A quick test", "It ran with no models. See tests/support/needs.py."))
        if self._reached:
            if report.failed:
                report.sections.append(("Its own failure", report.longreprtext))
            report.outcome = "failed"
            report.longrepr = "\n".join(
                f"It reached for {what}. Mark it with `pytest.mark.{mark}`, or do without."
                for mark, what in self._reached.items()
            )
            self._reached.clear()
        return report

    def _audit(self, event, arguments):
        if event == "subprocess.Popen" and self._bars_servers:
            program, *words = (Path(os.fsdecode(word)) for word in arguments[1])
            if program.name in _PROGRAMS or any(word.is_relative_to(SERVERS) for word in (program, *words)):
                self._reached["servers"] = program.name
                raise PermissionError(f"{program.name} is only for tests marked `servers`")


class _Refusal(BaseHTTPRequestHandler):
    """Stands for the model hub, for a test's child processes too."""

    def do_GET(self):
        sources = [source for entry in registry().embedders.values() for source in entry.sources]
        is_embedder = any(source.repository in self.path for source in sources)
        self.server.reached.setdefault("embedder" if is_embedder else "model", self.path)
        self.send_error(403)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
