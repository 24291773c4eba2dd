"""How object names become paths."""

import errno
import os
import subprocess

from support import fails_with, listing

AWKWARD_NAMES = [
    "a#b",
    "a?b=c&d",
    "a%2Fb",
    "100%",
    "%s%n",
    "a+b",
    "a b",
    " padded ",
    "'single'",
    '"double"',
    "back\\slash",
    "tab\there",
    "-rf",
    "*[a]{b}",
    "...",
    "caf\u00e9",
    "cafe\u0301",
    "\U0001f4c1",
    "Case",
    "case",
    "x" * 255,
]


def test_find_shows_directories_that_are_only_implied(bucket, mount):
    bucket.put("a/b/c/f", b"data")
    found = subprocess.check_output(["find", "."], cwd=mount().path, text=True)
    assert found.split() == [".", "./a", "./a/b", "./a/b/c", "./a/b/c/f"]


def test_a_second_read_under_implied_directories_costs_no_lookup(emulator, bucket, mount):
    bucket.put("a/b/c/f", b"data")
    file = mount().path / "a/b/c/f"
    assert file.read_bytes() == b"data"
    emulator.reset_counters()
    assert file.read_bytes() == b"data"
    requests = emulator.counters().requests
    assert (requests["list"], requests["stat"]) == (0, 0)


def test_a_marker_is_an_empty_directory(bucket, mount):
    bucket.put("d/", b"")
    root = mount().path
    assert (root / "d").is_dir()
    assert listing(root) == ["d"]
    assert listing(root / "d") == []


def test_awkward_names_are_found_without_a_listing(bucket, mount):
    bucket.put_many({name: name.encode() for name in AWKWARD_NAMES})
    root = mount().path
    assert [(root / name).read_bytes().decode() for name in AWKWARD_NAMES] == AWKWARD_NAMES


def test_awkward_names_are_listed_as_directories_and_as_files(bucket, mount):
    bucket.put_many({f"{name}/{name}": name.encode() for name in AWKWARD_NAMES})
    root = mount().path
    assert listing(root) == sorted(AWKWARD_NAMES)
    for name in AWKWARD_NAMES:
        assert listing(root / name) == [name]
        assert (root / name / name).read_bytes().decode() == name


def test_names_that_cannot_be_paths_are_hidden(bucket, mount):
    too_long = "x" * 256
    hidden = ["/top", "d//x", "d/../y", "d/./z", "d/.", "d/.."]
    bucket.put_many({name: b"" for name in [*hidden, "d/a", "d/zz"]})
    root = mount().path
    assert listing(root) == ["d"]
    shown = subprocess.check_output(["ls", "-a", root / "d"], text=True)
    assert sorted(shown.split()) == [".", "..", "a", "zz"]
    with fails_with(errno.ENAMETOOLONG):
        os.stat(root / "d" / too_long)


def test_a_name_that_no_object_can_have_is_missing(bucket, mount):
    bucket.put("f", b"")
    root = os.fsencode(mount().path)
    for name in (b"\xff\xfe", b"line\nbreak", b"f\r", b"f\n"):
        with fails_with(errno.ENOENT):
            os.stat(root + b"/" + name)


def test_a_name_is_not_mistaken_for_one_that_it_begins(bucket, mount):
    bucket.put_many({"food": b"", "foo.d/f": b""})
    with fails_with(errno.ENOENT):
        os.stat(mount().path / "foo")


def test_a_file_beside_a_directory_of_its_name_takes_a_line_feed(bucket, mount):
    bucket.put_many({"foo": b"file", "foo/inner": b"inner"})
    root = mount().path
    assert (root / "foo/inner").read_bytes() == b"inner"
    assert (root / "foo\n").read_bytes() == b"file"
    assert listing(root) == ["foo", "foo\n"]


def test_such_a_pair_is_recognised_across_listing_pages(emulator, bucket, mount):
    bucket.put_many({"foo": b"file", "foo-1": b"", "foo.2": b"", "foo/": b""})
    emulator.configure(page_size=1)
    root = mount().path
    assert listing(root) == ["foo", "foo\n", "foo-1", "foo.2"]
    assert (root / "foo").is_dir()
    assert (root / "foo\n").read_bytes() == b"file"
