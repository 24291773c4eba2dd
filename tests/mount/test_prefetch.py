"""What each access pattern costs in requests and bytes."""

import os
import random
import time

import pytest
from support import KIB, MIB, noise, opened, settled_counters, together

RETRY_PAUSE = 1.2  # seconds; longer than the first pauses between tries


def reads(counters):
    """Ranges asked for, over either protocol."""
    return counters.requests["read"] + counters.ranges


def scan(fd, start, length):
    for offset in range(start, start + length, MIB):
        assert len(os.pread(fd, MIB, offset)) == MIB


def test_open_and_stat_fetch_nothing_of_a_large_file(emulator, bucket, mount):
    bucket.put_generated("f", 32 * MIB)
    with opened(mount().path / "f") as fd:
        assert os.fstat(fd).st_size == 32 * MIB
        assert settled_counters(emulator).bytes_down == 0


def test_a_small_file_is_one_request_and_stays_cached(emulator, bucket, mount):
    data = noise(128 * KIB)
    bucket.put("f", data)
    file = mount().path / "f"
    with opened(file) as fd:
        assert b"".join(iter(lambda: os.read(fd, 4 * KIB), b"")) == data
    assert file.read_bytes() == data
    assert reads(emulator.counters()) == 1


def test_concurrent_readers_of_one_range_share_a_request(emulator, bucket, mount):
    bucket.put("f", b"data")
    file = mount().path / "f"
    emulator.add_fault("delay", op=["read", "range"], ms=400, times=None)

    def read_past_the_page_cache(path):
        with opened(path, os.O_RDONLY | os.O_DIRECT) as fd:
            return os.read(fd, 4 * KIB)

    assert together(read_past_the_page_cache, [file] * 8) == [b"data"] * 8
    assert reads(emulator.counters()) == 1


@pytest.mark.kinds("flat", "hns")
def test_a_scan_fetches_each_byte_once_in_concurrent_ranges(emulator, bucket, mount):
    size = 96 * MIB
    bucket.put_generated("f", size)
    emulator.configure(model="regional")
    with opened(mount().path / "f") as fd:
        scan(fd, 0, size)
    counters = emulator.counters()
    assert size <= counters.bytes_down <= 1.05 * size
    assert counters.peak_in_flight["read"] >= 3
    assert counters.requests["read"] <= size // MIB


@pytest.mark.kinds("flat", "hns")
def test_four_threads_each_scan_a_quarter(emulator, bucket, mount):
    quarter = 32 * MIB
    bucket.put_generated("f", 4 * quarter)
    emulator.configure(model="regional")
    with opened(mount().path / "f") as fd:
        together(lambda index: scan(fd, index * quarter, quarter), range(4))
    counters = emulator.counters()
    assert counters.bytes_down < 1.5 * 4 * quarter
    # More ranges at once than readers: each stream has read-ahead.
    assert counters.peak_in_flight["read"] > 4
    assert counters.requests["read"] <= 4 * quarter // MIB


def test_random_reads_fetch_little_more_than_they_ask_for(emulator, bucket, mount):
    size, length, reads = 128 * MIB, 64 * KIB, 30
    bucket.put_generated("f", size)
    with opened(mount().path / "f") as fd:
        for offset in random.Random(1).sample(range(0, size, length), reads):
            assert len(os.pread(fd, length, offset)) == length
    assert settled_counters(emulator).bytes_down <= 1.6 * reads * length


def test_large_random_reads_add_nothing_to_the_kernels_read_ahead(emulator, bucket, mount):
    starts = [mib * MIB + 1 for mib in (70, 9, 115, 31, 50, 93)]
    bucket.put_generated("f", 128 * MIB)
    with opened(mount().path / "f") as fd:
        for start in starts:
            scan(fd, start, MIB)
        assert settled_counters(emulator).bytes_down <= 3.5 * len(starts) * MIB


def test_headers_of_an_archive_do_not_cost_a_request_each(emulator, bucket, mount):
    headers, choices, offset = 200, random.Random(1), 0
    bucket.put_generated("f", 32 * MIB)
    with opened(mount().path / "f") as fd:
        for _ in range(headers):
            assert len(os.pread(fd, 512, offset)) == 512
            offset += choices.randrange(20 * KIB, 100 * KIB)
    assert reads(emulator.counters()) <= headers // 4


@pytest.mark.kinds("flat", "hns")
def test_a_stride_is_fetched_ahead_without_its_gaps(emulator, bucket, mount):
    stride, count = 8 * MIB, 16
    bucket.put_generated("f", count * stride)
    emulator.configure(model="regional")
    with opened(mount().path / "f") as fd:
        for index in range(count):
            scan(fd, index * stride + MIB, MIB)
        counters = settled_counters(emulator)
    assert counters.bytes_down <= 2 * count * MIB
    assert counters.peak_in_flight["read"] >= 3


def test_reading_the_head_does_not_fetch_the_body(emulator, bucket, mount):
    bucket.put_generated("f", 64 * MIB)
    with opened(mount().path / "f") as fd:
        assert len(os.read(fd, 4 * KIB)) == 4 * KIB
        assert settled_counters(emulator).bytes_down <= 2 * MIB


@pytest.mark.kinds("flat", "hns")
def test_the_last_close_cancels_read_ahead(emulator, bucket, mount):
    bucket.put_generated("f", 128 * MIB)
    file = mount().path / "f"
    with opened(file) as fd:
        scan(fd, 0, 16 * MIB)
        settled_counters(emulator)
        # These reads are served from the window. The ranges that extend it fail, and would be
        # retried for ever if nothing cancelled them.
        emulator.add_fault("status", op="read", status=503, times=None)
        emulator.reset_counters()
        offset = 16 * MIB
        while emulator.counters().requests["read"] == 0:
            scan(fd, offset, MIB)
            offset += MIB
    before = settled_counters(emulator).requests["read"]
    emulator.clear_faults()
    time.sleep(RETRY_PAUSE)
    after = emulator.counters()
    assert (after.requests["read"], after.bytes_down) == (before, 0)
