"""What listings leave in memory, and what it costs once that has filled its share."""

import errno
import os
import subprocess

import pytest
from harness.mount import release_binary
from support import KIB, MIB, fails_with, listing, opened
from watching import Watched

pytestmark = pytest.mark.kinds("flat")

LOOKUPS = 'fs_ops_count{fs_op="LookUpInode"}'


def test_a_long_listing_with_attributes_costs_few_lookups(emulator, bucket, mount):
    """The share holds about 2,500 nodes."""
    count = 10000
    bucket.put_many({f"d/file-{index:06}": b"" for index in range(count)})
    watched = Watched(mount, "--memory-limit=32", binary=release_binary())
    emulator.reset_counters()
    lines = subprocess.check_output(["ls", "-l", watched.path / "d"], timeout=100).splitlines()
    assert len(lines) == count + 1
    assert watched[LOOKUPS] < count / 6
    assert emulator.counters().total < 40


def test_a_reader_that_stops_looking_up_gets_bare_names_again(bucket, mount):
    count, looked_up = 14000, 4500
    bucket.put_many({f"{index:0200}": b"" for index in range(count)})
    watched = Watched(mount, "--memory-limit=32", binary=release_binary())
    with os.scandir(watched.path) as entries:
        for _ in range(looked_up):
            next(entries).stat()
        before = watched.mounted.peak_rss()
        assert sum(1 for _ in entries) == count - looked_up
    # The other nodes would take 8 MiB.
    assert watched.mounted.peak_rss() - before < 3 * MIB


def test_only_the_latest_emptied_directories_are_remembered(bucket, mount):
    """A share of 1 MiB is good for 256."""
    names = [f"{index:03}" for index in range(300)]
    bucket.put_many({f"top/{name}/f": b"" for name in names})
    top = mount("--stat-cache-max-size-mb=1").path / "top"
    for name in names[:280]:
        (top / name / "f").unlink()
    assert listing(top) == names[280 - 256:]
    # Those that are removed leave room for others.
    for name in names[250:280]:
        (top / name).rmdir()
    for name in names[280:]:
        (top / name / "f").unlink()
    assert listing(top) == names[280 - 256:250] + names[280:]


HEAVY = {"k": "v" * 7 * KIB, "goog-reserved-posix-mode": "600"}


def put_heavy(bucket, count):
    names = [f"{index:04}" for index in range(count)]
    for name in names:
        bucket.put(name, b"old", HEAVY)
    return names


def modes_in(directory):
    with os.scandir(directory) as entries:
        return [entry.stat().st_mode & 0o777 for entry in entries]


def test_objects_with_much_metadata_are_listed_within_the_limit(emulator, bucket, mount):
    names = put_heavy(bucket, 2400)
    mounted = mount("--memory-limit=32", binary=release_binary())
    assert listing(mounted.path) == names
    assert mounted.peak_rss() <= 32 * MIB
    emulator.reset_counters()
    assert modes_in(mounted.path) == [0o600] * len(names)
    assert mounted.peak_rss() <= 32 * MIB
    assert emulator.counters().total < 100


@pytest.mark.parametrize("write_back", [False, True], ids=["direct", "write_back"])
def test_metadata_that_was_dropped_is_shown_and_carried_over(bucket, mount, tmp_path, write_back):
    flags = [f"--write-back={tmp_path / 'journal'}"] if write_back else []
    root = mount("--stat-cache-max-size-mb=1", *flags).path
    names = put_heavy(bucket, 200)[-9:]
    assert modes_in(root) == [0o600] * 200
    read, listed, written, cut, labelled, moved, touched, replaced, deleted = names

    assert os.getxattr(root / read, "user.k").decode() == HEAVY["k"]
    assert os.listxattr(root / listed) == ["user.k"]
    (root / written).write_bytes(b"new")
    os.truncate(root / cut, 1)
    with fails_with(errno.EEXIST):
        os.setxattr(root / labelled, "user.k", b"x", os.XATTR_CREATE)
    (root / moved).rename(root / "moved")
    assert os.listxattr(root / "moved") == ["user.k"]
    os.utime(root / touched, (1, 1))
    with opened(root) as fd:
        os.fsync(fd)
    for name in written, cut, labelled, "moved", touched:
        assert bucket.stat(name)["metadata"]["k"] == HEAVY["k"], name

    bucket.put(replaced, b"theirs", {"k": "theirs"})
    assert os.getxattr(root / replaced, "user.k") == b"theirs"
    bucket.delete(deleted)
    with fails_with(errno.ENOENT):
        os.listxattr(root / deleted)
