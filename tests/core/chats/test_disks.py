"""A disk that is really full, or really read-only: a small tmpfs in a mount namespace of the test's own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pegboard.core.chats.recorder import Recorder
from pegboard.core.chats.store import ChatStore
from pegboard.core.messages import User


@pytest.mark.parametrize("ending", ["closed", "killed"])
@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_chats_can_be_read_and_what_is_said_is_saved_once_the_disk_is_mended(tmp_path, trouble, ending):
    store, disk = ChatStore(tmp_path / "chats.sqlite"), tmp_path / "disk"
    store.add("chat", User("before"))
    if ending == "closed":  # else the message is only in the log
        store.close()
    disk.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("this system gives no mount namespace")
    finished = subprocess.run(
        [*mount, sys.executable, __file__, disk, trouble], capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr


def meet(disk, trouble):
    for path in disk.parent.glob("chats.sqlite*"):
        if not path.name.endswith("-shm"):
            shutil.copy(path, disk)
    if trouble == "full":
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free))
    else:
        subprocess.run(["mount", "-o", "remount,bind,ro", disk], check=True)
    notices = []
    recorder = Recorder(store := ChatStore(disk / "chats.sqlite"), "chat", notices.append)
    assert [each.id for each in store.summaries("before")] == ["chat"]
    with recorder.turn(request := User("during")):
        recorder.add(request)
    assert ["free space" in each.hint and "writable" in each.hint for each in notices] == [True]
    if trouble == "full":
        (disk / "filler").unlink()
    else:
        subprocess.run(["mount", "-o", "remount,bind,rw", disk], check=True)
    store.close()
    assert list(ChatStore(disk / "chats.sqlite").messages("chat").values()) == [User("before"), request]


if __name__ == "__main__":
    meet(Path(sys.argv[1]), sys.argv[2])
