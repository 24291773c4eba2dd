"""Under a small memory limit, a scan asks for ranges before it has memory for them."""

import os
import subprocess
import time

import pytest
from support import KIB, MIB, digest, noise, opened, settled_counters

SIZE = 48 * MIB
# The read-ahead of this limit holds five ranges.
TIGHT = "--memory-limit=32"


@pytest.fixture
def data(emulator, bucket):
    content = noise(SIZE)
    bucket.put("f", content)
    emulator.configure(model="regional")
    return content


def read(fd, size):
    return b"".join(os.read(fd, MIB) for _ in range(size // MIB))


def bytes_asked_for(emulator):
    spans = [r["headers"]["Range"].removeprefix("bytes=").split("-")
             for r in emulator.requests() if r["op"] == "read"]
    return sum(int(last) + 1 - int(first) for first, last in spans)


@pytest.mark.kinds("flat")
@pytest.mark.usefixtures("data")
def test_more_ranges_are_in_flight_than_memory_holds(emulator, mount):
    emulator.add_fault("delay", op="read", ms=100, times=None)
    with opened(mount(TIGHT).path / "f") as fd:
        read(fd, SIZE)
    counters = settled_counters(emulator)
    assert counters.peak_in_flight["read"] >= 8
    assert counters.bytes_down < 1.2 * SIZE


@pytest.mark.kinds("flat")
@pytest.mark.usefixtures("data")
def test_reads_that_overtake_the_window_use_its_leading_requests(emulator, mount):
    scan = ["dd", f"if={mount(TIGHT).path / 'f'}", "of=/dev/null", "bs=4M", "iflag=direct"]
    subprocess.run(scan, check=True, timeout=60)
    assert bytes_asked_for(emulator) < 1.03 * SIZE


@pytest.mark.kinds("flat")
@pytest.mark.usefixtures("data")
def test_leading_requests_last_while_the_reader_waits(emulator, mount):
    # Under a ceiling, no twin gets round the delay.
    with opened(mount(TIGHT, "--max-conns-per-host=12").path / "f") as fd:
        read(fd, SIZE // 2)
        emulator.add_fault("delay", op="read", ms=1500)
        read(fd, SIZE // 2)
    assert bytes_asked_for(emulator) < 1.05 * SIZE


@pytest.mark.kinds("flat", "rapid")
def test_a_reader_that_pauses_gets_the_right_bytes(data, mount):
    with opened(mount(TIGHT).path / "f") as fd:
        front = read(fd, SIZE // 2)
        time.sleep(1.5)
        assert digest(front + read(fd, SIZE // 2)) == digest(data)


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("fault, details", [
    ("status", {}),
    ("reset", {}),
    ("cut", {"after": 1}),
    ("cut", {"after": 200 * KIB}),
])
def test_faults_in_leading_requests_are_retried(emulator, data, mount, fault, details):
    root = mount(TIGHT).path
    emulator.add_fault(fault, op="read", skip=12, times=12, probability=0.4, **details)
    assert digest((root / "f").read_bytes()) == digest(data)
