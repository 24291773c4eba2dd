"""What lookups cost, and how long their answers last."""

import os

import pytest
from harness.process import wait_until
from support import listing, together

SLOW_MS = 400


def test_attributes_are_trusted_for_the_ttl(emulator, bucket, mount):
    bucket.put("f", b"old")
    file = mount().path / "f"
    assert file.stat().st_size == 3
    bucket.put("f", b"longer")
    emulator.reset_counters()
    assert file.stat().st_size == 3
    assert emulator.counters().total == 0


def test_changes_show_once_the_ttls_have_passed(bucket, mount):
    bucket.put_many({"same-size": b"old", "deleted": b"", "retyped": b""})
    root = mount("--metadata-cache-ttl-secs=1", "--metadata-cache-negative-ttl-secs=1").path
    assert (root / "same-size").read_bytes() == b"old"
    assert (root / "deleted").exists() and (root / "retyped").is_file()
    assert not (root / "created").exists()
    bucket.delete("deleted")
    bucket.delete("retyped")
    bucket.put_many({"same-size": b"new", "created": b"", "retyped/f": b""})
    wait_until((root / "created").exists, "the new name", timeout=4)
    wait_until(lambda: not (root / "deleted").exists(), "the old name to go", timeout=4)
    wait_until((root / "retyped").is_dir, "the file to become a directory", timeout=4)
    assert (root / "same-size").read_bytes() == b"new"


def test_a_ttl_of_zero_always_asks(bucket, mount):
    file = mount("--metadata-cache-ttl-secs=0").path / "f"
    assert not file.exists()
    for content in (b"one", b"two", b"three"):
        bucket.put("f", content)
        assert file.read_bytes() == content


def test_a_ttl_of_minus_one_never_asks_again(emulator, bucket, mount):
    bucket.put("f", b"")
    root = mount("--metadata-cache-ttl-secs=-1", "--metadata-cache-negative-ttl-secs=-1").path
    assert (root / "f").exists() and not (root / "missing").exists()
    emulator.reset_counters()
    assert (root / "f").exists() and not (root / "missing").exists()
    assert emulator.counters().total == 0


def test_a_missing_name_is_remembered(emulator, mount):
    file = mount().path / "f"
    assert not file.exists()
    emulator.reset_counters()
    assert not file.exists()
    assert emulator.counters().total == 0


def test_a_negative_ttl_of_zero_forgets_a_missing_name(bucket, mount):
    file = mount("--metadata-cache-negative-ttl-secs=0").path / "f"
    assert not file.exists()
    bucket.put("f", b"")
    assert file.exists()


def test_a_replaced_object_is_a_new_inode(bucket, mount):
    bucket.put("f", b"old")
    file = mount("--metadata-cache-ttl-secs=0").path / "f"
    with open(file, "rb") as held:
        old = os.fstat(held.fileno()).st_ino
        assert file.stat().st_ino == old
        bucket.put("f", b"new")
        assert file.stat().st_ino != old


@pytest.mark.kinds("flat")
def test_a_cold_lookup_asks_for_object_and_prefix_side_by_side(emulator, bucket, mount):
    bucket.put("d/f", b"")
    root = mount().path
    emulator.reset_counters()
    emulator.add_fault("delay", op="stat", ms=SLOW_MS)
    emulator.add_fault("delay", op="list", ms=SLOW_MS)

    def count_early():
        wait_until(lambda: emulator.counters().total >= 2, "both requests")
        return [request["status"] for request in emulator.requests() if request["status"]]

    is_dir, answered_before_both_were_sent = together(
        lambda step: step(), [(root / "d").is_dir, count_early]
    )
    assert is_dir
    assert answered_before_both_were_sent == []


def test_lookups_in_one_directory_overlap(emulator, bucket, mount):
    names = [f"f{index}" for index in range(8)]
    bucket.put_many(dict.fromkeys(names, b""))
    root = mount().path
    emulator.configure(latency_ms=SLOW_MS)
    assert all(together(os.path.isfile, [root / name for name in names]))
    assert emulator.counters().peak_in_flight["stat"] >= 4


@pytest.mark.kinds("flat")
def test_concurrent_lookups_of_one_name_share_a_request(emulator, bucket, mount):
    bucket.put("f", b"")
    root = mount().path
    emulator.configure(latency_ms=SLOW_MS)
    emulator.reset_counters()
    assert all(together(os.path.isfile, [root / "f"] * 8))
    assert emulator.counters().requests["stat"] == 1


def test_concurrent_listings_share_a_request(emulator, bucket, mount):
    bucket.put("f", b"")
    root = mount().path
    emulator.configure(latency_ms=SLOW_MS)
    emulator.reset_counters()
    assert together(listing, [root] * 8) == [["f"]] * 8
    # Those that come after the first request has left may share a second, to be fresh.
    assert emulator.counters().requests["list"] <= 2


def test_the_layout_is_looked_up_once(emulator, bucket, mount):
    bucket.put_many({"a/f": b"", "b/f": b""})
    root = mount().path
    assert [listing(root / name) for name in listing(root)] == [["f"], ["f"]]
    assert emulator.counters().requests["layout"] == 1
