"""Helpers for the tests of drafts that are saved, and of the objects that they leave."""

import os
import signal
from contextlib import contextmanager, suppress

from harness.process import wait_until
from support import settled_counters
from writing import SCRATCH, TIGHT

DAY = 24 * 60 * 60


def scratch_names(bucket):
    return [name for name in bucket.names() if name.startswith(SCRATCH)]


@contextmanager
def stopped_while_writing(emulator, mounted, file, flags=os.O_CREAT | os.O_TRUNC, **refusal):
    """Gives a descriptor. Then the bucket refuses everything, and the daemon is stopped."""
    fd = os.open(mounted.path / file, os.O_WRONLY | flags)
    try:
        yield fd
        settled_counters(emulator)
        emulator.add_fault("status", status=403, times=None, **refusal)
        os.kill(mounted.pid, signal.SIGTERM)
        wait_until(lambda: not mounted.is_mounted(), "the unmount")
        os.kill(mounted.pid, signal.SIGTERM)  # The second does not wait for open files.
        assert mounted.wait() == 1
        emulator.clear_faults()
    finally:
        with suppress(OSError):
            os.close(fd)


def collect(emulator, mount, *flags):
    """Has a new mount collect what it will."""
    emulator.reset_counters()
    mounted = mount(TIGHT, *flags)
    (mounted.path / "collector").write_bytes(b"x")
    wait_until(lambda: any(each["op"] == "list" and each["name"].endswith(SCRATCH)
                           and each["status"] for each in emulator.requests()), "the collection")
    settled_counters(emulator)
    (mounted.path / "collector").unlink()
    assert mounted.unmount() == 0
