"""Commits that fail where the writer cannot hear of it."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from harness.process import wait_until
from support import fails_with, opened

# Python's own mmap would keep a duplicate of the descriptor, whose close commits.
STORE_AFTER_CLOSING = """
import ctypes, mmap, os, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
fd = os.open(sys.argv[1], os.O_RDWR)
page = libc.mmap(None, ctypes.c_size_t(3), mmap.PROT_WRITE, mmap.MAP_SHARED, fd, ctypes.c_long(0))
os.close(fd)
ctypes.memmove(page, b"new", 3)
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def changed_through_mmap(path):
    argv = [sys.executable, "-Sc", STORE_AFTER_CLOSING, path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline()
        # This has the kernel hand over the page, and commits nothing.
        with opened(path, os.O_RDONLY | os.O_DIRECT) as fd:
            assert os.read(fd, 3) == b"new"
        yield


def sync(path):
    with opened(path) as fd:
        os.fsync(fd)


@pytest.mark.parametrize("bystander", [
    lambda root: os.rename(root / "f", root / "g"),
    lambda root: sync(root / "f"),
], ids=["rename", "fsync-by-a-reader"])
@pytest.mark.kinds("flat", "rapid")
def test_telling_a_bystander_does_not_drop_the_draft(emulator, bucket, mount, bystander):
    bucket.put_many({"f": b"old", "g": b"other"})
    mounted = mount()
    with changed_through_mmap(mounted.path / "f"):
        emulator.add_fault("status", op=bucket.upload_op, status=403, times=None)
        with fails_with(errno.EACCES):
            bystander(mounted.path)
        emulator.clear_faults()
    assert mounted.unmount() == 0
    assert (bucket.get("f"), bucket.get("g")) == (b"new", b"other")


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.kinds("flat")
def test_a_loss_fails_fsync_of_the_directories_above_it_once(
    emulator, bucket, mount, tmp_path, when
):
    bucket.put_many({"a/f": b"old", "ab/f": b"other"})
    mounted = mount(f"--temp-dir={tmp_path}")
    with changed_through_mmap(mounted.path / "a/f"):
        emulator.add_fault("status", op="upload", status=403, times=None)
    wait_until(lambda: emulator.counters().requests["upload"], "the commit")
    if when == "before":
        wait_until(lambda: "is saved in" in mounted.log(), "the loss")
    sync(mounted.path / "ab")
    with fails_with(errno.EIO):
        sync(mounted.path / "a")
    sync(mounted.path / "a")
    assert mounted.unmount() > 0
