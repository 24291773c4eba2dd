"""Big directories, walks, and the flags that keep listings."""

import ctypes
import hashlib
import os
import subprocess
import time

import pytest
from harness.mount import release_binary
from support import MIB, listing, settled_counters

NUMBERS = [f"{index:05}" for index in range(7000)]
HASHES = sorted(hashlib.md5(name.encode()).hexdigest() for name in NUMBERS)
TREE = [f"t{top}/m{middle}/f" for top in range(6) for middle in range(5)]
TREE_DIRECTORIES = 37
flat_only = pytest.mark.kinds("flat")


def put_empty(bucket, names):
    bucket.put_many(dict.fromkeys(names, b""))


def find(root, *arguments):
    command = ["find", root, *arguments, "-printf", "%P\\n"]
    return sorted(subprocess.check_output(command, text=True, timeout=60).split())


def begin_walk(emulator, root):
    """Goes far enough for t0/m1 to be listed ahead."""
    for path in "", "t0", "t0/m0":
        os.listdir(root / path)
    settled_counters(emulator)


@flat_only
@pytest.mark.parametrize("names", [NUMBERS, HASHES], ids=["numbers", "hashes"])
def test_a_big_directory_is_listed_side_by_side(emulator, bucket, mount, names):
    put_empty(bucket, names)
    root = mount().path
    emulator.configure(model="regional")
    emulator.reset_counters()
    assert os.listdir(root) == names
    assert emulator.counters().peak_in_flight["list"] > 1
    assert emulator.counters().total <= 16


@pytest.mark.kinds("flat", "hns")
def test_files_beside_directories_of_their_name_survive_the_cuts(emulator, bucket, mount):
    names = NUMBERS[:400]
    put_empty(bucket, names + [f"{name}/f" for name in names])
    emulator.configure(page_size=41)
    assert listing(mount().path) == sorted(names + [f"{name}\n" for name in names])


@pytest.mark.kinds("hns")
def test_folders_that_come_late_survive_the_cuts(emulator, bucket, mount):
    names = NUMBERS[:600]
    put_empty(bucket, [name if int(name) % 7 else f"{name}/f" for name in names])
    emulator.configure(page_size=40, late_prefixes=True)
    assert listing(mount().path) == names


@flat_only
def test_a_reader_that_stops_early_stops_the_listing(emulator, bucket, mount):
    put_empty(bucket, NUMBERS)
    root = mount().path
    emulator.reset_counters()
    with os.scandir(root) as entries:
        next(entries)
        assert settled_counters(emulator).total <= 2


@flat_only
def test_seekdir_finds_its_name_whatever_the_pages(emulator, bucket, mount):
    put_empty(bucket, [name + end for name in NUMBERS[:200] for end in ("", ".a", ".b")])
    libc = ctypes.CDLL(None)
    libc.opendir.restype = libc.readdir64.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(libc.opendir(bytes(mount().path)))

    def read(count):
        name_offset = 19  # in struct dirent64
        return [ctypes.string_at(libc.readdir64(stream) + name_offset) for _ in range(count)]

    try:
        emulator.configure(page_size=50)
        read(100)
        place = libc.telldir(stream)
        rest = read(502)
        emulator.configure(page_size=37)
        libc.seekdir(stream, ctypes.c_long(place))
        assert read(502) == rest
    finally:
        libc.closedir(stream)


@flat_only
def test_a_listing_larger_than_memory_stays_within_the_limit(emulator, bucket, mount):
    put_empty(bucket, [f"{index:0200}" for index in range(25000)])
    mounted = mount("--memory-limit=32", binary=release_binary())
    emulator.reset_counters()
    assert sum(entry.stat().st_size == 0 for entry in os.scandir(mounted.path) if
               entry.name.endswith("00")) == 250
    assert emulator.counters().total < 150
    assert mounted.peak_rss() <= 32 * MIB


def test_a_walk_is_listed_ahead_with_no_request_wasted(emulator, bucket, mount, bucket_kind):
    put_empty(bucket, TREE)
    root = mount().path
    emulator.configure(model="regional")
    emulator.reset_counters()
    assert find(root, "-type", "f") == TREE
    assert emulator.counters().peak_in_flight["list"] > 3
    # Where there are folders, the top is listed for its names and then for their markers.
    assert emulator.counters().requests["list"] == TREE_DIRECTORIES + (bucket_kind != "flat")


@flat_only
def test_a_shallow_walk_is_not_led_deeper(emulator, bucket, mount):
    put_empty(bucket, TREE)
    root = mount().path
    emulator.reset_counters()
    find(root, "-maxdepth", "2")
    assert settled_counters(emulator).requests["list"] == 7


@flat_only
@pytest.mark.parametrize("walker", ["another", "restarted", "paused"])
def test_a_file_finished_before_a_walk_is_seen(emulator, bucket, mount, walker):
    put_empty(bucket, TREE)
    root = mount().path
    begin_walk(emulator, root)
    bucket.put("t0/m1/new", b"")
    if walker == "another":
        assert find(root / "t0/m1") == ["f", "new"]
        return
    if walker == "restarted":
        os.listdir(root / "t0")
    else:
        time.sleep(1)
    assert listing(root / "t0/m1") == ["f", "new"]


def test_a_walk_sees_the_changes_of_its_own_mount(emulator, bucket, mount):
    put_empty(bucket, TREE)
    root = mount().path
    begin_walk(emulator, root)
    (root / "t0/m1/new").write_bytes(b"x")
    (root / "t0/m2/f").rename(root / "t0/m3/g")
    assert [listing(root / f"t0/m{n}") for n in (1, 2, 3)] == [["f", "new"], [], ["f", "g"]]


@flat_only
def test_the_kernel_keeps_a_listing_for_its_ttl(emulator, bucket, mount):
    bucket.put("old", b"")
    root = mount("--kernel-list-cache-ttl-secs=2").path
    assert listing(root) == ["old"]
    bucket.put("new", b"")
    assert listing(root) == ["old"]
    time.sleep(2)
    assert listing(root) == ["new", "old"]


@flat_only
def test_a_kept_listing_follows_the_changes_of_its_own_mount(bucket, mount):
    bucket.put("old", b"")
    root = mount("--kernel-list-cache-ttl-secs=-1").path
    assert listing(root) == ["old"]
    (root / "old").rename(root / "new")
    assert listing(root) == ["new"]


@pytest.mark.parametrize("when", ["sync", "async"])
def test_the_tree_can_be_listed_at_mount(emulator, bucket, mount, when):
    put_empty(bucket, TREE)
    root = mount(f"--experimental-metadata-prefetch-on-mount={when}").path
    if when == "async":
        settled_counters(emulator)
    emulator.reset_counters()
    assert all((root / name).is_file() for name in TREE)
    assert emulator.counters().total == 0
