"""A draft that is not whole never replaces an object, and one that cannot be sent is kept."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest
from harness.disk import Disk, descriptors_limited
from harness.process import wait_until
from harness.writers import write_and_exit
from journaling import sync
from support import MIB, digest, fails_with, opened
from writing import TIGHT, contents, shell

STAGED = "--enable-streaming-writes=false"


@pytest.fixture
def disk():
    with Disk(2 * MIB) as disk:
        yield disk


def saved_in(directory):
    return [path.read_bytes() for path in directory.glob("gcsfuse-*") if path.suffix != ".json"]


def write_until_full(fd, step=MIB):
    """Returns where the write that failed began."""
    with fails_with(errno.ENOSPC):
        for offset in range(0, 96 * MIB, step):
            os.pwrite(fd, b"x" * (MIB // 2), offset)
    return offset


def stop(mounted):
    os.kill(mounted.pid, signal.SIGTERM)
    wait_until(lambda: not mounted.is_mounted(), "the unmount")
    os.kill(mounted.pid, signal.SIGTERM)  # The second does not wait for open files.
    return mounted.wait()


@pytest.mark.parametrize("step", [MIB // 2, MIB], ids=["in-order", "scattered"])
@pytest.mark.kinds("flat", "rapid", "s3")
def test_a_failed_write_keeps_the_old_object(disk, bucket, mount, step):
    bucket.put("f", b"old")
    mounted = mount(TIGHT, STAGED, f"--temp-dir={disk.path}")
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_TRUNC)
    write_until_full(fd, step)
    with fails_with(errno.ENOSPC):
        os.fsync(fd)
    with fails_with(errno.ENOSPC):
        os.close(fd)
    mounted.unmount()
    assert contents(bucket) == {"f": b"old"}


@pytest.mark.parametrize("cure", ["truncate", "write"])
@pytest.mark.kinds("flat")
def test_a_gap_that_is_written_or_cut_off_is_no_obstacle(bucket, mount, cure):
    bucket.put("f", b"old")
    with Disk(8 * MIB) as disk:
        disk.fill()
        mounted = mount(TIGHT, STAGED, f"--temp-dir={disk.path}")
        with opened(mounted.path / "f", os.O_WRONLY | os.O_TRUNC) as fd:
            size = write_until_full(fd, MIB // 2)
            disk.free()
            if cure == "truncate":
                os.ftruncate(fd, size)
            else:
                size += os.pwrite(fd, b"x" * (MIB // 2), size)
    assert digest(bucket.get("f")) == digest(b"x" * size)


@pytest.mark.parametrize("write_back", [False, True])
@pytest.mark.parametrize("flags, data", [
    (os.O_TRUNC, b"ten bytes!"), (0, b"ten bytes!"), (os.O_TRUNC, b""),
], ids=["rewrite", "edit", "emptied"])
@pytest.mark.kinds("flat", "rapid")
def test_stopping_saves_half_an_overwrite(bucket, mount, tmp_path, flags, data, write_back):
    old = b"the old content"
    bucket.put_many({"f": old, "log": b"one "})
    journal = [f"--write-back={tmp_path / 'journal'}"] if write_back else []
    mounted = mount(f"--temp-dir={tmp_path}", *journal)
    writes = [("f", flags, data), ("log", os.O_APPEND, b"two"), ("new", os.O_CREAT, b"new")]
    fds = [os.open(mounted.path / name, os.O_WRONLY | more) for name, more, _ in writes]
    for fd, (_, _, written) in zip(fds, writes):
        os.write(fd, written)
    assert stop(mounted) == 1
    for fd in fds:
        with fails_with(errno.ENOTCONN):
            os.close(fd)
    assert contents(bucket) == {"f": old, "log": b"one two", "new": b"new"}
    assert [saved[:10] for saved in saved_in(tmp_path)] == [data]


@pytest.mark.kinds("flat")
def test_an_overwrite_that_is_closed_after_the_signal_is_sent(bucket, mount):
    bucket.put("f", b"old")
    mounted = mount()
    with opened(mounted.path / "f", os.O_WRONLY | os.O_TRUNC) as fd:
        os.write(fd, b"half")
        os.kill(mounted.pid, signal.SIGTERM)
        wait_until(lambda: not mounted.is_mounted(), "the unmount")
        assert bucket.get("f") == b"old"
        os.write(fd, b" and the rest")
    assert mounted.wait() == 0
    assert bucket.get("f") == b"half and the rest"


@pytest.mark.parametrize("command, expected", [
    ("echo new > w", b"new\n"),
    ("echo new >> w", b"theirs\nnew\n"),
    (f"{sys.executable} -Sc 'import os; os.truncate(\"w\", 3)'", b"the"),
], ids=["replace", "append", "truncate"])
def test_opening_to_write_starts_from_the_live_object(bucket, mount, command, expected):
    bucket.put("w", b"old")
    mounted = mount()
    assert (mounted.path / "w").read_bytes() == b"old"
    bucket.put("w", b"theirs\n")
    shell(mounted.path, command)
    assert mounted.unmount() == 0
    assert bucket.get("w") == expected


def test_a_name_that_was_removed_elsewhere_is_made_again(bucket, mount):
    bucket.put("w", b"old")
    root = mount().path
    assert (root / "w").read_bytes() == b"old"
    bucket.delete("w")
    shell(root, "echo new > w")
    assert bucket.get("w") == b"new\n"


def test_a_name_that_was_made_elsewhere_before_the_open_is_replaced(bucket, mount):
    root = mount().path
    assert not (root / "w").exists()
    bucket.put("w", b"theirs")
    shell(root, "sleep 0.3; echo new > w")
    assert bucket.get("w") == b"new\n"


def taken_behind_our_back(bucket, mounted):
    """Opens, to replace it, an object that the mount takes for missing."""
    assert not (mounted.path / "f").exists()
    bucket.put("f", b"old")
    time.sleep(1.1 if bucket.kind == "s3" else 0.3)
    return os.open(mounted.path / "f", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)


@pytest.mark.kinds("flat", "rapid", "s3")
def test_a_failed_write_keeps_an_object_that_was_not_known_of(disk, bucket, mount):
    mounted = mount(TIGHT, STAGED, f"--temp-dir={disk.path}")
    fd = taken_behind_our_back(bucket, mounted)
    write_until_full(fd)
    with fails_with(errno.ENOSPC):
        os.close(fd)
    mounted.unmount()
    assert contents(bucket) == {"f": b"old"}


@pytest.mark.kinds("flat")
def test_neither_a_shell_s_first_close_nor_stopping_empties_such_an_object(bucket, mount, tmp_path):
    mounted = mount(f"--temp-dir={tmp_path}")
    fd = taken_behind_our_back(bucket, mounted)
    os.close(os.dup(fd))
    os.write(fd, b"half")
    assert stop(mounted) == 1
    with fails_with(errno.ENOTCONN):
        os.close(fd)
    assert (contents(bucket), saved_in(tmp_path)) == ({"f": b"old"}, [b"half"])


@pytest.mark.kinds("flat", "s3")
def test_a_name_that_is_taken_just_after_the_open_is_a_conflict(bucket, mount, tmp_path):
    root = mount(f"--temp-dir={tmp_path}").path
    assert not (root / "f").exists()
    time.sleep(0.3)
    with fails_with(errno.ESTALE), opened(root / "f", os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as fd:
        os.write(fd, b"ours")
        bucket.put("f", b"theirs")
    assert bucket.get("f") == b"theirs"


STORES = """
import mmap, os
fd = os.open('f', os.O_RDWR | os.O_CREAT)
os.ftruncate(fd, 40 << 20)
pages = mmap.mmap(fd, 0)
for at in range(0, len(pages), 1 << 19):
    pages[at:at + (1 << 18)] = b'x' * (1 << 18)
"""


@pytest.mark.kinds("flat")
def test_a_new_file_that_lacks_stores_to_its_mapping_is_not_published(disk, bucket, mount):
    mounted = mount(TIGHT, f"--temp-dir={disk.path}")
    subprocess.run([sys.executable, "-Sc", STORES], cwd=mounted.path, timeout=60, check=True)
    with fails_with(errno.EIO):
        sync(mounted.path)
    assert mounted.unmount() == 1
    assert b"x" * 4096 not in contents(bucket).get("f", b"")
    assert "written to f through a mapping" in mounted.log()


@pytest.mark.parametrize("removes_directory", [False, True])
@pytest.mark.kinds("flat")
def test_a_new_file_that_loses_a_race_is_saved_under_its_whole_name(bucket, mount, tmp_path,
                                                                    removes_directory):
    bucket.put("a/b/", b"")
    mounted = mount(f"--temp-dir={tmp_path}")
    fd = os.open(mounted.path / "a/b/f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"ours")
    bucket.put("a/b/f", b"theirs")
    with fails_with(errno.ESTALE):
        os.fsync(fd)
    if removes_directory:
        shell(mounted.path, "rm -r a")
    with fails_with(errno.ESTALE):
        os.close(fd)
    mounted.unmount()
    assert ["a/b/f" in path.read_text() for path in tmp_path.glob("about-*")] == [True]


@pytest.mark.kinds("flat")
def test_a_first_open_asks_about_the_name_only_once(emulator, bucket, mount):
    bucket.put("old", b"old")
    root = mount().path
    (root / "old").write_bytes(b"new")
    (root / "new").write_bytes(b"new")
    asked = [request["name"] for request in emulator.requests() if request["op"] == "stat"]
    assert (asked.count("old"), asked.count("new")) == (1, 1)


@pytest.mark.parametrize("argv", [
    [sys.executable, "-Sc", "import os; os.write(os.open('f', os.O_WRONLY | os.O_TRUNC), b'new')"],
    ["bash", "-c", "printf new > f"],
], ids=["exit", "redirection"])
@pytest.mark.kinds("flat", "rapid")
def test_a_close_that_nobody_hears_keeps_the_bytes(emulator, bucket, mount, tmp_path, argv):
    bucket.put("f", b"old")
    mounted = mount(f"--temp-dir={tmp_path}")
    emulator.add_fault("status", op=bucket.upload_op, status=403, times=None)
    subprocess.run(argv, cwd=mounted.path, timeout=30, check=True)
    wait_until(lambda: b"new" in saved_in(tmp_path), "the copy")
    with opened(mounted.path) as fd, fails_with(errno.EIO):
        os.fsync(fd)
    assert mounted.unmount() == 1
    assert bucket.get("f") == b"old"


@pytest.mark.kinds("flat")
def test_callers_are_told_apart_when_descriptors_have_run_out(emulator, bucket, mount, tmp_path):
    bucket.put_many({"f": b"old", "g": b"old"})
    mounted = mount(f"--temp-dir={tmp_path}")
    with opened(mounted.path / "f", os.O_WRONLY | os.O_TRUNC) as fd:
        os.write(fd, b"half")
        emulator.add_fault("status", op="upload", name="^g$", status=403, times=None)
        with descriptors_limited(mounted.pid, 0):
            write_and_exit(mounted.path / "g", os.O_TRUNC, [(0, b"unheard")])
        assert bucket.get("f") == b"old"
    with fails_with(errno.EIO):
        sync(mounted.path)
    assert mounted.unmount() == 1
