"""On S3 a rename is a copy and a delete, and a change of attributes is a copy too."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness.process import wait_until
from support import MIB, fails_with, opened, together
from test_s3 import warmed_up
from writing import contents, visible

pytestmark = pytest.mark.kinds("s3")


@pytest.mark.parametrize("content", [b"", b"same"])
def test_two_mounts_that_rename_equal_files_onto_each_other_leave_one(emulator, bucket, mount,
                                                                      content):
    bucket.put_many({"a": content, "b": content})
    first, second = [warmed_up(mount(), emulator) for _ in "12"]
    emulator.add_fault("delay", op="delete", name="^[ab]$", ms=1500, times=2)

    def rename(paths):
        with suppress(OSError):
            os.rename(*paths)

    together(rename, [(first / "a", first / "b"), (second / "b", second / "a")])
    assert {bucket.get(name) for name in visible(bucket)} == {content}


def test_another_tool_s_metadata_comes_through_a_rename(bucket, mount):
    theirs = {"md5chksum": "abc=", "title": "a  b", "filler": "v" * 1950}
    bucket.put("f", b"x", theirs)
    root = mount().path
    os.rename(root / "f", root / "g")
    assert (visible(bucket), bucket.stat("g")["metadata"]) == (["g"], theirs)


def test_such_a_copy_is_known_again_after_a_lost_reply(emulator, bucket, mount):
    bucket.put("d/f", b"x", {"title": "theirs"})
    root = warmed_up(mount(), emulator)
    emulator.add_fault("lose_reply", op="rewrite")
    os.rename(root / "d", root / "e")
    assert contents(bucket) == {"e/f": b"x"}


def test_an_object_with_no_mtime_keeps_its_date(bucket, mount):
    bucket.put_many({"moved": b"x", "changed": b"x"})
    root = mount().path
    before = [(root / name).stat().st_mtime for name in ("moved", "changed")]
    time.sleep(1.1)
    os.rename(root / "moved", root / "g")
    os.chmod(root / "changed", 0o600)
    root = mount().path
    assert [(root / name).stat().st_mtime for name in ("g", "changed")] == before


def test_a_file_takes_only_the_xattrs_that_it_can_be_stored_with(bucket, mount):
    with opened(mount().path / "f", os.O_WRONLY | os.O_CREAT) as fd, fails_with(errno.ENOSPC):
        for count in range(100):
            os.setxattr(fd, f"user.Tag{count}", b"value")
    assert len(os.listxattr(mount().path / "f")) == count > 10


def test_parts_of_two_versions_are_never_joined(emulator, bucket, mount):
    emulator.configure(s3_ignores=["copy_source_conditions"], s3_copy_limit=MIB)
    old, new = b"A" * 20 * MIB, b"B" * 20 * MIB
    bucket.put("f", old)
    root = warmed_up(mount("--s3-part-size-mb=5"), emulator)
    emulator.add_fault("delay", op="multipart_copy", ms=2000, skip=2, times=2)
    with ThreadPoolExecutor() as threads:
        renamed = threads.submit(os.rename, root / "f", root / "g")
        wait_until(lambda: emulator.counters().requests["multipart_copy"] >= 4, "the copies")
        bucket.put("f", new)
        renamed.exception(timeout=60)
    assert [set(content) for content in contents(bucket).values()] == [set(b"B")]


def test_a_retry_looks_again_where_a_condition_is_ignored(emulator, bucket, mount):
    emulator.configure(s3_ignores=["delete_if_match"])
    bucket.put("f", b"old")
    root = warmed_up(mount(), emulator)
    emulator.add_fault("status", op="delete", name="^f$", times=None)
    with ThreadPoolExecutor() as threads:
        removed = threads.submit(os.unlink, root / "f")
        try:
            wait_until(lambda: emulator.counters().requests["delete"], "the first try")
            bucket.put("f", b"theirs")
            removed.result(timeout=20)
        finally:
            emulator.clear_faults()
    assert bucket.get("f") == b"theirs"


def test_a_trial_that_was_refused_is_made_again(emulator, bucket, mount):
    bucket.put("f", b"x")
    emulator.add_fault("status", op="upload", name="_tmp/[0-9a-f]{16}_", status=403, times=None)
    root = warmed_up(mount(), emulator)
    with fails_with(errno.EPERM):
        os.link(root / "f", root / "g")
    emulator.clear_faults()

    def links():
        with suppress(PermissionError):
            os.link(root / "f", root / "g")
        return "g" in bucket.names()

    wait_until(links, "another trial", 30)


@pytest.mark.parametrize("held, left", [
    ({"op": "upload", "name": "^new$", "acted": True}, "new"),
    ({"op": "delete", "name": "^from$"}, "to")], ids=["upload", "rename"])
def test_a_replay_knows_its_own_work_without_checksums(emulator, bucket, mount, tmp_path, held,
                                                       left):
    emulator.configure(s3_ignores=["checksums"])
    mounted = mount(f"--write-back={tmp_path}")
    with opened(mounted.path / "from", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"old")
        os.fsync(fd)
    emulator.add_fault("stall", times=None, **held)
    os.rename(mounted.path / "from", mounted.path / "to")
    (mounted.path / "new").write_bytes(b"new")
    wait_until(lambda: bucket.stat(left), "the first step")
    mounted.kill()
    emulator.clear_faults()
    assert mount(f"--write-back={tmp_path}").unmount() == 0
    assert contents(bucket) == {"to": b"old", "new": b"new"}
