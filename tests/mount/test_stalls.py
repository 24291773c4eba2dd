"""Requests that are never answered, and a server that is dead."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
from harness.process import wait_until
from seeds import SEED, SOAK, repeatable
from support import KIB, MIB, digest, noise, together
from writing import contents


def read_op(bucket):
    return "bidi_read" if bucket.kind == "rapid" else "read"


def reads(emulator, bucket):
    counters = emulator.counters()
    return counters.requests[read_op(bucket)] - counters.redirects


def put_files(bucket, count, size):
    """In no order, so that none is fetched ahead."""
    names = random.Random(SEED).sample(range(count), count)
    files = {f"file-{name}": noise(size, name) for name in names}
    bucket.put_many(files)
    return files


def check_file(root, files, name):
    assert digest((root / name).read_bytes()) == digest(files[name])


@contextmanager
def running(argv, directory):
    process = subprocess.Popen(argv, cwd=directory, stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()


def stall_one_read_in_ten(emulator, bucket, details):
    """Left to chance, a stall may strike the second request too, and that takes long."""
    if SOAK:
        emulator.configure(seed=SEED)
        emulator.add_fault("stall", op=read_op(bucket), times=None, probability=0.1, **details)
        return
    chance = random.Random(SEED)
    # Each counts only the requests that those before it have let pass.
    for _ in range(3):
        emulator.add_fault("stall", op=read_op(bucket), skip=chance.randrange(27), **details)


def seconds_to_read(root, files, names):
    began = time.monotonic()
    for name in names:
        check_file(root, files, name)
    return round(time.monotonic() - began, 1)


@pytest.mark.timeout(320)
@pytest.mark.parametrize("details", [{}, {"after": 1000}], ids=["no-reply", "mid-body"])
def test_thirty_files_with_one_request_in_ten_stalled(emulator, bucket, mount, details):
    files = put_files(bucket, 120 if SOAK else 30, MIB)
    names = list(files)
    root = mount(timeout=300 if SOAK else 60).path
    stall_one_read_in_ten(emulator, bucket, details)
    with repeatable("thirty files"):
        if SOAK:
            rounds = [names[start:start + 30] for start in range(0, len(names), 30)]
            print("seconds for thirty:", [seconds_to_read(root, files, each) for each in rounds])
        else:
            together(lambda name: check_file(root, files, name), names)
        assert len(files) + 3 <= reads(emulator, bucket) <= 2.2 * len(files)


def test_files_that_never_arrive_hold_up_no_others(emulator, bucket, mount):
    files = put_files(bucket, 10, MIB)
    stuck = [f"stuck-{index}" for index in range(16)]
    bucket.put_many(dict.fromkeys(stuck, bytes(2 * MIB)))
    root = mount(timeout=30).path
    emulator.add_fault("stall", op=read_op(bucket), name="^stuck", times=None)
    with ExitStack() as stack, repeatable("beside stalled files"):
        readers = [stack.enter_context(running(["cat", name], root)) for name in stuck]
        wait_until(lambda: reads(emulator, bucket) >= len(stuck), "the stalled reads")
        for name in files:
            check_file(root, files, name)
        (root / "new").write_bytes(b"new")
        assert bucket.get("new") == b"new"
        assert [reader.poll() for reader in readers] == [None] * len(stuck)
    assert {reader.wait(timeout=10) for reader in readers} == {-signal.SIGKILL}


def test_racing_adds_under_two_percent_on_a_healthy_network(emulator, bucket, mount):
    files = put_files(bucket, 1000 if SOAK else 60, 4 * KIB)
    root = mount(timeout=110).path
    os.listdir(root)
    emulator.configure(**({"model": "regional"} if SOAK else {"latency_ms": 5}))
    with repeatable("a healthy network"):
        for name in files:
            check_file(root, files, name)
        print(f"{reads(emulator, bucket)} requests for {len(files)} files on {bucket.kind}")
        assert len(files) <= reads(emulator, bucket) < 1.02 * len(files)


@pytest.mark.kinds("flat")
def test_the_delay_before_a_race_is_learned(emulator, bucket, mount):
    files = put_files(bucket, 9, KIB)
    first, *rest = files
    root = mount().path
    os.listdir(root)
    emulator.add_fault("delay", op="read", ms=1200, times=None)
    check_file(root, files, first)
    assert reads(emulator, bucket) == 2
    together(lambda name: check_file(root, files, name), rest)
    assert reads(emulator, bucket) == 2 + len(rest)


WRITE = "fd = os.open('f', os.O_WRONLY); os.write(fd, b'new'); "
# What the caller does, and the files once the server is back.
WAITS = {
    "read": ("os.read(os.open('f', os.O_RDONLY), 9)", {"f": b"old"}),
    "close": (WRITE + "os.close(fd)", {"f": b"new"}),
    "fsync": (WRITE + "os.fsync(fd)", {"f": b"new"}),
    "rename": ("os.rename('f', 'g')", {"g": b"old"}),
    "unlink": ("os.unlink('f')", {}),
}


@pytest.mark.parametrize("call", WAITS)
@pytest.mark.kinds(*(("flat", "hns", "rapid") if SOAK else ("flat", "rapid")))
def test_a_caller_can_be_killed_and_its_change_carries_on(emulator, bucket, mount, call):
    program, expected = WAITS[call]
    bucket.put("f", b"old")
    mounted = mount("--max-retry-sleep=100ms")
    os.stat(mounted.path / "f")
    emulator.reset_counters()
    ops = ["read", "bidi_read", "upload", "bidi_write", "move", "delete"]
    emulator.add_fault("reset", op=ops, times=None)
    with running([sys.executable, "-Sc", f"import os; {program}"], mounted.path) as caller:
        wait_until(lambda: emulator.counters().requests.keys() & ops, "the request")
    try:
        assert caller.wait(timeout=10) == -signal.SIGKILL
    finally:
        emulator.clear_faults()
    assert mounted.unmount() == 0
    if call in ("rename", "unlink"):
        assert contents(bucket) in (expected, {"f": b"old"})
    else:
        assert contents(bucket) == expected
