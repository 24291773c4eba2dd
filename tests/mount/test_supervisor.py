"""--supervise: the mount outlives a daemon that is killed."""

import errno
import fcntl
import mmap
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.mount import release_binary
from harness.process import wait_until
from harness.succession import KILLS_SURVIVED
from journaling import files_of, stall_changes, sync
from support import MIB, digest, fails_with, noise, opened
from writing import TIGHT, created

FLAG = "--supervise"
flat_only = pytest.mark.kinds("flat")
every_kind = pytest.mark.kinds("flat", "hns", "rapid", "s3")


def await_request(emulator, op):
    wait_until(lambda: emulator.counters().requests[op], f"a request to {op}")


@every_kind
def test_readers_carry_on(emulator, bucket, mount):
    emulator.configure(page_size=40)
    data = noise(20 * MIB)
    bucket.put_many({"d/big": data, "d/closed": b"closed"})
    bucket.put_many({f"many/{index:03}-{'x' * 100}": b"" for index in range(400)})
    mounted = mount(FLAG)
    os.symlink("closed", mounted.path / "d/link")
    os.rename(mounted.path / "d", mounted.path / "e")
    with (opened(mounted.path / "e/big") as fd, opened(mounted.path / "e") as cwd,
          opened(mounted.path / "e/closed", os.O_PATH) as bound,
          os.scandir(mounted.path / "many") as entries,
          mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapped):
        names = [next(entries).name for _ in range(5)]
        bucket.delete(f"many/{names[0]}")
        mounted.crash()
        mounted.reload()
        mounted.crash()
        assert digest(mapped[:]) == digest(data)
        assert sorted(os.listdir(cwd)) == ["big", "closed", "link"]
        assert Path(f"/proc/self/fd/{bound}").read_bytes() == b"closed"
        assert (mounted.path / "e/link").read_bytes() == b"closed"
        names += [entry.name for entry in entries]
    assert [int(name[:3]) for name in names] == list(range(400))


@flat_only
def test_a_read_in_flight_is_answered(emulator, bucket, mount):
    data = noise(20 * MIB)
    bucket.put("f", data)
    mounted = mount(FLAG)
    with opened(mounted.path / "f", os.O_DIRECT) as fd, ThreadPoolExecutor(1) as thread:
        emulator.add_fault("stall", op="read", times=None)
        buffer = mmap.mmap(-1, 4096)
        reading = thread.submit(os.preadv, fd, [buffer], 10 * MIB)
        await_request(emulator, "read")
        os.kill(mounted.supervised_pid(), signal.SIGSTOP)
        emulator.clear_faults()
        mounted.crash()
        assert reading.result(10) == 4096 and buffer[:] == data[10 * MIB:][:4096]


@every_kind
def test_a_writer_whose_bytes_died_gets_eio_and_the_old_object_stays(bucket, mount):
    bucket.put("f", b"old content")
    mounted = mount(FLAG)
    fd = os.open(mounted.path / "f", os.O_RDWR)
    os.write(fd, b"n" * 8192)
    assert os.pread(fd, 3, 0) == b"nnn"
    for _ in range(2):
        mounted.crash()
        for call in (lambda: os.write(fd, b"x"), lambda: os.pread(fd, 3, 0), lambda: os.fsync(fd),
                     lambda: os.ftruncate(fd, 0)):
            with fails_with(errno.EIO):
                call()
        assert (mounted.path / "f").read_bytes() == b"old content"
    with fails_with(errno.EIO):
        os.close(fd)
    assert bucket.get("f") == b"old content"
    assert mounted.log().count("What was being written to /f died") == 1


@every_kind
def test_a_writer_who_has_synced_carries_on(bucket, mount):
    mounted = mount(FLAG, TIGHT)
    with created(mounted.path / "log") as fd:
        os.write(fd, b"one ")
        os.fsync(fd)
        mounted.crash()
        os.write(fd, noise(30 * MIB))
    assert digest(bucket.get("log")) == digest(b"one " + noise(30 * MIB))


@flat_only
def test_a_change_in_flight_fails_and_is_not_repeated(emulator, bucket, mount):
    bucket.put("f", b"first")
    mounted = mount(FLAG)
    emulator.add_fault("stall", op="delete", acted=True)
    with ThreadPoolExecutor(1) as thread:
        removing = thread.submit(os.unlink, mounted.path / "f")
        wait_until(lambda: not bucket.names(), "the deletion")
        bucket.put("f", b"second")
        mounted.crash()
        with fails_with(errno.EIO):
            removing.result(10)
    assert bucket.get("f") == b"second"


@flat_only
def test_a_loss_that_nobody_heard_of_fails_the_next_sync(emulator, bucket, mount):
    mounted = mount(FLAG)
    script = "import os, sys; os.write(os.open(sys.argv[1], 0o101), b'x'); print(); input()"
    with subprocess.Popen([sys.executable, "-uc", script, mounted.path / "f"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        mounted.crash()
        writer.communicate(b"\n", timeout=10)
    mounted.crash()
    (mounted.path / "other").write_bytes(b"unharmed")
    sync(mounted.path / "other")
    assert "died with the daemon" in mounted.log()
    with opened(mounted.path) as root, fails_with(errno.EIO):
        os.fsync(root)
    assert mounted.unmount() == 1


@flat_only
def test_the_journal_is_replayed_under_an_open_file(emulator, bucket, mount, tmp_path):
    mounted = mount(FLAG, f"--write-back={tmp_path}/journal")
    stall_changes(emulator)
    (mounted.path / "d").mkdir()
    (mounted.path / "d/f").write_bytes(b"journaled")
    with opened(mounted.path / "d/f") as fd:
        os.kill(mounted.supervised_pid(), signal.SIGSTOP)
        emulator.clear_faults()
        mounted.crash()
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.read(fd, 100) == b"journaled"
    assert files_of(bucket) == {"d/f": b"journaled"}


@flat_only
def test_the_holder_of_a_shared_lock_gets_eio_until_it_lets_go(bucket, mount):
    bucket.put("lock", b"")
    mounted = mount(FLAG, "--shared-locks", "--shared-locks-lease-secs=2")
    with opened(mounted.path / "lock") as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        mounted.crash()
        with fails_with(errno.EIO):
            (mounted.path / "guarded").write_bytes(b"unsafe")
        with fails_with(errno.EIO):
            fcntl.flock(fd, fcntl.LOCK_UN)
        fcntl.flock(fd, fcntl.LOCK_EX)
        (mounted.path / "guarded").write_bytes(b"safe")
    assert bucket.get("guarded") == b"safe"


@flat_only
def test_a_daemon_that_waits_for_a_page_as_it_dies_hangs_nobody(emulator, bucket, mount):
    bucket.put("db", noise(20 * MIB))
    mounted = mount(FLAG, "--shared-locks")
    daemon = mounted.supervised_pid()

    def is_invalidating():
        states = (path.read_text() for path in Path(f"/proc/{daemon}/task").glob("*/stat"))
        return any(") D " in state for state in states)

    with opened(mounted.path / "db", os.O_RDWR) as fd, ThreadPoolExecutor(2) as threads:
        emulator.add_fault("stall", op="read", times=None)
        calls = [threads.submit(os.pread, fd, 100, 10 * MIB)]
        await_request(emulator, "read")
        bucket.put("db", noise(21 * MIB))
        calls += [threads.submit(lambda: os.close(os.open(mounted.path / "db", os.O_RDONLY)))]
        wait_until(is_invalidating, "the daemon to wait for the page")
        os.kill(daemon, signal.SIGKILL)
        emulator.clear_faults()
        for call in calls:
            call.exception(20)
    assert (mounted.path / "db").stat().st_size == 21 * MIB


@flat_only
def test_a_restart_keeps_the_config_that_was_in_force(bucket, mount, tmp_path):
    bucket.put("f", b"")
    (tmp_path / "config.yaml").write_text("file-system: {file-mode: '600'}\n")
    mounted = mount(FLAG, f"--config-file={tmp_path}/config.yaml")
    (tmp_path / "config.yaml").write_text("half: [edited")
    mounted.crash()
    assert (mounted.path / "f").stat().st_mode & 0o777 == 0o600


@flat_only
def test_repeated_crashes_end_the_mount(bucket, mount):
    mounted = mount(FLAG)
    with opened(mounted.path) as fd:
        for _ in range(KILLS_SURVIVED):
            mounted.crash()
        os.kill(mounted.supervised_pid(), signal.SIGKILL)
        assert mounted.wait() == 1 and not mounted.is_mounted()
        with fails_with(errno.ENOTCONN):
            os.stat("f", dir_fd=fd)
    assert re.search("died of signal 9 .* 5 times within a minute, so the mount", mounted.log())


@flat_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_supervisor_ends_the_daemon(bucket, mount, number):
    mounted = mount(FLAG)
    daemon = Path(f"/proc/{mounted.supervised_pid()}/status")
    os.kill(mounted.pid, number)
    assert mounted.wait() == (0 if number == signal.SIGTERM else -number)
    wait_until(lambda: not mounted.is_mounted(), "the unmount")
    wait_until(lambda: not daemon.exists() or "zombie" in daemon.read_text(), "the daemon's end")


@flat_only
def test_a_signal_to_both_processes_counts_once(bucket, mount):
    mounted = mount(FLAG)
    with created(mounted.path / "f") as fd:
        os.killpg(mounted.pid, signal.SIGTERM)
        wait_until(lambda: not mounted.is_mounted(), "the unmount")
        os.write(fd, b"still served")
    assert mounted.wait() == 0 and bucket.get("f") == b"still served"


@flat_only
def test_both_processes_and_the_record_stay_within_the_limit(bucket, mount):
    bucket.put_generated("big", 200 * MIB)
    bucket.put("small", b"")
    mounted = mount(FLAG, TIGHT, binary=release_binary())
    mounted.reload()
    with open(mounted.path / "big", "rb") as source, open(mounted.path / "copy", "wb") as copy:
        while block := source.read(MIB):
            copy.write(block)
    for _ in range(20_000):
        os.close(os.open(mounted.path / "small", os.O_RDONLY))

    def kib(pid, field):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

    shared = sum(path.stat().st_blocks * 512 for path in Path(f"/proc/{mounted.pid}/fd").iterdir()
                 if "memfd:" in os.readlink(path))
    # The two have the same code in memory.
    own = kib(mounted.supervised_pid(), "VmHWM") + kib(mounted.pid, "RssAnon")
    assert shared < MIB and own * 1024 + shared <= 32 * MIB
