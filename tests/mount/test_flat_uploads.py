"""The requests that changes to a flat bucket make over the JSON API."""

import errno
import os

import pytest
from harness.mount import release_binary
from harness.process import wait_until
from support import MIB, digest, fails_with, noise, opened, together
from writing import LARGE, SCRATCH, TIGHT, append, changes, created, metadata, shell, visible

pytestmark = pytest.mark.kinds("flat")


def test_a_small_file_and_its_attributes_are_one_request(emulator, bucket, mount):
    with created(mount().path / "f") as fd:
        os.write(fd, noise(15 * MIB))
        os.fchmod(fd, 0o600)
        os.utime(fd, (1, 2))
        os.setxattr(fd, "user.key", b"value")
    assert changes(emulator) == {"upload": 1}
    assert metadata(bucket, "f").keys() >= {"key", "gcsfuse-c-write-id"}


def test_parts_go_up_in_parallel_while_the_program_writes(emulator, bucket, mount):
    data = noise(3 * LARGE)
    mounted = mount(TIGHT)
    emulator.configure(model="regional")
    with created(mounted.path / "f") as fd:
        os.write(fd, data)
        wait_until(lambda: emulator.counters().bytes_up > len(data) // 2, "the parts")
        assert visible(bucket) == []
    assert mounted.unmount() == 0
    assert emulator.counters().peak_in_flight["upload"] > 1
    assert emulator.counters().bytes_up == len(data)
    assert bucket.names() == ["f"]
    assert bucket.stat("f")["componentCount"] > 1
    assert digest(bucket.get("f")) == digest(data)


def test_a_file_in_parts_needs_no_disk(emulator, bucket, mount):
    # Any write to a file would kill this daemon.
    no_disk = ["prlimit", "--fsize=0"]
    mounted = mount(TIGHT, "--log-severity=off", binary=release_binary(), wrapper=no_disk)
    data = noise(LARGE) * 12
    (mounted.path / "f").write_bytes(data)
    assert mounted.unmount() == 0
    assert bucket.names() == ["f"]
    assert bucket.stat("f")["componentCount"] > 32
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.parametrize("settings, flags", [
    pytest.param({}, ["--parallel-uploads=false"], id="switched-off"),
    pytest.param({"deny": ["compose"]}, [], id="denied"),
    pytest.param({"storage_class": "NEARLINE"}, [], id="cold"),
    pytest.param({"retention": 60}, [], id="retention"),
])
def test_without_compose_a_large_file_is_one_resumable_upload(emulator, mount, settings, flags):
    data = noise(LARGE)
    emulator.create_bucket("plain", **settings)
    emulator.configure(identity="admin")  # test_roles.py has those who may not examine it.
    mounted = mount(TIGHT, *flags, source="plain")
    with created(mounted.path / "f") as fd:
        os.write(fd, data[:MIB])
        os.pwrite(fd, b"header", 0)
        os.write(fd, data[MIB:])
    assert mounted.unmount() == 0
    assert emulator.counters().requests["resumable_start"] == 1
    assert emulator.names("plain") == ["f"]
    assert "componentCount" not in emulator.stat("plain", "f")
    assert digest(emulator.get("plain", "f")) == digest(b"header" + data[6:])


def test_an_append_sends_only_the_tail(emulator, bucket, mount):
    data = noise(2 * MIB)
    bucket.put("f", data, cacheControl="no-store")
    append(mount().path / "f", b"tail")
    counters = emulator.counters()
    assert (counters.bytes_up, counters.bytes_down) == (4, 0)
    assert digest(bucket.get("f")) == digest(data + b"tail")
    assert bucket.stat("f")["cacheControl"] == "no-store"


def test_without_parallel_uploads_an_append_makes_no_composite(bucket, mount):
    data = noise(2 * MIB)
    bucket.put("f", data)
    append(mount("--parallel-uploads=false").path / "f", b"tail")
    assert digest(bucket.get("f")) == digest(data + b"tail")
    assert "componentCount" not in bucket.stat("f")


def test_growth_after_an_fsync_sends_only_the_tail(emulator, bucket, mount):
    data = noise(2 * MIB)
    with created(mount().path / "f") as fd:
        for _ in range(3):
            os.write(fd, data)
            os.fsync(fd)
    assert emulator.counters().bytes_up == 3 * len(data)
    assert digest(bucket.get("f")) == digest(3 * data)


def test_a_whole_file_is_copied_on_the_server(emulator, bucket, mount):
    data = noise(LARGE)
    bucket.put("a", data)
    emulator.configure(rewrite_bytes=4 * MIB)
    root = mount().path
    with opened(root / "a") as source, created(root / "b") as target:
        while os.copy_file_range(source, target, 1 << 30):
            pass
    counters = emulator.counters()
    assert (counters.bytes_up, counters.bytes_down) == (0, 0)
    assert digest(bucket.get("b")) == digest(data)


def test_every_change_has_a_precondition(emulator, mount):
    mounted = mount(TIGHT)
    shell(mounted.path, f"mkdir d; head -c {LARGE} /dev/zero > d/f; echo tail >> d/f;"
                        "chmod 600 d/f; mv d e; rm -r e")
    assert mounted.unmount() == 0
    ops = {"upload", "compose", "patch", "move", "delete"}
    assert changes(emulator).keys() >= ops
    for request in emulator.requests():
        if request["op"] in ops:
            assert request["query"].keys() & {"ifGenerationMatch", "generation"}, request


def test_waiting_fsyncs_share_a_commit(emulator, bucket, mount):
    with created(mount().path / "f") as fd:
        os.write(fd, b"data")
        emulator.configure(latency_ms=100)
        together(os.fsync, [fd] * 8)
    assert changes(emulator) == {"upload": 1}


def test_a_directory_is_renamed_by_many_moves_at_once(emulator, bucket, mount):
    bucket.put_many({f"a/{index:02}": b"data" for index in range(64)})
    root = mount().path
    emulator.configure(latency_ms=100)
    os.rename(root / "a", root / "b")
    assert emulator.counters().peak_in_flight["move"] >= 16
    assert changes(emulator) == {"move": 64, "upload": 2, "delete": 2}  # with the guard's notes


def test_a_failed_directory_rename_leaves_each_object_under_one_name(emulator, bucket, mount):
    names = [f"{index:02}" for index in range(20)]
    bucket.put_many({f"a/{name}": name.encode() for name in names})
    root = mount().path
    emulator.add_fault("status", op="move", name="^a/07", status=403, times=None)
    emulator.add_fault("status", op="rewrite", status=403, times=None)
    with fails_with(errno.EACCES):
        os.rename(root / "a", root / "b")
    assert sorted(name[2:] for name in bucket.names()) == names
    for name in bucket.names():
        assert (root / name).read_text() == name[2:]


def test_recent_parts_of_another_mount_are_not_collected(emulator, bucket, mount):
    bucket.put(f"{SCRATCH}recent", b"part")
    mounted = mount(TIGHT)
    (mounted.path / "f").write_bytes(noise(LARGE))
    wait_until(lambda: any(each["op"] == "list" and each["name"] == SCRATCH and each["status"]
                           for each in emulator.requests()), "the collection")
    assert mounted.unmount() == 0
    assert bucket.names() == [f"{SCRATCH}recent", "f"]
