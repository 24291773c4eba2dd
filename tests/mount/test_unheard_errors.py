"""An error that nobody has heard reaches the next fsync of its file or of a directory above."""

import errno
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from harness.process import wait_until
from journaling import IMPATIENT, refuse_changes, sync
from support import fails_with, opened
from test_unheard_failures import changed_through_mmap

pytestmark = pytest.mark.kinds("flat")


def lose_in_the_backlog(mount, emulator, tmp_path):
    mounted = mount(f"--write-back={tmp_path}", "--stat-cache-max-size-mb=0", env=IMPATIENT)
    refuse_changes(emulator)
    (mounted.path / "a/b/f").write_bytes(b"new")
    wait_until(lambda: "is kept in" in mounted.log(), "the failure")
    emulator.clear_faults()
    return mounted


def rename(old, new):
    return lambda root: os.rename(root / old, root / new)


# What happens after the failure, who must not hear of it, and who must.
BETWEEN = {
    "nothing": (lambda root: None, "a/b/other", "a/b/f"),
    "rewritten": (lambda root: (root / "a/b/f").write_bytes(b"newer"), "c", "a/b/f"),
    "removed": (lambda root: (root / "a/b/f").unlink(), "c", "a"),
    "renamed": (rename("a/b/f", "c/g"), "a", "c/g"),
    "parent-renamed": (rename("a/b", "c/b"), "a", "c/b/f"),
    "grandparent-renamed": (rename("a", "z"), "c", "z/b"),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_it_follows_the_file(mount, bucket, emulator, tmp_path, between):
    happen, stranger, hearer = BETWEEN[between]
    bucket.put_many({"a/": b"", "a/b/f": b"old", "a/b/other": b"", "c/": b""})
    mounted = lose_in_the_backlog(mount, emulator, tmp_path)
    happen(mounted.path)
    sync(mounted.path / stranger)
    with fails_with(errno.EIO):
        sync(mounted.path / hearer)
    sync(mounted.path / hearer)
    sync(mounted.path)
    assert mounted.unmount() == 1


def test_each_of_many_is_heard(mount, bucket, emulator, tmp_path):
    names = [f"d/{index}" for index in range(270)]
    bucket.put_many({"fine": b"", **dict.fromkeys(names, b"old")})
    mounted = mount(f"--write-back={tmp_path}", env=IMPATIENT)
    os.listdir(mounted.path / "d")
    refuse_changes(emulator)
    for name in names:
        (mounted.path / name).unlink()
    wait_until(lambda: mounted.log().count("Cannot remove") == len(names), "the failures", 30)
    sync(mounted.path / "fine")
    for name in names:
        with fails_with(errno.EIO):
            sync(mounted.path / name)
    sync(mounted.path)
    assert mounted.unmount() == 1


def test_a_killed_fsync_has_heard_nothing(mount, bucket, emulator, tmp_path):
    bucket.put("a/b/f", b"old")
    mounted = lose_in_the_backlog(mount, emulator, tmp_path)
    emulator.reset_counters()
    emulator.add_fault("reset", op="upload", times=None)
    (mounted.path / "a/slow").write_bytes(b"slow")
    program = "import os; fd = os.open('a', 0); print(flush=True); os.fsync(fd)"
    argv = [sys.executable, "-Sc", program]
    with subprocess.Popen(argv, cwd=mounted.path, stdout=subprocess.PIPE) as caller:
        caller.stdout.readline()
        with suppress(subprocess.TimeoutExpired):
            caller.wait(0.2)
        caller.kill()
    emulator.clear_faults()
    sync(mounted.path / "a/slow")
    with fails_with(errno.EIO):
        sync(mounted.path / "a")
    assert mounted.unmount() == 1


@pytest.mark.parametrize("hearer", ["earlier-reader", "later-reader", "dynamic-root"])
def test_a_failed_background_commit_is_heard(mount, bucket, emulator, tmp_path, hearer):
    bucket.put("f", b"old")
    mounted = mount(f"--temp-dir={tmp_path}", source="_")
    path = mounted.path / bucket.name / "f"
    with opened(path) as reader:
        with changed_through_mmap(path):
            bucket.put("f", b"theirs")
        wait_until(lambda: "is saved in" in mounted.log(), "the loss")
        with fails_with(errno.ESTALE if hearer == "earlier-reader" else errno.EIO):
            if hearer == "earlier-reader":
                os.fsync(reader)
            else:
                sync(path if hearer == "later-reader" else mounted.path)
    sync(mounted.path)
    assert mounted.unmount() == 1


def test_it_follows_the_directory_of_a_file_that_was_replaced(mount, bucket, tmp_path):
    bucket.put("a/f", b"old")
    mounted = mount(f"--temp-dir={tmp_path}")
    with changed_through_mmap(mounted.path / "a/f"):
        bucket.put("a/f", b"theirs")
        with fails_with(errno.ESTALE):
            sync(mounted.path / "a/f")
        os.rename(mounted.path / "a", mounted.path / "b")
    wait_until(lambda: "is saved in" in mounted.log(), "the loss")
    with fails_with(errno.EIO):
        sync(mounted.path / "b")
    assert mounted.unmount() == 1


def test_a_refusal_that_passes_does_not_stand_in_for_it(mount, bucket, emulator, tmp_path):
    mounted = mount(f"--write-back={tmp_path}")
    with opened(mounted.path / "f", os.O_WRONLY | os.O_CREAT):
        bucket.put("f", b"theirs")
    wait_until(lambda: "is kept in" in mounted.log(), "the failure")
    refuse_changes(emulator)
    (mounted.path / "g").write_bytes(b"g")
    with fails_with(errno.EACCES):
        sync(mounted.path)
    emulator.clear_faults()
    with fails_with(errno.EIO):
        sync(mounted.path)
    assert mounted.unmount() == 1


def test_another_descriptor_does_not_hide_a_close_that_failed(mount, bucket, emulator):
    bucket.put("d/f", b"old")
    root = mount().path
    with opened(root / "d/f", os.O_RDWR):
        refuse_changes(emulator)
        subprocess.run(["bash", "-c", "printf new > d/f"], cwd=root, timeout=30, check=True)
        with fails_with(errno.EIO):
            sync(root)
        emulator.clear_faults()
        sync(root)
        assert bucket.get("d/f") == b"new"


def test_a_close_that_is_journaled_makes_good_a_failed_fsync(mount, bucket, emulator, tmp_path):
    bucket.put("f", b"old")
    mounted = mount(f"--write-back={tmp_path}/journal", f"--temp-dir={tmp_path}")
    with opened(mounted.path / "f", os.O_WRONLY | os.O_TRUNC) as fd:
        os.write(fd, b"new")
        refuse_changes(emulator)
        with fails_with(errno.EACCES):
            os.fsync(fd)
    assert (mounted.path / "f").read_bytes() == b"new"
    emulator.clear_faults()
    sync(mounted.path)
    assert (mounted.path / "f").read_bytes() == bucket.get("f") == b"new"
    assert mounted.unmount() == 0 and not list(tmp_path.glob("gcsfuse-*"))


def test_a_rename_under_write_back_replaces_the_live_object(mount, bucket, tmp_path):
    bucket.put("f", b"old")
    mounted = mount(f"--write-back={tmp_path}")
    assert (mounted.path / "f").read_bytes() == b"old"
    bucket.put("f", b"theirs")
    (mounted.path / "temporary").write_bytes(b"new")
    os.rename(mounted.path / "temporary", mounted.path / "f")
    assert (mounted.unmount(), bucket.get("f")) == (0, b"new")
