"""Directory listings and what they save."""

import os
import subprocess
from contextlib import ExitStack

import pytest
from harness.mount import release_binary
from support import MIB, listing, opened


def test_an_empty_bucket_lists_nothing(mount):
    assert listing(mount().path) == []


@pytest.mark.parametrize("empty_pages", [False, True])
def test_short_and_empty_pages_are_followed(emulator, bucket, mount, empty_pages):
    files = [f"file-{index:02}" for index in range(20)]
    folders = [f"dir-{index}" for index in range(5)]
    bucket.put_many({f"d/{name}": b"" for name in files + [f"{d}/f" for d in folders]})
    emulator.configure(page_size=3, empty_pages=empty_pages)
    assert listing(mount().path / "d") == folders + files


def test_a_long_listing_makes_no_request_per_entry(emulator, bucket, mount):
    bucket.put_many({f"d/{index:03}": bytes(index) for index in range(500)})
    root = mount().path
    emulator.reset_counters()
    lines = subprocess.check_output(["ls", "-l", root / "d"], text=True).splitlines()[1:]
    assert [int(line.split()[4]) for line in lines] == list(range(500))
    assert emulator.counters().total <= 4


def test_a_directory_larger_than_a_page_lists_each_name_once(bucket, mount):
    names = [f"{index:04}" for index in range(5500)]
    bucket.put_many(dict.fromkeys(names, b""))
    assert listing(mount().path) == names


def test_every_listing_is_fresh(bucket, mount):
    bucket.put("old", b"")
    root = mount().path
    assert listing(root) == ["old"]
    bucket.delete("old")
    bucket.put("new", b"")
    assert listing(root) == ["new"]


def test_a_listing_answers_for_missing_names_under_write_back(emulator, bucket, mount, tmp_path):
    bucket.put("f", b"")
    root = mount("--metadata-cache-negative-ttl-secs=60", f"--write-back={tmp_path}/journal").path
    assert listing(root) == ["f"]
    emulator.reset_counters()
    assert not (root / "missing").exists()
    assert emulator.counters().total == 0


def test_entries_agree_with_stat(bucket, mount):
    bucket.put_many({"dir/f": b"", "file": b""})
    bucket.put("link", b"", metadata={"gcsfuse_symlink_target": "file"})
    entries = sorted(os.scandir(mount().path), key=lambda entry: entry.name)
    assert [entry.is_dir(follow_symlinks=False) for entry in entries] == [True, False, False]
    assert [entry.is_symlink() for entry in entries] == [False, False, True]
    assert [entry.inode() for entry in entries] == [os.lstat(entry).st_ino for entry in entries]
    assert len({entry.inode() for entry in entries}) == 3


@pytest.mark.kinds("flat")
def test_a_held_directory_that_vanishes_and_returns_still_works(bucket, mount):
    bucket.put("d/old", b"")
    root = mount("--metadata-cache-ttl-secs=0").path
    with opened(root / "d") as held:
        bucket.delete("d/old")
        assert not (root / "d").exists()
        bucket.put("d/new", b"data")
        assert os.listdir(held) == ["new"]
        assert os.stat("new", dir_fd=held).st_size == 4
        assert (root / "d").stat().st_ino == os.fstat(held).st_ino


def test_open_directories_stay_within_the_memory_limit(bucket, mount):
    bucket.put_many({f"d/{index:06}-an-ordinary-name.parquet": b"" for index in range(2500)})
    mounted = mount("--memory-limit=44", binary=release_binary())
    with ExitStack() as handles:
        for _ in range(150):
            next(handles.enter_context(os.scandir(mounted.path / "d")))
        assert mounted.peak_rss() <= 44 * MIB
