"""Inode numbers last across mounts, and live files never share one."""

import os

import pytest
from support import opened

pytestmark = pytest.mark.kinds("flat")


def number(path):
    return os.lstat(path).st_ino


def test_untouched_files_keep_their_numbers_whatever_the_order_of_lookups(bucket, mount):
    bucket.put_many({"a": b"1", "d/a": b"2", "d/e/a": b"3", "x": b"4", "x/y": b"5"})
    paths = ["", "a", "d", "d/a", "d/e", "d/e/a", "x", "x\n", "x/y", "made"]
    first = mount()
    (first.path / "made").write_bytes(b"6")
    before = {path: number(first.path / path) for path in paths}
    assert len(set(before.values())) == len(paths)
    first.unmount()

    root = mount().path
    listed = {entry.name: entry.inode() for entry in os.scandir(root)}
    assert listed == {path: before[path] for path in paths if path and "/" not in path}
    assert {path: number(root / path) for path in reversed(paths)} == before


def test_the_numbers_never_change_with_a_release(bucket, mount):
    bucket.put("d/f", b"")
    root = mount().path
    assert [number(root / path) for path in ("", "d", "d/f")] == [
        1, 5408793594876107, 2656946102169171]


def test_a_name_used_again_does_not_share_the_number_of_what_left_it(mount):
    root = mount().path
    numbers = {}
    for name in "abc":
        (root / "new").write_bytes(b"data")
        numbers[name] = number(root / "new")
        (root / "new").rename(root / name)
    assert {entry.name: entry.inode() for entry in os.scandir(root)} == numbers
    with opened(root / "new", os.O_RDWR | os.O_CREAT) as fd:
        (root / "new").unlink()
        (root / "new").write_bytes(b"data")
        assert len({*numbers.values(), os.fstat(fd).st_ino, number(root / "new")}) == 5


def test_a_file_that_another_machine_replaced_has_the_number_of_the_next_mount(bucket, mount):
    bucket.put("f", b"old")
    root = mount("--metadata-cache-ttl-secs=0").path
    number(root / "f")
    bucket.put("f", b"newer")
    assert number(root / "f") == number(mount().path / "f")
