"""On a Rapid bucket, telling our own work from another client's."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import fails_with, opened
from writing import contents

pytestmark = pytest.mark.kinds("rapid")


def test_a_lost_reply_to_a_first_create_that_drops_its_write_id(emulator, bucket, mount):
    emulator.configure(creation_metadata=False)
    mounted = mount()
    emulator.add_fault("lose_reply", op="bidi_write")
    (mounted.path / "f").write_bytes(b"new")
    assert mounted.unmount() == 0
    assert (bucket.names(), bucket.get("f")) == (["f"], b"new")


def test_a_rivals_empty_object_is_not_taken_for_ours(emulator, bucket, mount):
    fd = os.open(mount().path / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"ours")
    bucket.append("f", b"")
    emulator.add_fault("reset", op="bidi_write")
    with fails_with(errno.ESTALE):
        os.close(fd)
    assert contents(bucket) == {"f": b""}


def test_a_file_that_never_stops_growing_can_be_opened_to_write(emulator, bucket, mount):
    bucket.append("log", b"x")
    file = mount().path / "log"
    emulator.configure(latency_ms=20)
    done = threading.Event()

    def grow():
        while not done.wait(0.002):
            bucket.append("log", b"x")

    def size_of(fd):
        return len(os.read(fd, 1 << 20))

    with ThreadPoolExecutor() as threads:
        growing = threads.submit(grow)
        try:
            for _ in range(3):
                least = len(bucket.get("log"))
                with opened(file, os.O_RDWR) as first, opened(file, os.O_RDWR) as second:
                    assert min(size_of(first), size_of(second)) >= least
        finally:
            done.set()
        growing.result()
