"""What docs/semantics.md says of features that a mount lacks, or has in part."""

import ctypes
import errno
import os
import select
import tempfile

import pytest
from support import fails_with, listing

pytestmark = pytest.mark.kinds("flat")

IN_CHANGES = 0x2 | 0x100 | 0x200  # modify, create, delete


def test_o_tmpfile_is_refused_in_the_way_that_makes_programs_fall_back(bucket, mount):
    root = mount().path
    with fails_with(errno.EOPNOTSUPP):
        os.open(root, os.O_TMPFILE | os.O_RDWR)
    with tempfile.TemporaryFile(dir=root, buffering=0) as file:
        file.write(b"data")
        assert os.pread(file.fileno(), 9, 0) == b"data"
    assert bucket.names() == []


def test_inotify_tells_only_of_changes_through_this_mount(bucket, mount):
    root = mount().path
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(root), IN_CHANGES) > 0
        bucket.put("theirs", b"data")
        assert listing(root) == ["theirs"]
        assert not select.select([events], [], [], 0)[0]
        (root / "ours").touch()
        assert b"ours" in events.read(4096)
