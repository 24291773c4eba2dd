"""What holes and scattered writes cost in requests and bytes."""

import os
import random

import pytest
from harness.mount import release_binary
from harness.process import wait_until
from support import KIB, MIB, digest, noise, opened
from writing import TIGHT, created

GIB = 1 << 30


@pytest.mark.kinds("flat", "hns")
def test_holes_are_built_on_the_server(emulator, bucket, mount):
    size = 40 * GIB + 12345
    marks = {0: b"head", 9 * MIB + 1: b"near", 33 * GIB + 37 * MIB - 2: b"far", size - 4: b"tail"}
    with created(mount().path / "f") as fd:
        os.ftruncate(fd, size)
        for offset, mark in marks.items():
            os.pwrite(fd, mark, offset)
    counters = emulator.counters()
    assert counters.bytes_up < 8 * MIB
    assert counters.requests["compose"] <= 12
    assert int(bucket.stat("f")["size"]) == size
    with opened(mount().path / "f") as fd:
        for offset, mark in marks.items():
            start, end = max(offset - MIB, 0), min(offset + MIB, size)
            expected = (bytes(offset - start) + mark).ljust(end - start, b"\0")
            assert digest(os.pread(fd, end - start, start)) == digest(expected)
    wait_until(lambda: bucket.names() == ["f"], "the parts to be deleted")


@pytest.mark.kinds("flat")
def test_extending_an_object_sends_neither_it_nor_the_zeros(emulator, bucket, mount):
    data = noise(3 * MIB)
    bucket.put("f", data)
    os.truncate(mount().path / "f", 70 * MIB)
    assert emulator.counters().bytes_up < 2 * MIB
    assert digest(bucket.get("f")) == digest(data + bytes(67 * MIB))


@pytest.mark.parametrize("skip", [0, 1, 2])
@pytest.mark.kinds("flat")
def test_a_hole_is_sent_once_composing_is_denied(emulator, bucket, mount, skip):
    emulator.add_fault("status", op="compose", status=403, skip=skip, times=None)
    with created(mount().path / "f") as fd:
        os.pwrite(fd, b"x", 33 * MIB)
    assert digest(bucket.get("f")) == digest(bytes(33 * MIB) + b"x")
    wait_until(lambda: bucket.names() == ["f"], "the parts to be deleted")


def scatter(fd, data, piece, count):
    dice = random.Random(1)
    for _ in range(count):
        offset = dice.randrange(len(data) // piece) * piece
        data[offset:offset + piece] = dice.randbytes(piece)
        os.pwrite(fd, data[offset:offset + piece], offset)


@pytest.mark.kinds("flat")
def test_scattered_pages_fetch_nothing_before_the_commit(emulator, bucket, mount):
    limit, mebibytes = (44, 256) if os.environ.get("SOAK") else (32, 48)
    data = bytearray(noise(MIB) * mebibytes)
    bucket.put("f", bytes(data))
    mounted = mount(f"--memory-limit={limit}", binary=release_binary())
    with opened(mounted.path / "f", os.O_WRONLY) as fd:
        scatter(fd, data, 4 * KIB, len(data) // (4 * KIB))
        assert emulator.counters().bytes_down < 64 * KIB
        assert emulator.counters().requests.get("read", 0) == 0
    assert emulator.counters().bytes_down < len(data) + MIB
    assert digest(bucket.get("f")) == digest(data)
    assert mounted.peak_rss() <= limit * MIB


@pytest.mark.kinds("flat")
def test_smaller_writes_fetch_the_object_once_in_long_ranges(emulator, bucket, mount):
    data = bytearray(noise(16 * MIB))
    bucket.put("f", bytes(data))
    with opened(mount(TIGHT).path / "f", os.O_WRONLY) as fd:
        scatter(fd, data, 512, 5000)
        assert 0 < emulator.counters().requests["read"] <= 24
    assert emulator.counters().bytes_down < len(data) * 5 // 4
    assert digest(bucket.get("f")) == digest(data)
