"""Where parts are not used, a file goes up as one resumable upload while it is being written."""

import errno
import os
import subprocess
from contextlib import suppress

import pytest
from harness.disk import Disk
from harness.mount import release_binary
from harness.process import wait_until
from seeds import SOAK
from support import MIB, digest, fails_with, noise, opened, settled_counters, together
from writing import TIGHT, contents, created, remount

pytestmark = pytest.mark.kinds("flat")

NO_PARTS = "--parallel-uploads=false"
# More than the pool and the small disk hold together.
DATA = noise(16 * MIB + 123)
# Enough for a stream to be well under way.
SOME = DATA[:9 * MIB]
CANCELLED = 499


@pytest.fixture
def roomy(mount, tmp_path):
    return mount(TIGHT, NO_PARTS, f"--temp-dir={tmp_path}")


@pytest.fixture
def small_disk():
    with Disk(2 * MIB) as disk:
        yield disk


@pytest.fixture
def cramped(small_disk, mount):
    return mount(TIGHT, NO_PARTS, f"--temp-dir={small_disk.path}")


def sessions(emulator):
    return emulator.counters().requests["resumable_start"]


def await_cancellation(emulator):
    wait_until(lambda: any(each["status"] == CANCELLED for each in emulator.requests()),
               "the cancellation of the upload")


def assert_stored(bucket, expected):
    assert {name: digest(data) for name, data in contents(bucket).items()} == {
        name: digest(data) for name, data in expected.items()}


def read_directly(path, offset, size):
    with opened(path, os.O_RDONLY | os.O_DIRECT) as fd:
        return os.pread(fd, size, offset)


@pytest.mark.parametrize("settings, flags", [
    pytest.param({}, [NO_PARTS], id="switched-off"),
    pytest.param({"storage_class": "COLDLINE"}, [], id="cold"),
    pytest.param({"retention": 60}, [], id="retention"),
])
def test_a_file_larger_than_memory_and_disk(emulator, small_disk, mount, settings, flags):
    emulator.create_bucket("plain", **settings)
    mounted = mount(TIGHT, f"--temp-dir={small_disk.path}", *flags, source="plain")
    with created(mounted.path / "f") as fd:
        assert os.write(fd, DATA) == len(DATA)
        assert emulator.stat("plain", "f") is None
    assert digest(emulator.get("plain", "f")) == digest(DATA)
    assert (sessions(emulator), emulator.counters().bytes_up) == (1, len(DATA))
    assert "patch" not in emulator.counters().requests


@pytest.mark.parametrize("writers", [1, 4])
def test_the_memory_limit_holds(bucket, mount, writers):
    size = (400 if SOAK else 160) // writers
    with Disk(32 * MIB) as disk:
        mounted = mount("--memory-limit=128", NO_PARTS, f"--temp-dir={disk.path}",
                        binary=release_binary())
        together(lambda name: subprocess.run(
            ["dd", "if=/dev/zero", f"of={mounted.path}/{name}", "bs=1M", f"count={size}",
             "status=none"], check=True, timeout=100), range(writers))
        assert [int(bucket.stat(name)["size"]) for name in bucket.names()] == [size * MIB] * writers
        assert mounted.peak_rss() <= 128 * MIB
        assert mounted.unmount() == 0


def test_with_room_a_program_may_read_and_seek_back(emulator, bucket, roomy):
    with created(roomy.path / "f") as fd:
        os.write(fd, DATA)
        assert settled_counters(emulator).bytes_up > len(DATA) / 2
        assert read_directly(roomy.path / "f", 0, MIB) == DATA[:MIB]
        os.pwrite(fd, b"header", 0)
        await_cancellation(emulator)
        os.write(fd, SOME)
        assert sessions(emulator) == 1
    assert_stored(bucket, {"f": b"header" + DATA[6:] + SOME})


@pytest.mark.parametrize("old, new, final", [("d/f", "d/g", "d/g"), ("d", "e", "e/f")])
def test_with_room_an_open_file_follows_a_rename(emulator, bucket, roomy, old, new, final):
    (roomy.path / "d").mkdir()
    with created(roomy.path / "d/f") as fd:
        os.write(fd, SOME)
        os.rename(roomy.path / old, roomy.path / new)
        await_cancellation(emulator)
        os.write(fd, b"more")
        assert sessions(emulator) == 2
    assert_stored(bucket, {final[:2]: b"", final: SOME + b"more"})


@pytest.mark.parametrize("size", [0, 100])
def test_with_room_a_truncation_takes_back_what_was_sent(emulator, bucket, roomy, size):
    with created(roomy.path / "f") as fd:
        os.write(fd, SOME)
        os.ftruncate(fd, size)
    await_cancellation(emulator)
    assert_stored(bucket, {"f": SOME[:size]})


def test_with_room_a_lost_upload_is_begun_again(emulator, bucket, roomy):
    emulator.add_fault("status", op="resumable_chunk", status=410)
    (roomy.path / "f").write_bytes(SOME)
    assert sessions(emulator) == 2
    assert_stored(bucket, {"f": SOME})


def test_with_room_another_clients_metadata_is_kept(bucket, roomy):
    bucket.put("f", b"old")
    with created(roomy.path / "f") as fd:
        os.write(fd, SOME)
        bucket.patch("f", metadata={"theirs": "1"})
    assert_stored(bucket, {"f": SOME})
    assert bucket.stat("f")["metadata"]["theirs"] == "1"


def test_with_room_the_loser_of_a_race_is_saved_whole(bucket, roomy, tmp_path):
    with fails_with(errno.ESTALE), created(roomy.path / "f") as fd:
        os.write(fd, SOME)
        bucket.put("f", b"theirs")
    roomy.unmount()
    assert_stored(bucket, {"f": b"theirs"})
    assert digest(SOME) in [digest(each.read_bytes()) for each in tmp_path.glob("gcsfuse-*-f")]


def test_a_removed_file_is_never_published(emulator, bucket, roomy):
    with created(roomy.path / "f") as fd:
        os.write(fd, SOME)
        os.unlink(roomy.path / "f")
    await_cancellation(emulator)
    assert bucket.names() == []


def test_nothing_is_sent_early_without_streaming_writes(emulator, mount):
    with created(mount(TIGHT, NO_PARTS, "--enable-streaming-writes=false").path / "f") as fd:
        os.write(fd, SOME)
        assert settled_counters(emulator).bytes_up == 0


@pytest.mark.parametrize("xattr, patches", [(False, 0), (True, 1)])
def test_attributes_set_before_close_are_stored(emulator, mount, cramped, xattr, patches):
    with created(cramped.path / "f") as fd:
        os.write(fd, DATA)
        os.fchmod(fd, 0o640)
        os.utime(fd, (1000, 2000))
        if xattr:
            os.setxattr(fd, "user.Note", "caf\u00e9 au lait".encode())
    assert emulator.counters().requests.get("patch", 0) == patches
    file = remount(mount, cramped) / "f"
    assert (file.stat().st_mode & 0o777, file.stat().st_mtime) == (0o640, 2000)
    assert not xattr or os.getxattr(file, "user.Note") == "caf\u00e9 au lait".encode()


def test_without_room_writing_goes_on_after_an_fsync(bucket, cramped):
    with created(cramped.path / "f") as fd:
        os.write(fd, DATA)
        os.fsync(fd)
        assert_stored(bucket, {"f": DATA})
        assert read_directly(cramped.path / "f", 0, MIB) == DATA[:MIB]
        assert os.write(fd, DATA) == len(DATA)
    assert_stored(bucket, {"f": DATA + DATA})


def test_without_room_holes_and_preallocation_are_in_order(bucket, cramped):
    with created(cramped.path / "sparse") as fd:
        os.pwrite(fd, DATA, MIB)
    with created(cramped.path / "sized") as fd:
        os.ftruncate(fd, len(DATA))
        os.write(fd, DATA)
    assert_stored(bucket, {"sparse": bytes(MIB) + DATA, "sized": DATA})


def test_without_room_what_is_refused_leaves_the_upload_alone(bucket, cramped):
    (cramped.path / "d").mkdir()
    with created(cramped.path / "d/f") as fd:
        os.write(fd, DATA)
        for refused in (lambda: read_directly(cramped.path / "d/f", 0, MIB),
                        lambda: os.ftruncate(fd, 100),
                        lambda: os.rename(cramped.path / "d/f", cramped.path / "g"),
                        lambda: os.rename(cramped.path / "d", cramped.path / "e")):
            with fails_with(errno.ENOSPC):
                refused()
        os.write(fd, b"more")
    assert_stored(bucket, {"d/": b"", "d/f": DATA + b"more"})
    assert "Cannot rename d/f" in cramped.log()


def test_without_room_a_file_can_be_emptied_and_written_again(bucket, cramped):
    with created(cramped.path / "f") as fd:
        os.write(fd, DATA)
        os.ftruncate(fd, 0)
        os.pwrite(fd, b"short", 0)
    assert_stored(bucket, {"f": b"short"})


@pytest.mark.parametrize("before", [{}, {"f": b"old"}], ids=["new", "overwrite"])
def test_without_room_a_write_further_back_publishes_nothing(emulator, bucket, cramped, before):
    bucket.put_many(before)
    with fails_with(errno.ENOSPC), created(cramped.path / "f") as fd:
        os.write(fd, DATA)
        with fails_with(errno.ENOSPC):
            os.pwrite(fd, b"header", 0)
    await_cancellation(emulator)
    wait_until(lambda: "Cannot upload f" in cramped.log(), "the rescue")
    assert_stored(bucket, before)
    assert "--temp-dir had no room" in cramped.log()
    assert "not a whole copy" in cramped.log()


@pytest.mark.parametrize("kind, details", [("status", {"status": 410}), ("flip", {"after": 100})])
def test_without_room_a_failed_upload_keeps_the_old_object(emulator, bucket, mount, small_disk,
                                                           kind, details):
    bucket.put("f", b"old")
    mounted = mount(TIGHT, NO_PARTS, f"--temp-dir={small_disk.path}", "--log-severity=trace")
    with fails_with(errno.EIO), created(mounted.path / "f") as fd:
        os.write(fd, DATA)
        emulator.add_fault(kind, op="resumable_chunk", **details)
        with suppress(OSError):
            os.write(fd, SOME)
    assert_stored(bucket, {"f": b"old"})
    assert "It cannot be repeated" in mounted.log()
    assert "upload_id" not in mounted.log()
