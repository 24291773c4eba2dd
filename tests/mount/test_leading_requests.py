"""Under a small memory limit, a scan asks for ranges before it has memory for them."""

import os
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


@pytest.mark.kinds("flat")
@pytest.mark.usefixtures("data")
def test_more_ranges_are_in_flight_than_memory_holds(emulator, mount):
    emulator.add_fault("delay", op="read", ms=100, times=None)
    with opened(mount(TIGHT).path / "f") as fd:
        read(fd, SIZE)
    counters = settled_counters(emulator)
    assert counters.peak_in_flight["read"] >= 8
    assert counters.bytes_down < 1.2 * SIZE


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
