"""The quick tier's choice of tests and its guard, on a pytest of their own."""

import os
import subprocess
import sys

from support.needs import TESTS

SAMPLE = """
import subprocess
from contextlib import suppress

import pytest

from support.command import run_pegboard
from support.suites import scripted


def test_plain():
    pass


@pytest.mark.parametrize("helper", [scripted])
def test_scripted(helper):
    pass


@pytest.mark.servers
def test_marked():
    pass


def test_pulls():
    run_pegboard("models", "pull", "minilm")


def test_starts_node():
    with suppress(OSError):
        subprocess.run(["node", "--version"])
"""


def test_a_test_with_needs_is_deselected_and_one_that_hides_them_fails(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    command = [sys.executable, "-m", "pytest", "-p", "support.tiers", "-m", "quick", "-q"]
    variables = os.environ | {"PYTHONPATH": str(TESTS)}
    shown = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True).stdout
    assert "2 failed, 1 passed, 2 deselected" in shown
    assert "`pytest.mark.embedder`" in shown
    assert "It reached for node. Mark it with `pytest.mark.servers`" in shown
