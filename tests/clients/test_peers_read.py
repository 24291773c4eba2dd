"""gcsfuse and rclone understand the emulator, so it is not shaped to our own client."""

import os
import random
import subprocess

MIB = 1 << 20


def test_a_real_tree_is_identical(bucket, mount_peer):
    bucket.load("/usr/include/linux/netfilter")
    subprocess.run(["diff", "-r", "/usr/include/linux/netfilter", mount_peer()], check=True)


def test_a_listing_of_many_pages_is_complete(emulator, bucket, mount_peer):
    sizes = {f"file-{index:03}": index for index in range(120)}
    bucket.put_many({f"d/{name}": bytes(size) for name, size in sizes.items()})
    emulator.configure(page_size=25)
    root = mount_peer()
    assert {entry.name: entry.stat().st_size for entry in os.scandir(root / "d")} == sizes
    assert emulator.counters().requests["list"] >= 5


def test_marked_and_implied_directories_are_seen(bucket, mount_peer):
    bucket.put_many({"marked/": b"", "implied/deep/f": b"data"})
    root = mount_peer()
    assert sorted(os.listdir(root)) == ["implied", "marked"]
    assert os.listdir(root / "marked") == []
    assert (root / "implied/deep/f").read_bytes() == b"data"
    assert not (root / "missing").exists()


def test_names_that_need_escaping_read_back(bucket, mount_peer):
    names = ["a#b", "a?b=c", "a%2Fb", "a+b", "a b", "caf\u00e9", "it's"]
    bucket.put_many({name: name.encode() for name in names})
    root = mount_peer()
    assert sorted(os.listdir(root)) == sorted(names)
    assert [(root / name).read_bytes().decode() for name in names] == names


def test_a_large_object_reads_by_range_and_whole(bucket, mount_peer):
    data = random.Random(1).randbytes(24 * MIB + 5)
    bucket.put("big", data)
    with open(mount_peer() / "big", "rb") as file:
        for offset in (20 * MIB + 1, 3 * MIB, len(data) - 10):
            assert os.pread(file.fileno(), 4096, offset) == data[offset:][:4096]
        assert file.read() == data
