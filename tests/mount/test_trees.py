"""Deep paths, and lookups that are spread over a tree."""

import errno
import os
import random

import pytest
from support import fails_with, listing

flat_only = pytest.mark.kinds("flat")
flat_and_hns = pytest.mark.kinds("flat", "hns")


def grid(top, *edges):
    names = [top]
    for edge in edges:
        names = [f"{name}/{index}" for name in names for index in range(edge)]
    return names


def put_named(bucket, names):
    """Each file holds its own name."""
    bucket.put_many({name: b"" if name.endswith("/") else name.encode() for name in names})


def look_up(root, names, count, seed=1):
    for name in random.Random(seed).sample(names, count):
        assert (root / name).stat().st_size == len(name)


def pages_of(emulator):
    """The prefixes of the listings that are neither probes nor directory reads."""
    queries = [request["query"] for request in emulator.requests() if request["op"] == "list"]
    return [query.get("prefix", "") for query in queries
            if "delimiter" not in query and int(query["maxResults"]) > 16]


@flat_only
@pytest.mark.parametrize("markers", [[], ["a/", "a/b/", "a/b/c/"]], ids=["implied", "marked"])
def test_a_deep_path_costs_one_listing(emulator, bucket, mount, markers):
    put_named(bucket, [*markers, "a/b/c/e", "a/b/c/f", "a/z"])
    root = mount().path
    emulator.reset_counters()
    assert (root / "a/b/c/f").read_text() == "a/b/c/f"
    assert emulator.counters().requests["list"] == 1
    assert emulator.counters().total == 3


@flat_and_hns
def test_scattered_lookups_become_a_listing_that_denies_nothing(emulator, bucket, mount):
    names = grid("set/chunks", 9, 7, 5)
    put_named(bucket, names + grid("unrelated", 3, 3))
    root = mount().path
    emulator.reset_counters()
    look_up(root, names, len(names))
    assert pages_of(emulator) == ["set/chunks/"]
    assert emulator.counters().total <= 50

    put_named(bucket, ["set/chunks/3/3/new", "set/chunks/4/4/other"])
    assert (root / "set/chunks/3/3/new").exists()
    assert "other" in listing(root / "set/chunks/4/4")


@flat_only
@pytest.mark.parametrize("flag", ["--disable-guessing", "--metadata-cache-ttl-secs=0"])
def test_nothing_is_listed_for_lookups_when_it_is_turned_off(emulator, bucket, mount, flag):
    names = grid("t", 5, 2, 2)
    put_named(bucket, names)
    root = mount(flag).path
    emulator.reset_counters()
    look_up(root, names, 10)
    assert {request["query"]["maxResults"] for request in emulator.requests()
            if request["op"] == "list"} == {"1"}


@flat_only
def test_a_tree_whose_listing_goes_unused_is_listed_ever_less(emulator, bucket, mount):
    wanted = [f"t/z{index}/f" for index in range(100)]
    put_named(bucket, grid("t/a", 400) + wanted)
    emulator.configure(page_size=20)
    root = mount().path
    emulator.reset_counters()
    look_up(root, wanted, 100)
    assert pages_of(emulator) == ["t/"] * 4 * 2  # after 8 and 16 directories


@flat_only
@pytest.mark.parametrize("page_size", [6, 7])
def test_a_directory_shadows_a_file_wherever_pages_end(emulator, bucket, mount, page_size):
    dirs = grid("t", 40)
    put_named(bucket, [f"{dir}/{name}" for dir in dirs for name in ("x", "x.y", "x/f", "/odd")])
    emulator.configure(page_size=page_size)
    root = mount().path
    for dir in sorted(dirs, reverse=True):
        assert (root / dir / "x/f").read_text() == f"{dir}/x/f"
        assert (root / dir / "x.y").is_file()
    assert emulator.counters().requests["stat"] < 3 * len(dirs)
    assert (root / "t/0/x\n").read_text() == "t/0/x"


@flat_only
def test_a_directory_with_no_marker_stays_hidden_without_implicit_dirs(emulator, bucket, mount):
    dirs = grid("t", 12)
    files = [f"{dir}/f" for dir in dirs]
    put_named(bucket, ["t/", "t/implied/f", *files, *(f"{dir}/" for dir in dirs)])
    root = mount("--implicit-dirs=false").path
    look_up(root, files, 12)
    assert pages_of(emulator) == ["t/"]
    with fails_with(errno.ENOENT):
        os.stat(root / "t/implied")


@flat_only
def test_a_listing_does_not_undo_changes_that_are_yet_to_be_sent(emulator, bucket, mount, tmp_path):
    names = grid("t", 30, 2)
    put_named(bucket, [*names, "t/z/gone", "t/z/changed"])
    root = mount(f"--write-back={tmp_path}/journal").path
    (root / "t/z/changed").write_text("new")
    emulator.add_fault("status", op="delete", times=None, status=503)
    (root / "t/z/gone").unlink()
    look_up(root, names, 30)
    emulator.clear_faults()
    assert "t/" in pages_of(emulator)
    assert not (root / "t/z/gone").exists()
    assert (root / "t/z/changed").read_text() == "new"
