"""Buckets whose directories are folders."""

import errno
import os
import stat

import pytest
from harness.process import wait_until
from support import MIB, digest, fails_with, listing, noise, opened

pytestmark = pytest.mark.kinds("hns")


def test_mkdir_and_rmdir_use_folders_and_no_objects(emulator, bucket, mount):
    root = mount().path
    os.makedirs(root / "a/b", mode=0o755)
    assert emulator.folders(bucket.name) == ["a/", "a/b/"]
    assert bucket.names() == []
    with fails_with(errno.ENOTEMPTY):
        (root / "a").rmdir()
    (root / "a/b").rmdir()
    (root / "a").rmdir()
    assert emulator.folders(bucket.name) == []


@pytest.mark.parametrize("lists_itself", [False, True])
@pytest.mark.parametrize("implicit", ["true", "false"])
def test_an_empty_folder_shows(emulator, bucket, mount, lists_itself, implicit):
    emulator.configure(folder_lists_itself=lists_itself)
    emulator.create_folder(bucket.name, "d/")
    root = mount(f"--implicit-dirs={implicit}").path
    assert (root / "d").is_dir()
    assert listing(root) == ["d"]
    assert listing(root / "d") == []
    (root / "d").rmdir()
    assert emulator.folders(bucket.name) == []


def test_mkdir_loses_a_race(emulator, bucket, mount):
    root = mount().path
    assert listing(root) == []
    emulator.create_folder(bucket.name, "d/")
    with fails_with(errno.EEXIST):
        (root / "d").mkdir()


def test_mode_and_owner_survive_a_rename_and_a_remount(mount):
    root = mount().path
    (root / "made").mkdir(mode=0o700)
    (root / "changed").mkdir()
    (root / "changed").chmod(0o750)
    (root / "made").rename(root / "moved")
    again = mount().path
    modes = {name: stat.S_IMODE((again / name).stat().st_mode) for name in listing(again)}
    assert modes == {"moved": 0o700, "changed": 0o750}


@pytest.mark.parametrize("keeps_generations", [False, True])
@pytest.mark.parametrize("polls", [0, 2])
def test_a_rename_is_one_call_and_open_files_follow(
    emulator, bucket, mount, keeps_generations, polls
):
    data = noise(6 * MIB)
    bucket.put_many({"a/big": data, "a/sub/small": b"small", "a/gone": b""})
    emulator.configure(rename_keeps_generations=keeps_generations, rename_polls=polls)
    root = mount().path
    inode = (root / "a/sub/small").stat().st_ino
    assert (root / "a/gone").exists()
    with opened(root / "a/big") as reader, open(root / "a/draft", "wb") as writer:
        writer.write(b"draft")
        (root / "a").rename(root / "b")
        assert digest(os.pread(reader, len(data), 0)) == digest(data)
    requests = emulator.counters().requests
    assert (requests["folder_rename"], requests["move"]) == (1, 0)
    assert listing(root / "b/sub") == ["small"]
    assert (root / "b/sub/small").stat().st_ino == inode
    (root / "b/gone").unlink()
    assert bucket.names() == ["b/big", "b/draft", "b/sub/small"]


def test_a_rename_replaces_only_an_empty_folder(emulator, bucket, mount):
    bucket.put_many({"a/f": b"", "full/g": b""})
    emulator.create_folder(bucket.name, "empty/")
    root = mount().path
    with fails_with(errno.ENOTEMPTY):
        (root / "a").rename(root / "full")
    (root / "a").rename(root / "empty")
    assert bucket.names() == ["empty/f", "full/g"]
    assert emulator.folders(bucket.name) == ["empty/", "full/"]


def test_a_rename_meets_a_folder_that_the_mount_had_not_seen(bucket, mount):
    bucket.put("a/f", b"")
    root = mount().path
    assert listing(root) == ["a"]
    bucket.put("full/g", b"")
    with fails_with(errno.ENOTEMPTY):
        (root / "a").rename(root / "full")
    assert listing(root) == ["a", "full"]
    bucket.put("unseen/", b"")
    (root / "a").rename(root / "unseen")
    assert bucket.names() == ["full/g", "unseen/f"]


def test_a_rename_lists_nothing_and_asks_for_generations_at_once(emulator, bucket, mount):
    bucket.put_many({"a/f": b"", "a/g": b""})
    root = mount().path
    assert (listing(root), listing(root / "a")) == (["a"], ["f", "g"])
    (root / "a").rename(root / "b")
    assert not (root / "c").exists()
    emulator.reset_counters()
    emulator.add_fault("delay", op="stat", ms=300, times=2)
    (root / "b").rename(root / "c")
    counters = emulator.counters()
    assert (counters.requests["list"], counters.peak_in_flight["stat"]) == (0, 2)


@pytest.mark.parametrize("polls", [0, 2])
@pytest.mark.parametrize("code, expected", [(7, errno.EACCES), (2, errno.EIO)])
def test_a_failure_inside_a_200_fails_the_rename(emulator, bucket, mount, polls, code, expected):
    bucket.put("a/f", b"data")
    emulator.configure(rename_error=code, rename_polls=polls)
    root = mount().path
    with fails_with(expected):
        (root / "a").rename(root / "b")
    assert listing(root) == ["a"]
    assert (root / "a/f").read_bytes() == b"data"


def test_lost_replies_fail_nothing(emulator, bucket, mount):
    root = mount().path
    for op in ("folder_create", "folder_rename", "folder_delete"):
        emulator.add_fault("lose_reply", op=op)
    (root / "a").mkdir()
    (root / "a").rename(root / "b")
    assert emulator.folders(bucket.name) == ["b/"]
    (root / "b").rmdir()
    assert emulator.folders(bucket.name) == []


def test_a_refused_rmdir_keeps_the_mode(emulator, mount):
    root = mount().path
    (root / "d").mkdir(mode=0o700)
    emulator.add_fault("status", op="folder_delete", status=403)
    with fails_with(errno.EACCES):
        (root / "d").rmdir()
    assert stat.S_IMODE((mount().path / "d").stat().st_mode) == 0o700


def test_detection_can_be_turned_off(emulator, bucket, mount):
    (mount("--enable-hns=false").path / "d").mkdir()
    assert bucket.names() == ["d/"]
    assert emulator.counters().requests["layout"] == 0


def test_a_mount_that_missed_the_layout_recovers(emulator, bucket, mount):
    bucket.put("full/f", b"")
    emulator.create_folder(bucket.name, "empty/")
    emulator.add_fault("status", op="layout", status=403, times=None)
    root = mount().path
    assert listing(root) == ["full"]
    emulator.clear_faults()
    wait_until(lambda: listing(root) == ["empty", "full"], "the folder to show")
    (root / "full").rename(root / "moved")
    assert emulator.counters().requests["folder_rename"] == 1


@pytest.mark.kinds("hns", "rapid")
@pytest.mark.parametrize("write_back", [False, True])
def test_a_new_folder_has_the_time_of_its_making(mount, tmp_path, write_back):
    root = mount(*[f"--write-back={tmp_path}/journal"] * write_back).path
    (root / "earlier").touch()
    (root / "d").mkdir(0o755)
    with opened(root) as fd:
        os.fsync(fd)
    assert listing(root) == ["d", "earlier"]
    assert (root / "d").stat().st_mtime_ns > (root / "earlier").stat().st_mtime_ns


@pytest.mark.kinds("hns", "rapid")
@pytest.mark.parametrize("last", ["x" * 254 + "/" + "y" * 249, "d/" * 48], ids=["length", "depth"])
def test_a_folder_past_the_limits_is_refused_at_once(bucket, mount, tmp_path, last):
    bucket.create_folder("top/")
    root = mount("--only-dir=top", f"--write-back={tmp_path}/journal").path
    deepest = root / last / "ab"
    deepest.mkdir(parents=True)
    (deepest / ("f" * 255)).write_bytes(b"fits")
    (root / "other").mkdir()
    with fails_with(errno.ENAMETOOLONG):
        (deepest / "d").mkdir()
    with fails_with(errno.ENAMETOOLONG):
        (root / "other").rename(deepest / "d")
    with opened(root) as fd:
        os.fsync(fd)
    assert f"top/{deepest.relative_to(root)}/" in bucket.folders()
