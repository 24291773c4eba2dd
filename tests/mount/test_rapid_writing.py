"""Appendable objects: appends, rewrites, fencing, and readers that follow a growing file."""

import errno
import os
import select
import subprocess
import time

import pytest
from support import KIB, MIB, digest, fails_with, noise, opened, settled_counters
from writing import (LARGE, SCRATCH, TIGHT, append, contents, created, metadata, remount, shell,
                     visible)

pytestmark = pytest.mark.kinds("rapid")

SIZE_KEY = "gcsfuse-c-size"
FINALIZE = "--finalize-file-for-rapid"
PERMISSION_DENIED = 7


def appending(path):
    return opened(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)


def synced(fd, data):
    assert os.write(fd, data) == len(data)
    os.fsync(fd)


def generation(bucket, name):
    return bucket.stat(name)["generation"]


def is_finalized(bucket, name):
    return "timeFinalized" in bucket.stat(name)


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def listed_sizes(root):
    return {entry.name: entry.stat().st_size for entry in os.scandir(root)}


@pytest.fixture
def diskless(mount, tmp_path):
    """The root of a mount with little memory, whose temp directory is gone."""
    (tmp_path / "temp").mkdir()
    root = mount(TIGHT, f"--temp-dir={tmp_path / 'temp'}").path
    (tmp_path / "temp").rmdir()
    return root


def test_an_fsync_is_one_flush_of_the_new_bytes(mount, bucket, emulator):
    with appending(mount().path / "log") as fd:
        synced(fd, b"first")
        before = generation(bucket, "log")
        settled_counters(emulator)
        emulator.reset_counters()
        for _ in range(20):
            synced(fd, b"x" * 4096)
        counters = emulator.counters()
        assert (counters.total, counters.flushes, counters.bytes_up) == (0, 20, 20 * 4096)
        assert bucket.get("log") == b"first" + b"x" * 20 * 4096
    assert emulator.counters().requests["patch"] == 1
    assert generation(bucket, "log") == before and not is_finalized(bucket, "log")


def test_a_small_new_file_costs_no_patch_and_no_move(mount, bucket, emulator):
    mounted = mount()
    (mounted.path / "f.html").write_bytes(b"small")
    assert mounted.unmount() == 0
    assert not {"patch", "move"} & set(+emulator.counters().requests)
    assert contents(bucket) == {"f.html": b"small"}
    assert metadata(bucket, "f.html")[SIZE_KEY] == "5"


def test_an_append_sends_only_new_bytes_and_keeps_the_generation(mount, bucket, emulator):
    bucket.append("log", noise(MIB))
    before = generation(bucket, "log")
    append(mount().path / "log", b"tail")
    counters = emulator.counters()
    assert (counters.bytes_up, counters.bytes_down) == (4, 0)
    assert digest(bucket.get("log")) == digest(noise(MIB) + b"tail")
    assert generation(bucket, "log") == before


@pytest.mark.parametrize("creation_metadata", [True, False])
def test_modes_times_and_xattrs_persist(mount, emulator, creation_metadata):
    emulator.configure(creation_metadata=creation_metadata)
    mounted = mount(TIGHT)
    for name, size in ("small", 1), ("large", LARGE):
        with created(mounted.path / name) as fd:
            os.write(fd, bytes(size))
            os.fchmod(fd, 0o640)
            os.utime(fd, (1, 1000))
    with appending(mounted.path / "log") as fd:
        synced(fd, b"a")
        os.write(fd, b"b")
        os.fchmod(fd, 0o640)
        os.setxattr(fd, "user.k", b"v")
        os.fsync(fd)
        assert os.getxattr(mount().path / "log", "user.k") == b"v"
        synced(fd, b"c")
        os.utime(fd, (1, 1000))
    root = remount(mount, mounted)
    for name in "small", "large", "log":
        status = (root / name).stat()
        assert (status.st_mode & 0o777, status.st_mtime) == (0o640, 1000), name


def test_the_close_records_the_mtime_of_the_last_write(mount):
    mounted = mount()
    with appending(mounted.path / "log") as fd:
        synced(fd, b"a")
        synced(fd, b"b")
        written = os.fstat(fd).st_mtime_ns
    assert (mount().path / "log").stat().st_mtime_ns == written


@pytest.mark.parametrize("new_generation", [False, True])
def test_the_last_close_finalizes_on_request(mount, bucket, emulator, new_generation):
    emulator.configure(finalize_changes_generation=new_generation)
    path = mount(FINALIZE).path / "log"
    with appending(path) as fd:
        synced(fd, b"a")
        append(path, b"b")
        assert not is_finalized(bucket, "log")
    eventually(lambda: is_finalized(bucket, "log"))
    append(path, b"c")
    eventually(lambda: is_finalized(bucket, "log"))
    assert path.read_bytes() == bucket.get("log") == b"abc"


@pytest.mark.parametrize("old", [None, b"", b"old"])
def test_a_large_file_streams_unseen_and_needs_no_disk(diskless, bucket, emulator, old):
    data = noise(40 * MIB + 1)
    if old is not None:
        bucket.append("f.png", old)
    emulator.reset_counters()
    with open(diskless / "f.png", "wb", buffering=0) as file:
        file.write(data)
        assert emulator.counters().bytes_up > 30 * MIB
        assert contents(bucket) == ({} if old is None else {"f.png": old})
    assert emulator.counters().bytes_up == len(data)
    assert bucket.names() == ["f.png"]
    assert digest(bucket.get("f.png")) == digest(data)
    assert old is not None or bucket.stat("f.png")["contentType"] == "image/png"


@pytest.mark.parametrize("finalized", [False, True])
def test_a_large_append_needs_no_disk(diskless, bucket, finalized):
    (bucket.put if finalized else bucket.append)("f", noise(3 * MIB, 1))
    before = generation(bucket, "f")
    append(diskless / "f", noise(30 * MIB))
    assert digest(bucket.get("f")) == digest(noise(3 * MIB, 1) + noise(30 * MIB))
    assert (generation(bucket, "f") != before) == finalized


def test_a_header_can_be_patched_after_it_was_streamed(mount, bucket):
    with created(mount(TIGHT).path / "f") as fd:
        os.write(fd, noise(LARGE))
        os.pwrite(fd, b"head", 0)
    assert digest(bucket.get("f")) == digest(b"head" + noise(LARGE)[4:])
    eventually(lambda: bucket.names() == ["f"])


CHANGES = {
    "overwrite": (lambda path: path.write_bytes(b"new"), b"new"),
    "edit": (lambda path: shell(path.parent, "printf X | dd of=f conv=notrunc 2>&1"), b"Xld text"),
    "truncate": (lambda path: os.truncate(path, 3), b"old"),
    "append": (lambda path: append(path, b"!"), b"old text!"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("finalized", [False, True])
def test_any_object_can_be_changed_and_then_appended_to(mount, bucket, change, finalized):
    (bucket.put if finalized else bucket.append)("f", b"old text")
    bucket.patch("f", metadata={"theirs": "kept"})
    path = mount().path / "f"
    act, expected = CHANGES[change]
    act(path)
    append(path, b"+")
    assert path.read_bytes() == bucket.get("f") == expected + b"+"
    assert metadata(bucket, "f")["theirs"] == "kept"
    assert bucket.names() == ["f"]


def test_a_rewrite_keeps_what_another_client_patches_meanwhile(mount, bucket):
    bucket.append("f", b"old")
    with created(mount(TIGHT).path / "f") as fd:
        os.write(fd, noise(LARGE))
        bucket.patch("f", cacheControl="no-store", metadata={"theirs": "kept"})
    assert bucket.stat("f")["cacheControl"] == "no-store"
    assert metadata(bucket, "f")["theirs"] == "kept"
    assert digest(bucket.get("f")) == digest(noise(LARGE))


@pytest.mark.parametrize("op", ["bidi_write", "flush", "move"])
def test_a_failed_rewrite_leaves_the_old_object_and_can_be_repeated(mount, bucket, emulator, op):
    bucket.append("f", b"old text")
    with opened(mount().path / "f", os.O_RDWR) as fd:
        os.write(fd, b"X")
        emulator.add_fault("status", op=op, status=403, times=None)
        with fails_with(errno.EACCES):
            os.fsync(fd)
        assert contents(bucket) == {"f": b"old text"}
        emulator.clear_faults()
    assert contents(bucket) == {"f": b"Xld text"}


def test_a_new_file_that_fails_leaves_its_name_free(mount, bucket, emulator):
    with created(mount().path / "f") as fd:
        emulator.add_fault("status", op="flush", code=PERMISSION_DENIED, times=None)
        with fails_with(errno.EACCES):
            synced(fd, b"data")
        assert visible(bucket) == []
        emulator.clear_faults()
    assert contents(bucket) == {"f": b"data"}


@pytest.mark.parametrize("kind", ["cut", "status", "redirect"])
def test_a_broken_stream_resumes(mount, bucket, emulator, kind):
    bucket.append("f", b"start")
    emulator.add_fault(kind, op="bidi_write", after=3 * MIB + 1, times=2)
    append(mount(TIGHT).path / "f", noise(LARGE))
    assert digest(bucket.get("f")) == digest(b"start" + noise(LARGE))
    assert emulator.counters().requests["bidi_write"] >= 3
    assert emulator.counters().bytes_up < LARGE + 5 * MIB


@pytest.mark.parametrize("offset", [4, 0], ids=["append", "edit"])
def test_a_fenced_writer_gets_estale_and_corrupts_nothing(mount, bucket, offset):
    first, second = mount().path / "log", mount().path / "log"
    loser = os.open(first, os.O_RDWR | os.O_CREAT)
    synced(loser, b"one ")
    with appending(second) as winner:
        synced(winner, b"two ")
        os.pwrite(loser, b"lost", offset)
        for call in os.fsync, os.close:
            with fails_with(errno.ESTALE):
                call(loser)
        synced(winner, b"three")
    assert first.read_bytes() == bucket.get("log") == b"one two three"


def test_a_writer_that_was_taken_over_records_no_size(mount, bucket):
    with appending(mount().path / "log") as fd:
        synced(fd, b"one ")
        append(mount().path / "log", b"two")
    assert listed_sizes(mount().path) == {"log": 7}


def test_mounts_can_take_turns_to_append(mount, bucket):
    paths = mount().path / "log", mount().path / "log"
    paths[0].touch()
    for turn in range(6):
        append(paths[turn % 2], b"%d" % turn)
    assert paths[0].read_bytes() == bucket.get("log") == b"012345"


@pytest.mark.parametrize("keeps_generations", [False, True])
@pytest.mark.parametrize("old, new, name", [("d/f", "d/g", "d/g"), ("d", "e", "e/f")])
def test_appending_goes_on_after_a_rename(mount, bucket, emulator, keeps_generations, old, new,
                                          name):
    emulator.configure(rename_keeps_generations=keeps_generations)
    root = mount(TIGHT).path
    (root / "d").mkdir()
    with appending(root / "d/f") as fd:
        synced(fd, b"one")
        os.write(fd, noise(LARGE))
        os.rename(root / old, root / new)
        synced(fd, b"two")
    assert emulator.counters().bytes_up == LARGE + 6
    assert digest(bucket.get(name)) == digest(b"one" + noise(LARGE) + b"two")
    assert (mount().path / name).stat().st_size == LARGE + 6


def test_the_kernel_does_the_copying(mount, bucket):
    bucket.append("a", noise(MIB))
    shell(mount().path, "cp a b")
    assert digest(bucket.get("b")) == digest(noise(MIB))


@pytest.mark.parametrize("script, left", [("rm f", []), ("echo >g; mv g f", ["f"])])
def test_an_open_file_outlives_its_name(mount, bucket, script, left):
    bucket.append("f", noise(3 * MIB))
    root = mount().path
    with open(root / "f", "rb") as file:
        shell(root, script)
        assert digest(file.read()) == digest(noise(3 * MIB))
    eventually(lambda: bucket.names() == left)


def test_a_failed_rename_leaves_its_open_victim_in_place(mount, bucket, emulator):
    bucket.append("f", noise(3 * MIB))
    bucket.append("g", b"new")
    root = mount().path
    emulator.add_fault("status", op="move", status=403, times=None)
    with opened(root / "f"), fails_with(errno.EACCES):
        os.rename(root / "g", root / "f")
    assert digest(bucket.get("f")) == digest(noise(3 * MIB))


@pytest.mark.parametrize("listed_size", ["stuck", "closed", "exact"])
def test_a_listing_shows_true_sizes(mount, bucket, emulator, listed_size):
    emulator.configure(listed_size=listed_size)
    bucket.append("theirs", b"12345")
    root = mount().path
    (root / "closed").write_bytes(b"123")
    (root / "reopened").write_bytes(b"1")
    with appending(root / "reopened") as fd:
        synced(fd, b"2")
        assert listed_sizes(mount().path) == {"theirs": 5, "closed": 3, "reopened": 2}


def test_listing_files_that_we_closed_measures_none(mount, emulator):
    mounted = mount(TIGHT)
    sizes = {"empty": 0, "small": KIB, "large": LARGE}
    for name, size in sizes.items():
        (mounted.path / name).write_bytes(bytes(size))
    root = remount(mount, mounted)
    emulator.reset_counters()
    assert listed_sizes(root) == sizes
    assert emulator.counters().requests["bidi_read"] == 0


@pytest.mark.parametrize("recorded", ["2", "99", "junk"])
def test_open_measures_whatever_was_recorded(mount, bucket, recorded):
    bucket.append("f", b"12345")
    bucket.patch("f", metadata={SIZE_KEY: recorded})
    root = mount().path
    os.listdir(root)
    assert (root / "f").read_bytes() == b"12345"
    bucket.append("f", b"6")
    assert (root / "f").read_bytes() == b"123456"


def test_a_listing_never_lowers_a_size(mount, bucket):
    root = mount().path
    (root / "f").write_bytes(b"123")
    bucket.append("f", b"45")
    assert (root / "f").read_bytes() == b"12345"
    assert listed_sizes(root) == {"f": 5}


def test_a_reader_at_the_end_asks_about_once_a_second(mount, bucket, emulator):
    bucket.append("f", noise(3 * MIB))
    with open(mount().path / "f", "rb", buffering=0) as file:
        data = bytearray(file.read())
        bucket.append("f", noise(MIB, 1))
        emulator.reset_counters()
        began = time.monotonic()
        eventually(lambda: data.extend(file.read()) or len(data) == 4 * MIB)
        seconds = time.monotonic() - began
    assert digest(data) == digest(noise(3 * MIB) + noise(MIB, 1))
    assert emulator.counters().requests["bidi_read"] <= 5 + seconds


def test_tail_follows_a_log_on_another_mount_which_survives_a_kill(mount, bucket):
    writer, reader = mount(), mount()
    fd = os.open(writer.path / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    synced(fd, b"one\n")
    tail = subprocess.Popen(["tail", "-f", "-s0.05", reader.path / "log"], stdout=subprocess.PIPE)

    def next_output():
        assert select.select([tail.stdout], [], [], 10)[0]
        return os.read(tail.stdout.fileno(), 100)

    try:
        assert next_output() == b"one\n"
        synced(fd, b"two\n")
        assert next_output() == b"two\n"
        synced(fd, b"three\n")
        writer.kill()
        assert next_output() == b"three\n"
    finally:
        tail.kill()
        tail.communicate()
        with pytest.raises(OSError):
            os.close(fd)
    root = mount().path
    assert listed_sizes(root) == {"log": 14}
    append(root / "log", b"four\n")
    assert bucket.get("log") == b"one\ntwo\nthree\nfour\n"
    assert not any(name.startswith(SCRATCH) for name in bucket.names())
