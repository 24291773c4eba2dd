"""Names that are too long for a local disk, and those that no path can reach."""

import errno
import os
import shutil

import pytest
from support import fails_with, listing

pytestmark = pytest.mark.kinds("flat")

CJK = "\u6f22" * 86
UNSHOWABLE = ["d//x", "d///", "d/../y", "d/./deep/z", "d/.", "d/.."]


def test_long_names_are_shown_and_can_be_used(bucket, mount):
    longest = "x" * 1024
    bucket.put_many({longest: b"longest", f"d/{CJK}": b"file", f"d/{CJK}2/f": b"inner"})
    root = mount().path
    assert (root / longest).read_bytes() == b"longest"
    assert listing(root) == ["d", longest]
    shutil.copytree(root / "d", root / "e")
    assert (bucket.get(f"e/{CJK}"), bucket.get(f"e/{CJK}2/f")) == (b"file", b"inner")
    (root / "d" / CJK).rename(root / longest)
    assert bucket.get(longest) == b"file"
    for name in "de":
        shutil.rmtree(root / name)
    (root / longest).unlink()
    assert bucket.names() == []


def test_a_new_name_has_at_most_255_characters(bucket, mount):
    root = mount().path
    for letter in ("x", "\u6f22"):
        (root / (letter * 255)).touch()
        with fails_with(errno.ENAMETOOLONG):
            (root / (letter * 256)).touch()
    assert len(bucket.names()) == 2


def test_a_listing_of_long_names_can_be_taken_up_again(emulator, bucket, mount):
    names = [f"{'x' * 600}{index:03}" for index in range(200)]
    bucket.put_many({f"d/{name}": b"" for name in names})
    emulator.configure(page_size=20)
    root = mount().path
    with os.scandir(root / "d") as entries:
        first = next(entries).name
        (root / "d").rename(root / "e")
        assert [first, *(entry.name for entry in entries)] == names


def test_each_directory_that_hides_names_is_logged_once(bucket, mount):
    bucket.put_many({name: b"" for name in [*UNSHOWABLE, "e//x", "plain/", "plain/f"]})
    mounted = mount()
    for name in ["d", "e", "plain", ""] * 2:
        listing(mounted.path / name)
    with fails_with(errno.ENOTEMPTY):
        (mounted.path / "d").rmdir()
    assert len(bucket.names()) == len(UNSHOWABLE) + 3
    mounted.unmount()
    lines = [line for line in mounted.log().splitlines() if "cannot be shown" in line]
    assert len(lines) == 2 and "directory /d/ " in lines[0] and "directory /e/ " in lines[1]


@pytest.mark.kinds("flat", "hns")
def test_a_flag_lets_rmdir_delete_them_if_they_are_all_that_is_left(bucket, mount):
    bucket.put_many({name: b"" for name in [*UNSHOWABLE, "d/", "d/sub/f", "d/zz", "y"]})
    root = mount("--rmdir-unshowable").path
    for last in (lambda: shutil.rmtree(root / "d/sub"), (root / "d/zz").unlink):
        with fails_with(errno.ENOTEMPTY):
            (root / "d").rmdir()
        assert set(UNSHOWABLE) < set(bucket.names())
        last()
    (root / "d").rmdir()
    assert (bucket.names(), bucket.folders(), listing(root)) == (["y"], [], ["y"])
