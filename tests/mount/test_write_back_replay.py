"""--write-back: a replay undoes nothing that succeeded, and knows its endpoint by any spelling."""

import errno
import json
import os

import pytest
from harness.disk import BreakableDisk, Disk
from harness.process import wait_until
from journaling import files_of, refuse_changes, sync
from support import KIB, MIB, fails_with

pytestmark = pytest.mark.kinds("flat")


def test_a_read_only_journal_refuses_what_its_replay_would_undo(mount, bucket, emulator):
    bucket.put_many({"other": b"0", "p/": b""})
    with BreakableDisk(2 * MIB) as disk:
        mounted = mount(f"--write-back={disk.path}/journal")
        root = mounted.path
        refuse_changes(emulator)
        (root / "d").mkdir()
        for name in ("f", "g", "p/q"):
            (root / name).write_bytes(b"1")
        disk.turn_read_only()
        emulator.clear_faults()
        wait_until(lambda: len(bucket.names()) == 6, "the changes")
        for undone in (lambda: os.unlink(root / "f"), lambda: os.rmdir(root / "d"),
                       lambda: os.rename(root / "g", root / "h"),
                       lambda: os.rename(root / "other", root / "g"),
                       lambda: os.rename(root / "p", root / "r")):
            with fails_with(errno.EROFS):
                undone()
        assert (root / "f").read_bytes() == b"1"
        (root / "other").rename(root / "free")
        (root / "new").write_bytes(b"2")
        sync(root)
        expected = ["d/", "f", "free", "g", "new", "p/", "p/q"]
        assert bucket.names() == expected
        assert mounted.unmount() == 0
        disk.repair()
        assert mount(f"--write-back={disk.path}/journal").unmount() == 0
    assert bucket.names() == expected


def test_a_name_is_held_until_its_failed_upload_has_left_the_journal(mount, bucket, emulator):
    with Disk(256 * KIB) as disk:
        mounted = mount(f"--write-back={disk.path}")
        refuse_changes(emulator)
        (mounted.path / "f").write_bytes(b"ours")
        disk.freeze()
        bucket.put("f", b"theirs")
        emulator.clear_faults()
        with fails_with(errno.EIO):
            sync(mounted.path)
        with fails_with(errno.EPERM):
            (mounted.path / "f").unlink()
        disk.thaw()
        (mounted.path / "f").unlink()
        sync(mounted.path)
        mounted.kill()
        assert mount(f"--write-back={disk.path}").unmount() == 0
        assert [kept.read_bytes() for kept in disk.path.glob("kept-*")] == [b"ours"]
    assert files_of(bucket) == {}


def test_a_full_disk_has_room_to_end_every_change(mount, bucket, emulator):
    with Disk(256 * KIB) as disk:
        mounted = mount(f"--write-back={disk.path}")
        refuse_changes(emulator)
        disk.fill()
        made = 0
        with fails_with(errno.EACCES):
            while True:
                (mounted.path / str(made)).mkdir()
                made += 1
        emulator.clear_faults()
        sync(mounted.path)
        assert len(bucket.names()) == made > 5
        for index in range(made):
            (mounted.path / str(index)).rmdir()
        mounted.kill()
        assert mount(f"--write-back={disk.path}").unmount() == 0
    assert bucket.names() == []


def write_journal(directory, endpoint):
    header = {"gcsfuse-c-journal": 1, "endpoint": endpoint, "bucket": "test-bucket", "prefix": ""}
    change = {"id": 1, "op": "mkdir", "name": "d/", "replaces": 0}
    (directory / "journal-00000001").write_text(f"{json.dumps(header)}\n{json.dumps(change)}\n")


@pytest.mark.parametrize("then, now", [("{}/storage/v1/", "{}"), ("{}/", "{}/storage/v1")])
def test_the_endpoint_may_be_spelled_otherwise(mount, bucket, emulator, tmp_path, then, now):
    write_journal(tmp_path, then.format(emulator.url))
    mount(f"--write-back={tmp_path}", url=now.format(emulator.url))
    assert bucket.names() == ["d/"]
