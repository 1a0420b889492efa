"""The installed `pegboard` command, run as a user would."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMANDS = Path(sys.executable).parent
PEGBOARD = COMMANDS / "pegboard"


def run_pegboard(*words, piped="", **options):
    return subprocess.run([PEGBOARD, *words], input=piped, capture_output=True, encoding="utf-8", **options)
