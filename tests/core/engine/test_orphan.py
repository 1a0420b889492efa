import os
import subprocess
import sys

from pegboard.core.engine import protocol


def test_the_worker_leaves_in_the_middle_of_loading_if_the_app_is_gone(tmp_path):
    os.mkfifo(endless := tmp_path / "model.gguf")
    load = protocol.pack(protocol.Load(str(endless), 1024, 1, str(tmp_path), 0))
    command = [sys.executable, "-m", "pegboard.core.engine.worker"]
    finished = subprocess.run(command, input=load, capture_output=True, timeout=60)
    assert (finished.returncode, finished.stdout) == (0, b"")
