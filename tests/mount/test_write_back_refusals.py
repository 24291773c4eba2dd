"""--write-back when the bucket refuses changes, or descriptors or connections are scarce."""

import errno
import os
import signal
import subprocess

import pytest
from harness.disk import descriptors_limited
from harness.process import wait_until
from journaling import CHANGES, IMPATIENT, files_of, files_under, refuse_changes, sync
from support import KIB, MIB, fails_with, noise, opened

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def start(mount, journal):
    return lambda *flags, **options: mount(f"--write-back={journal}", *flags, **options)


def test_a_refusal_that_passes_loses_nothing(start, bucket, emulator, journal):
    bucket.put_many({"gone": b"1", "from": b"2", "over": b"3"})
    mounted = start()
    root = mounted.path
    refuse_changes(emulator)
    (root / "d").mkdir()
    (root / "d/new").write_bytes(b"4")
    (root / "over").write_bytes(b"5")
    (root / "gone").unlink()
    (root / "from").rename(root / "to")
    for name in (".", "d", "d/new", "over", "to") * 2:
        with fails_with(errno.EACCES):
            sync(root / name)
    (root / "over").write_bytes(b"6")
    assert "Cannot write back" in mounted.log()
    emulator.clear_faults()
    wait_until(lambda: bucket.names() == ["d/", "d/new", "over", "to"], "the unprompted tries")
    sync(root)
    assert files_of(bucket) == {"to": b"2", "d/new": b"4", "over": b"6"}
    assert mounted.unmount() == 0
    assert not list(journal.glob("kept-*"))


def test_fsync_asks_afresh_and_only_about_its_own(start, bucket, emulator):
    bucket.put_many({"a/": b"", "b/": b""})
    root = start().path
    refuse_changes(emulator, name="^a/")
    (root / "a/f").write_bytes(b"a")
    (root / "b/f").write_bytes(b"b")
    with fails_with(errno.EACCES):
        sync(root / "a")
    sync(root / "b")
    emulator.clear_faults()
    sync(root / "a/f")
    assert files_of(bucket) == {"a/f": b"a", "b/f": b"b"}


def test_a_refusal_that_lasts_is_a_failure(start, bucket, emulator, journal):
    mounted = start(env={"GCSFUSE_TEST_PATIENCE_MS": "1000"})
    refuse_changes(emulator)
    (mounted.path / "a/b/c").mkdir(parents=True)
    (mounted.path / "a/b/c/f").write_bytes(b"ours")
    assert mounted.unmount() == 1
    assert [kept.read_bytes() for kept in journal.glob("kept-*")] == [b"ours"]
    log = mounted.log()
    assert 2 <= log.count("/a/: HTTP 403") <= 7
    assert log.count("/a/b/c/f: HTTP 403") == 1


def test_a_rename_that_is_refused_half_way_is_finished(start, bucket, emulator):
    bucket.put("from", b"old")
    root = start("--enable-atomic-rename-object=false").path
    emulator.add_fault("status", op="delete", status=403, times=None)
    (root / "from").rename(root / "to")
    with fails_with(errno.EACCES):
        sync(root)
    emulator.clear_faults()
    sync(root)
    assert files_of(bucket) == {"to": b"old"}


@pytest.mark.parametrize("then", ["rewrite", "unlink"])
def test_a_refusal_may_hide_that_the_upload_was_made(start, bucket, emulator, then):
    root = start().path
    with opened(root / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"first")
        emulator.add_fault("lose_reply", op="upload")
        emulator.add_fault("status", op=[*CHANGES, "stat"], status=403, times=None)
    with fails_with(errno.EACCES):
        sync(root)
    if then == "rewrite":
        (root / "f").write_bytes(b"second")
    assert files_of(bucket) == {"f": b"first"}
    emulator.clear_faults()
    if then == "unlink":
        (root / "f").unlink()
    sync(root)
    assert files_of(bucket) == ({"f": b"second"} if then == "rewrite" else {})


def test_a_caller_that_waits_can_be_killed_and_holds_up_no_fsync(start, bucket, emulator):
    bucket.put("d/f", b"old")
    root = start().path
    refuse_changes(emulator)
    (root / "d/f").unlink()
    with subprocess.Popen(["rmdir", root / "d"]) as caller:
        wait_until(lambda: emulator.counters().requests["delete"] >= 2, "another try")
        assert caller.poll() is None
        caller.kill()
        assert caller.wait(timeout=10) == -signal.SIGKILL
    with fails_with(errno.EACCES):
        sync(root)
    emulator.clear_faults()
    sync(root)
    assert bucket.names() == []


def test_a_shortage_of_descriptors_is_waited_out(start, bucket, emulator):
    mounted = start(env=IMPATIENT)
    emulator.add_fault("delay", op="upload", name="d/$", ms=500)
    (mounted.path / "d").mkdir()
    (mounted.path / "d/f").write_bytes(b"ours")
    wait_until(lambda: emulator.counters().requests["upload"], "the directory")
    with descriptors_limited(mounted.pid):
        wait_until(lambda: "Too many open files" in mounted.log(), "the shortage")
        with fails_with(errno.EIO):
            sync(mounted.path)
    sync(mounted.path)
    assert files_of(bucket) == {"d/f": b"ours"}


def test_a_backlog_fits_in_few_descriptors(start, bucket, emulator):
    mounted = start("--memory-limit=2048", wrapper=["prlimit", "--nofile=128"])
    emulator.add_fault("delay", op="upload", name="d/$", ms=1000)
    (mounted.path / "d").mkdir()
    for index in range(130):
        (mounted.path / f"d/{index}").write_bytes(b"x")
    sync(mounted.path)
    assert len(files_of(bucket)) == 130
    assert "Too many open files" not in mounted.log()


@pytest.mark.kinds("flat", "rapid")
def test_one_connection_is_enough(start, bucket):
    files = {"d/small": b"x", "large": noise(9 * MIB)}
    root = start("--max-conns-per-host=1", "--memory-limit=32", timeout=30).path
    (root / "d").mkdir()
    for name, data in files.items():
        (root / f"{name}~").write_bytes(data)
        (root / f"{name}~").rename(root / name)
    sync(root)
    assert files_of(bucket) == files
    files["theirs"] = noise(3 * MIB, 1)
    bucket.put("theirs", files["theirs"])
    assert files_under(root) == files


def test_a_stalled_read_of_an_edited_file_holds_up_no_close(start, bucket, emulator):
    bucket.put("edited", bytes(256 * KIB))
    root = start("--memory-limit=32", timeout=30).path
    with opened(root / "edited", os.O_WRONLY) as fd:
        os.pwrite(fd, b"edit", 100)
        emulator.add_fault("reset", op="read", times=None)
        with subprocess.Popen(["cat", root / "edited"], stdout=subprocess.DEVNULL) as reader:
            try:
                wait_until(lambda: emulator.counters().requests["read"], "the read")
                (root / "new").write_bytes(b"new")
                sync(root / "new")
                assert reader.poll() is None
            finally:
                emulator.clear_faults()
    assert bucket.get("new") == b"new"
