"""The limits on what servers send and users store, and answers that are rare but allowed."""

import errno
import json
import os

import pytest
from harness.mount import release_binary
from support import KIB, MIB, fails_with, listing, noise, opened

pytestmark = pytest.mark.kinds("flat")

STAT = json.dumps({"name": "f", "size": "5", "generation": "1"})


def answer(emulator, op, body, **details):
    emulator.clear_faults()
    emulator.reset_counters()
    emulator.add_fault("status", op=op, status=200, body=body, times=None, **details)


def test_a_reply_may_have_1_mib_and_no_more(emulator, mount):
    file = mount().path / "f"
    answer(emulator, "stat", STAT.ljust(MIB + 1), name="^f$")
    with fails_with(errno.EIO):
        file.stat()
    answer(emulator, "stat", STAT.ljust(MIB), name="^f$")
    assert file.stat().st_size == 5


def test_a_page_that_cannot_be_made_smaller_may_have_16_mib_and_no_more(emulator, mount):
    root = mount().path
    answer(emulator, "list", "{}".ljust(16 * MIB + 1))
    with fails_with(errno.EIO):
        listing(root)
    answer(emulator, "list", "{}".ljust(16 * MIB))
    assert listing(root) == []


@pytest.mark.parametrize("sizes", [[100 * KIB], [64 * KIB] * 2], ids=["one", "together"])
def test_headers_past_their_limit_are_not_retried_for_ever(emulator, mount, sizes):
    file = mount().path / "f"
    headers = {f"x-{index}": "x" * size for index, size in enumerate(sizes)}
    answer(emulator, "stat", STAT, name="^f$", headers=headers)
    with fails_with(errno.EIO):
        file.stat()
    answer(emulator, "stat", STAT, name="^f$", headers={"x-long": "x" * 99 * KIB})
    assert file.stat().st_size == 5


def test_extended_attributes_may_fill_7552_bytes_and_no_more(emulator, bucket, mount):
    bucket.put("f", b"")
    file = mount().path / "f"
    with fails_with(errno.ENOSPC):
        os.setxattr(file, "user.k", b"v" * 7552)
    assert not emulator.counters().requests.get("patch")
    os.setxattr(file, "user.k", b"v" * 7551)
    assert len(bucket.stat("f")["metadata"]["k"]) == 7551


HEAVY_PAGES = {
    "plain": (1000, {"k": "v" * (8 * KIB - 1)}),
    "escaped": (350, {"k": "\x01" * (8 * KIB - 1)}),  # six bytes each in JSON: over 16 MiB in all
    "many-keys": (80, {f"{index:03x}": "" for index in range(2700)}),
}


@pytest.mark.parametrize("count, metadata", HEAVY_PAGES.values(), ids=HEAVY_PAGES)
def test_objects_full_of_metadata_are_listed_within_the_memory_limit(
    bucket, mount, count, metadata
):
    names = [f"{index:04}" for index in range(count)]
    for name in names:
        bucket.put(name, b"", metadata)
    mounted = mount("--memory-limit=32", binary=release_binary())
    assert listing(mounted.path) == names
    assert mounted.peak_rss() <= 32 * MIB


def test_pages_grow_back_after_heavy_ones(emulator, bucket, mount):
    for index in range(200):
        bucket.put(f"heavy/{index}", b"", {"k": "v" * (8 * KIB - 1)})
    bucket.put_many({f"light/{index}": b"" for index in range(500)})
    root = mount().path
    assert [len(listing(root / name)) for name in ("heavy", "light")] == [200, 500]
    emulator.reset_counters()
    assert len(listing(root / "light")) == 500
    assert emulator.counters().requests["list"] == 1


def test_a_nul_in_one_metadata_key_hides_nothing_else(bucket, mount):
    bucket.put("odd", b"data", {"a\0b": "lost", "kept": "value"})
    bucket.put("plain", b"")
    root = mount().path
    assert os.listxattr(root / "odd") == ["user.kept"]
    assert listing(root) == ["odd", "plain"]


@pytest.mark.parametrize("option", ["max_read=4096", "max_read=8192,max_read=65536"])
def test_the_kernel_may_be_given_a_limit_on_reads(bucket, mount, option):
    data = noise(200 * KIB)
    bucket.put("f", data)
    mounted = mount("-o", option)
    assert (mounted.path / "f").read_bytes() == data
    assert option.split(",")[-1] in mounted.table_entry()[3].split(",")


@pytest.mark.kinds("rapid")
def test_a_precondition_that_a_read_did_not_set_is_no_conflict(emulator, bucket, mount):
    bucket.put("f", b"data")
    mounted = mount()
    emulator.add_fault("status", op="bidi_read", code=9, times=None)
    with fails_with(errno.EIO):
        (mounted.path / "f").read_bytes()
    assert "gRPC status 9" in mounted.log()


@pytest.mark.kinds("rapid")
def test_a_writer_that_is_fenced_with_aborted_gets_estale(emulator, bucket, mount):
    emulator.configure(fence_code=10)
    with fails_with(errno.ESTALE), opened(mount().path / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"one ")
        os.fsync(fd)
        bucket.append("f", b"two")
        os.write(fd, b"lost")
    assert bucket.get("f") == b"one two"
