"""What holds between two mounts of one bucket with no flags."""

import errno
import os

import pytest

from support import MIB, digest, fails_with, listing, noise, settled_counters, together

flat_only = pytest.mark.kinds("flat")


@pytest.mark.parametrize("how", ["made", "listed"])
def test_a_name_that_was_never_asked_about_is_found(bucket, mount, how):
    step = mount().path / "step"
    step.mkdir()
    if how == "listed":
        assert listing(step) == []
    for index in range(7):
        (step / f"mine-{index}").touch()
    bucket.put("step/theirs", b"x")
    assert (step / "theirs").read_text() == "x"


@flat_only
def test_filling_a_directory_stops_costing_lookups_until_a_name_is_left_missing(
    emulator, bucket, mount
):
    step = mount().path / "step"
    step.mkdir()
    emulator.reset_counters()
    for index in range(30):
        (step / str(index)).write_text("x")
    assert emulator.counters().requests["stat"] == 8
    assert not (step / "one").exists() and not (step / "two").exists()
    bucket.put("step/theirs", b"x")
    assert (step / "theirs").exists()


@flat_only
def test_a_listing_ends_a_row_of_creations(bucket, mount):
    step = mount().path / "step"
    step.mkdir()
    for index in range(9):
        (step / f"mine-{index}").touch()
    assert len(listing(step)) == 9
    bucket.put("step/theirs", b"x")
    assert (step / "theirs").read_text() == "x"


@pytest.mark.parametrize("old, new", [(10, 5), (10, 3 * MIB), (3 * MIB, 4 * MIB), (3 * MIB, 1)])
def test_a_fresh_open_gives_the_new_file_whole(bucket, mount, old, new):
    bucket.put("f", noise(old))
    path = mount().path / "f"
    assert path.stat().st_size == old
    bucket.put("f", noise(new, 1))
    assert digest(path.read_bytes()) == digest(noise(new, 1))


def test_a_fresh_open_of_a_deleted_file_finds_it_missing(bucket, mount):
    bucket.put("f", b"x")
    path = mount().path / "f"
    path.stat()
    bucket.delete("f")
    with fails_with(errno.ENOENT):
        path.read_bytes()


@flat_only
def test_that_costs_a_small_file_no_request(emulator, bucket, mount):
    bucket.put("f", b"old")
    path = mount().path / "f"
    path.stat()
    emulator.reset_counters()
    assert path.read_text() == "old"
    bucket.put("f", b"newer")
    assert path.read_text() == "old"
    assert settled_counters(emulator).requests == {"read": 1}


def try_rename(paths):
    try:
        os.rename(*paths)
        return 0
    except OSError as error:
        return error.errno


def tree(top, marked):
    marker = {f"{top}/": b""} if marked else {}
    return {f"{top}/{top}{index}": b"x" for index in range(5)} | marker


@flat_only
@pytest.mark.parametrize("marked", [True, False])
def test_two_directories_renamed_onto_one_name_do_not_merge(emulator, bucket, mount, marked):
    bucket.put_many(tree("a", marked) | tree("b", marked))
    renames = [(root / name, root / "out") for name in "ab" for root in [mount().path]]
    emulator.configure(latency_ms=20)
    results = together(try_rename, renames)
    assert sorted(results) == [0, errno.ENOTEMPTY]
    winner, loser = "ab" if results[0] == 0 else "ba"
    assert listing(mount().path / "out") == [f"{winner}{index}" for index in range(5)]
    assert set(tree(loser, marked)) <= set(bucket.names())


@flat_only
@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("at_once", [True, False])
def test_a_directory_goes_to_one_new_name(emulator, bucket, mount, marked, at_once):
    bucket.put_many(tree("a", marked))
    renames = [(root / "a", root / name) for name in "xy" for root in [mount().path]]
    assert all(source.is_dir() for source, _ in renames)
    emulator.configure(latency_ms=20)
    results = together(try_rename, renames) if at_once else list(map(try_rename, renames))
    assert sorted(results) == [0, errno.ENOENT]
    for (_, target), result in zip(renames, results):
        assert len(listing(target)) == 5 if result == 0 else not target.exists()


@flat_only
def test_the_guard_of_a_dead_mount_is_taken_over(emulator, bucket, mount):
    bucket.put_many(tree("a", True))
    doomed = mount()
    emulator.add_fault("stall", op="move", times=None)

    def kill_in_mid_rename(_):
        while not emulator.counters().in_flight["move"]:
            pass
        doomed.kill()

    together(lambda step: step((doomed.path / "a", doomed.path / "b")),
             [try_rename, kill_in_mid_rename])
    emulator.clear_faults()
    root = mount().path
    os.rename(root / "a", root / "b")
    assert bucket.names() == sorted(name.replace("a/", "b/") for name in tree("a", True))
