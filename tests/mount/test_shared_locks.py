"""--shared-locks: flock, fcntl and O_EXCL between mounts."""

import errno
import fcntl
import mmap
import os
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.process import wait_until
from support import fails_with, opened, together

FLAG = "--shared-locks"
SHORT_LEASE = "--shared-locks-lease-secs=2"
EXCLUSIVE, SHARED = fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_SH | fcntl.LOCK_NB
FLOCK = "hhqqi"
flat_only = pytest.mark.kinds("flat")


@pytest.fixture
def roots(bucket, mount):
    bucket.put("f", b"old")
    return mount(FLAG).path, mount(FLAG).path


def gets(fd, how):
    try:
        fcntl.flock(fd, how)
        return True
    except BlockingIOError:
        return False


def gets_range(fd, kind, start, length):
    try:
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack(FLOCK, kind, 0, start, length, 0))
        return True
    except BlockingIOError:
        return False


def test_flock_binds_both_mounts(roots):
    with opened(roots[0] / "f") as a, opened(roots[1] / "f") as b, opened(roots[0] / "f") as c:
        assert gets(a, EXCLUSIVE)
        assert not gets(b, SHARED) and not gets(c, SHARED)
        assert gets(a, SHARED)
        wait_until(lambda: gets(b, SHARED), "the weaker lock to be known")
        fcntl.flock(a, fcntl.LOCK_UN)
        assert not gets(c, EXCLUSIVE)
        fcntl.flock(b, fcntl.LOCK_UN)
        assert gets(c, EXCLUSIVE)


@flat_only
def test_ranges_are_locked_apart_and_can_be_asked_about(roots):
    with opened(roots[0] / "f", os.O_RDWR) as a, opened(roots[1] / "f", os.O_RDWR) as b:
        assert gets_range(a, fcntl.F_WRLCK, 0, 100) and gets_range(a, fcntl.F_UNLCK, 40, 20)
        assert gets_range(b, fcntl.F_WRLCK, 40, 20) and gets_range(b, fcntl.F_WRLCK, 100, 0)
        assert not gets_range(b, fcntl.F_RDLCK, 59, 2)
        asked = struct.pack(FLOCK, fcntl.F_RDLCK, 0, 70, 1, 0)
        found = struct.unpack(FLOCK, fcntl.fcntl(b, fcntl.F_OFD_GETLK, asked))
        assert found[:4] == (fcntl.F_WRLCK, 0, 60, 40)
        assert gets(b, EXCLUSIVE)


@flat_only
def test_any_close_ends_the_fcntl_locks_of_a_process(roots):
    with opened(roots[0] / "f", os.O_RDWR) as a, opened(roots[1] / "f", os.O_RDWR) as b:
        fcntl.lockf(a, EXCLUSIVE)
        assert not gets_range(b, fcntl.F_RDLCK, 0, 1)
        os.close(os.open(roots[0] / "f", os.O_RDONLY))
        assert gets_range(b, fcntl.F_WRLCK, 0, 1)


@flat_only
def test_a_wait_ends_with_the_lock_or_with_a_signal(roots):
    with opened(roots[0] / "f") as a, opened(roots[1] / "f") as b, ThreadPoolExecutor() as pool:
        assert gets(a, EXCLUSIVE)
        assert subprocess.run(["flock", "-w", "0.5", roots[1] / "f", "true"], timeout=20).returncode
        waiting = pool.submit(fcntl.flock, b, fcntl.LOCK_EX)
        time.sleep(0.5)
        assert not waiting.done()
        fcntl.flock(a, fcntl.LOCK_UN)
        waiting.result(20)
        assert not gets(a, SHARED)


@flat_only
def test_locking_again_costs_no_request(emulator, roots):
    with opened(roots[0] / "f", os.O_RDWR) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        emulator.add_fault("stall", times=None)
        for _ in range(200):
            fcntl.flock(fd, fcntl.LOCK_UN)
            assert gets(fd, EXCLUSIVE) and gets_range(fd, fcntl.F_WRLCK, 0, 9)
        emulator.clear_faults()


@pytest.mark.parametrize("write_back", [False, True])
def test_a_lock_carries_every_change_to_its_next_holder(bucket, mount, tmp_path, write_back):
    bucket.put_many({"f": b"old", "changed": b"old", "removed": b"old"})
    first = mount(FLAG, *[f"--write-back={tmp_path}/journal"] * write_back).path
    second = mount(FLAG).path
    with opened(first / "f", os.O_RDWR) as a, opened(second / "f", os.O_RDWR) as b:
        with mmap.mmap(a, 3) as written, mmap.mmap(b, 3) as seen:
            assert seen[:] == (second / "changed").read_bytes() == b"old"
            assert (second / "removed").exists() and not (second / "made").exists()
            assert gets(a, EXCLUSIVE)
            os.pwrite(a, b" and longer", 3)
            written[:] = b"new"
            (first / "changed").write_text("newer")
            (first / "made").touch()
            (first / "removed").unlink()
            fcntl.flock(a, fcntl.LOCK_UN)
            assert gets(b, EXCLUSIVE)
            assert (seen[:], os.pread(b, 99, 0)) == (b"new", b"new and longer")
        assert (second / "changed").read_text() == "newer"
        assert (second / "made").exists() and not (second / "removed").exists()
        os.pwrite(b, b"N", 0)
        os.fsync(b)
    assert bucket.get("f") == b"New and longer"


@flat_only
@pytest.mark.parametrize("write_back", [False, True])
def test_a_lock_does_not_pass_on_ahead_of_a_change_that_is_refused_for_a_while(
    emulator, bucket, mount, tmp_path, write_back
):
    bucket.put_many({"f": b"old", "closed": b"old"})
    changed = "closed" if write_back else "f"
    first = mount(FLAG, *[f"--write-back={tmp_path}/journal"] * write_back).path
    second = mount(FLAG).path
    with opened(first / "f", os.O_RDWR) as a, opened(second / "f") as b:
        assert gets(a, EXCLUSIVE)
        emulator.add_fault("status", status=403, op="upload", name=f"^{changed}$", times=None)
        if write_back:
            (first / changed).write_bytes(b"new")
        else:
            os.pwrite(a, b"new", 0)
        fcntl.flock(a, fcntl.LOCK_UN)
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(fcntl.flock, b, fcntl.LOCK_EX)
            time.sleep(3)
            passed_early = waiting.done()
            emulator.clear_faults()
            waiting.result(20)
        assert not passed_early and (second / changed).read_bytes() == b"new"


@flat_only
def test_a_lock_passes_on_once_its_holder_has_heard_of_the_refusal(emulator, roots):
    with opened(roots[0] / "f", os.O_RDWR) as a, opened(roots[1] / "f") as b:
        assert gets(a, EXCLUSIVE)
        emulator.add_fault("status", status=403, op="upload", name="^f$", times=None)
        os.pwrite(a, b"new", 0)
        with fails_with(errno.EACCES):
            os.fsync(a)
        fcntl.flock(a, fcntl.LOCK_UN)
        assert gets(b, EXCLUSIVE) and os.pread(b, 9, 0) == b"old"
        emulator.clear_faults()


def test_o_excl_is_decided_at_open_and_publishes_nothing(bucket, roots):
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with opened(roots[0] / "new", flags) as fd:
        with fails_with(errno.EEXIST):
            os.open(roots[1] / "new", flags)
        assert not bucket.stat("new")
        os.write(fd, b"mine")
    with fails_with(errno.EEXIST):
        os.open(roots[1] / "new", flags)
    assert (roots[1] / "new").read_text() == "mine"


@flat_only
def test_a_frozen_holder_loses_its_lock_and_can_change_nothing(bucket, mount):
    bucket.put_many({"f": b"", "counter": b"0"})
    frozen, other = mount(FLAG, SHORT_LEASE), mount(FLAG).path
    with opened(frozen.path / "f") as a, opened(other / "f") as b:
        assert gets(a, EXCLUSIVE)
        os.kill(frozen.pid, signal.SIGSTOP)
        try:
            fcntl.flock(b, fcntl.LOCK_EX)
            (other / "counter").write_text("theirs")
        finally:
            os.kill(frozen.pid, signal.SIGCONT)
        counter = frozen.path / "counter"
        for change in (lambda: counter.write_text("stale"), counter.unlink,
                       lambda: fcntl.flock(a, fcntl.LOCK_UN)):
            with fails_with(errno.EIO):
                change()
        assert bucket.get("counter") == b"theirs"
        fcntl.flock(b, fcntl.LOCK_UN)
        assert gets(a, EXCLUSIVE)
        counter.write_text("mine")


@flat_only
def test_an_idle_turn_passes_on_at_one_write_a_second_and_nothing_is_left(emulator, bucket, mount):
    bucket.put("f", b"")
    emulator.configure(write_rate=1)
    with mount(FLAG) as first, mount(FLAG) as second:
        for root in first.path, second.path, first.path:
            with opened(root / "f") as fd:
                assert gets(fd, EXCLUSIVE)
        assert os.listdir(first.path) == ["f"]
    assert bucket.names() == ["f"]


@flat_only
def test_a_lock_that_the_bucket_will_not_keep_is_refused(emulator, bucket, mount):
    bucket.put("f", b"")
    emulator.configure(identity="viewer")
    with opened(mount(FLAG).path / "f") as fd, fails_with(errno.ENOLCK):
        fcntl.flock(fd, fcntl.LOCK_EX)


INCREMENT = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], timeout=50, isolation_level=None)
for _ in range(3):
    database.execute("begin immediate")
    database.execute("create table if not exists counter as select 0 as n")
    database.execute("update counter set n = n + 1")
    database.execute("commit")
print(*database.execute("select n from counter").fetchone(),
      *database.execute("pragma integrity_check").fetchone())
"""


def test_sqlite_counts_right_from_three_mounts(mount):
    def increment(root):
        command = [sys.executable, "-c", INCREMENT, root / "db"]
        return subprocess.check_output(command, timeout=55).split()

    results = together(increment, [mount(FLAG).path for _ in range(3)])
    assert max(results) == [b"9", b"ok"]
