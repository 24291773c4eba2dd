"""Crowds of callers and of open files, and limits on address space. These run unsanitized."""

import os
import random
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from harness.mount import default_binary, release_binary
from harness.process import wait_until
from seeds import SOAK
from support import KIB, MIB, together

pytestmark = pytest.mark.kinds("flat")

LIMIT = 44
CALLERS = 2000
OPEN_FLAGS = {"read": os.O_RDONLY, "write": os.O_WRONLY, "create": os.O_WRONLY | os.O_CREAT}


@pytest.fixture(autouse=True)
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def cat(path):
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True, timeout=30)


def sleeping_in_fuse(pid):
    """Threads that have yet to make their call sleep on a futex."""
    states = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/wchan"))
    return sum("futex" not in state and state != "0" for state in states)


@contextmanager
def crowd_in_an_outage(emulator, bucket, root, count, *kinds):
    bucket.put_many({f"old/{index}": b"x" for index in range(count)})
    argv = [sys.executable, Path(__file__).with_name("callers.py"), root, str(count), *kinds]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as crowd:
        try:
            assert crowd.stdout.readline() == "ready\n"
            emulator.add_fault("status", times=None)
            print(file=crowd.stdin, flush=True)
            assert crowd.stdout.readline() == "begun\n"
            wait_until(lambda: sleeping_in_fuse(crowd.pid) >= count * 0.8, "the crowd to wait", 30)
            time.sleep(0.5)
            yield crowd
        finally:
            emulator.clear_faults()
            crowd.kill()


def test_a_waiting_crowd_fits_and_can_be_killed_and_blocks_no_cached_answer(emulator, bucket,
                                                                            mount):
    bucket.put_generated("large", 64 * MIB)
    bucket.put("known/file", b"known")
    mounted = mount(f"--memory-limit={LIMIT}", "--o-direct", binary=release_binary())
    root = mounted.path
    together(cat, [root / "large"] * 2)
    cat(root / "known/file")
    with crowd_in_an_outage(emulator, bucket, root, CALLERS, "stat") as crowd:
        subprocess.run([default_binary(), "stats", root], check=True, timeout=10)
        # The kernel does not have this answer, but the daemon does.
        subprocess.run(["stat", "--cached=never", root / "known/file"], check=True, timeout=10)
        crowd.kill()
        crowd.wait(10)
    print(f"peak: {mounted.peak_rss() / MIB:.1f} MiB")
    assert mounted.peak_rss() <= LIMIT * MIB


def test_a_mixed_crowd_fits_and_is_served_after_the_outage(emulator, bucket, mount, tmp_path):
    count = CALLERS if SOAK else 600
    flags = f"--memory-limit={LIMIT}", f"--temp-dir={tmp_path}", "--max-retry-sleep=100ms"
    mounted = mount(*flags, binary=release_binary())
    kinds = "stat", "read", "chmod", "write"
    with crowd_in_an_outage(emulator, bucket, mounted.path, count, *kinds) as crowd:
        emulator.clear_faults()
        assert crowd.wait(40) == 0
    assert {len(bucket.get(f"old/{index}")) for index in range(3, count, 4)} == {32 * KIB}
    print(f"peak: {mounted.peak_rss() / MIB:.1f} MiB")
    assert mounted.peak_rss() <= LIMIT * MIB


def close_on_a_dead_mount(fd):
    with suppress(OSError):
        os.close(fd)


@pytest.mark.parametrize("use", ["read", "write", "create"] if SOAK else ["read"])
def test_open_files_add_a_kibibyte_each_at_most(bucket, mount, tmp_path, use):
    limit, count = (LIMIT, 10_000) if SOAK else (32, 3500)
    names = [str(number) for number in random.Random(0).sample(range(count), count)]
    bucket.put_many({name: b"xy" for name in names if use != "create"})
    flags = f"--memory-limit={limit}", f"--temp-dir={tmp_path}", "--o-direct"
    mounted = mount(*flags, binary=release_binary(), timeout=100)
    os.listdir(mounted.path)
    fds = []
    with ExitStack() as files:
        for name in names:
            fds.append(os.open(mounted.path / name, OPEN_FLAGS[use]))
            files.callback(close_on_a_dead_mount, fds[-1])
        # A file that has lost its bytes from the pool is read as a large one is.
        for fd in fds * 2:
            assert (len(os.read(fd, 1)) if use == "read" else os.write(fd, b"x")) == 1
        peak = mounted.peak_rss()
        mounted.kill()
    print(f"peak: {peak / MIB:.1f} MiB")
    assert peak <= limit * MIB + count * KIB


@pytest.mark.parametrize("option", ["--as", "--data"])
def test_the_daemon_fits_itself_to_a_limit_on_address_space(emulator, bucket, mount, option):
    bucket.put_generated("large", 16 * MIB)
    mounted = mount(binary=release_binary(), wrapper=["prlimit", f"{option}={500 * MIB}"])
    cat(mounted.path / "large")
    with crowd_in_an_outage(emulator, bucket, mounted.path, 600, "stat", "read", "chmod"):
        pass
    cat(mounted.path / "old/0")
    assert "The memory limit is lowered" in mounted.log()


@pytest.mark.parametrize("option, name", [("--as", "ulimit -v"), ("--data", "ulimit -d")])
def test_too_low_a_limit_is_refused_at_the_start(mount_error, option, name):
    line = mount_error(binary=release_binary(), wrapper=["prlimit", f"{option}={200 * MIB}"])
    assert name in line and "is 200 MiB, and a mount needs" in line
