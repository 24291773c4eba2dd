"""gcsfuse and rclone read what we write, and we read what they write."""

import os
import random

import pytest
from harness import peers
from harness.mount import Mount
from harness.process import wait_until

MTIME_NS = 1_600_000_000_123_456_789
FILES = {
    "empty": b"",
    "caf\u00e9 #1.txt": b"text",
    "d/large": random.Random(1).randbytes((20 << 20) + 5),
}


def write_tree(root):
    os.mkdir(root / "d")
    os.mkdir(root / "d/vacant")
    for name, data in FILES.items():
        (root / name).write_bytes(data)
        os.utime(root / name, ns=(MTIME_NS, MTIME_NS))


def check_tree(root):
    found = {str(path.relative_to(root)) for path in root.rglob("*")}
    assert found == {*FILES, "d", "d/vacant"}
    assert (root / "d/vacant").is_dir()
    assert [name for name, data in FILES.items() if (root / name).read_bytes() != data] == []
    assert {name: (root / name).stat().st_mtime_ns for name in FILES} == dict.fromkeys(
        FILES, MTIME_NS
    )


@pytest.fixture
def ours(emulator, bucket):
    return lambda: Mount(emulator.url, bucket.name)


def test_a_peer_reads_our_files_directories_and_times(ours, mount_peer):
    with ours() as mounted:
        write_tree(mounted.path)
    check_tree(mount_peer())


def test_we_read_a_peers_files_directories_and_times(bucket, ours, mount_peer):
    write_tree(mount_peer())
    wait_until(lambda: all(map(bucket.stat, FILES)), "the peer's uploads")
    with ours() as mounted:
        check_tree(mounted.path)


def test_a_peer_sees_the_time_of_our_rewrite_of_its_file(ours, mount_peer, bucket):
    stale = "2001-01-01T00:00:00Z"
    bucket.put("f", b"old", {"mtime": stale, "gcsfuse_mtime": stale})
    with ours() as mounted:
        (mounted.path / "f").write_bytes(b"new")
        mtime = (mounted.path / "f").stat().st_mtime_ns
    assert (mount_peer() / "f").stat().st_mtime_ns == mtime > MTIME_NS


def test_symlinks_pass_both_ways_with_gcsfuse(emulator, bucket, ours, tmp_path):
    with ours() as mounted, peers.mount_gcsfuse(emulator.url, bucket.name, tmp_path) as peer:
        os.symlink("../our target", mounted.path / "ours")
        os.symlink("/their target", peer.path / "theirs")
        assert os.readlink(peer.path / "ours") == "../our target"
        assert os.readlink(mounted.path / "theirs") == "/their target"
