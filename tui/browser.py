"""Opening the user's browser."""

import subprocess
import sys


def open_in_browser(url: str) -> None:
    """In a process of its own: a browser may block, or write over the screen."""
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-I", "-m", "webbrowser", url]
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
