"""`gcsfuse stats DIR`. Who may ask is in test_fstab.py, which can act as other users."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest
from harness.mount import CLOSED_PORT, default_binary
from support import KIB, opened

pytestmark = pytest.mark.kinds("flat")


def environment():
    """Should the command be taken for a mount, it reaches nothing."""
    return {"GCE_METADATA_HOST": CLOSED_PORT, "STORAGE_EMULATOR_HOST": f"http://{CLOSED_PORT}"}


def stats(path):
    argv = [default_binary(), "stats", path]
    return subprocess.run(argv, env=environment(), text=True, capture_output=True, timeout=10)


def test_it_prints_once_into_a_pipe_and_costs_no_request(emulator, bucket, mount):
    bucket.put("in", bytes(64 * KIB))
    path = mount("--memory-limit=256").path
    (path / "in").read_bytes()
    with opened(path / "out", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, bytes(3 * KIB))
        requests = emulator.counters().total
        result = stats(f"{path}/")
        assert emulator.counters().total == requests
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(f"{bucket.name} on {path}\n")
    for line in (
        "Read +64.0 KiB",
        "Downloaded +64.0 KiB",
        "Written +3.0 KiB",
        "Uploaded +0 bytes",
        f"Requests +{requests}",
        "Memory .* of 256.0 MiB",
        "Unsent +3.0 KiB",
    ):
        assert re.search(f"^{line}$", result.stdout, re.MULTILINE), result.stdout


def test_it_refreshes_on_a_terminal_and_lets_the_mount_go(mount):
    mounted = mount()
    ours, theirs = pty.openpty()
    argv = [default_binary(), "stats", mounted.path]
    command = subprocess.Popen(argv, env=environment(), stdout=theirs)
    try:
        screen = b""
        while screen.count(b"Unsent") < 2:
            assert select.select([ours], [], [], 10)[0]
            screen += os.read(ours, 4096)
        assert re.search(rb"File operations +\d+ +[1-9]\d*/s", screen)
        subprocess.run(["fusermount3", "-u", mounted.path], check=True, timeout=10)
        assert command.wait(10) == 0
    finally:
        command.kill()
        os.close(ours)
        os.close(theirs)


def test_a_dead_mount_is_reported(mount):
    mounted = mount()
    os.kill(mounted.pid, signal.SIGKILL)
    mounted.wait()
    result = stats(mounted.path)
    assert result.returncode == 1
    assert "daemon has died" in result.stderr


def test_a_bucket_named_stats_still_mounts(emulator, mount):
    emulator.create_bucket("stats")
    emulator.put("stats", "f", b"data")
    mounted = mount(source="stats")
    assert (mounted.path / "f").read_bytes() == b"data"
    assert stats(mounted.path).stdout.startswith("stats on ")
