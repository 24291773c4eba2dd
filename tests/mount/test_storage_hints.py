"""What a mount tells programs about storage: the block size, and the read-only xattrs."""

import errno
import os

import pytest
from support import MIB, fails_with, opened, settled_counters
from writing import created, metadata, shell

PREFIX = "user.gcsfuse."
NAMES = ("uri", "location", "generation", "crc32c", "storage_class")
LOCATIONS = {"flat": "US-CENTRAL1", "hns": "US-CENTRAL1", "rapid": "US-CENTRAL1-A"}


def facts(file):
    found = {}
    for name in NAMES:
        try:
            found[name] = os.getxattr(file, PREFIX + name).decode()
        except OSError as error:
            assert error.errno == errno.ENODATA
    return found


def place(bucket, name):
    return {"uri": f"gs://{bucket.name}/{name}", "location": LOCATIONS[bucket.kind]}


def stored(bucket, name):
    resource = bucket.stat(name)
    checksum = {"crc32c": resource["crc32c"]} if "timeFinalized" in resource else {}
    return place(bucket, name) | checksum | {
        "generation": resource["generation"], "storage_class": resource["storageClass"]}


def test_files_and_directories_say_where_they_are_stored(emulator, bucket, mount):
    name = "top/d/a b#%é"
    bucket.put("top/d/", b"")
    bucket.put(name, b"123456789", storageClass="NEARLINE")
    root = mount("--only-dir=top").path
    file = root / name.removeprefix("top/")
    assert [path.stat().st_blksize for path in (root, file.parent, file)] == [MIB] * 3
    requests = settled_counters(emulator).total
    assert facts(file) == place(bucket, name) | {
        "generation": bucket.stat(name)["generation"], "crc32c": "4waSgw==",
        "storage_class": "RAPID" if bucket.kind == "rapid" else "NEARLINE"}
    assert facts(file.parent) == place(bucket, "top/d/")
    assert facts(root) == place(bucket, "top/")
    assert emulator.counters().total == requests


def test_they_follow_a_file_from_draft_to_removal(bucket, mount):
    root = mount().path
    (root / "d").mkdir()
    with created(root / "d/f") as fd:
        assert facts(fd) == place(bucket, "d/f")
        for _ in range(2):
            os.write(fd, b"data")
            assert facts(fd) == place(bucket, "d/f")
            os.fsync(fd)
            assert facts(fd) == stored(bucket, "d/f")
            assert ("crc32c" in facts(fd)) == (bucket.kind != "rapid")
        (root / "d/f").rename(root / "d/g")
        assert facts(fd) == stored(bucket, "d/g")
        (root / "d").rename(root / "e")
        assert facts(fd) == stored(bucket, "e/g")
        (root / "e/g").unlink()
        assert facts(fd) == {"location": LOCATIONS[bucket.kind]}


@pytest.mark.kinds("flat")
def test_they_are_read_only_and_never_copied(bucket, mount):
    bucket.put("f", b"data", {"mine": "1", "gcsfuse.uri": "forged"})
    root = mount().path
    for name in NAMES:
        with fails_with(errno.EPERM):
            os.setxattr(root / "f", PREFIX + name, b"x")
        with fails_with(errno.EPERM):
            os.removexattr(root / "f", PREFIX + name)
    assert os.listxattr(root / "f") == ["user.mine"]
    assert facts(root / "f") == stored(bucket, "f")
    shell(root, "cp -a --preserve=xattr f by-cp; rsync -X f by-rsync")
    for copy in ("by-cp", "by-rsync"):
        assert [key for key in metadata(bucket, copy) if "gcsfuse." in key or key == "mine"] == [
            "mine"]
        assert facts(root / copy) == stored(bucket, copy)


@pytest.mark.kinds("flat")
def test_a_file_that_waits_to_be_written_back_has_only_a_place(emulator, bucket, mount, tmp_path):
    bucket.put("old", b"data")
    root = mount(f"--write-back={tmp_path}").path
    emulator.add_fault("status", op=["upload", "move"], times=None)
    (root / "new").write_text("data")
    (root / "old").rename(root / "moved")
    found = {name: facts(root / name) for name in ("new", "moved")}
    emulator.clear_faults()
    assert found == {name: place(bucket, name) for name in found}
    with opened(root) as fd:
        os.fsync(fd)
    for name in found:
        assert facts(root / name) == stored(bucket, name)


@pytest.mark.kinds("rapid")
def test_a_dynamic_mount_has_them_inside_each_bucket(bucket, mount):
    bucket.put("f", b"data")
    root = mount(source="_").path
    assert facts(root) == {}
    assert facts(root / bucket.name) == place(bucket, "")
    assert facts(root / bucket.name / "f") == stored(bucket, "f")


@pytest.mark.kinds("rapid")
def test_the_zone_is_kept_when_the_layout_comes_over_grpc(emulator, bucket, mount):
    emulator.configure(json_shows_zone=False)
    root = mount().path
    (root / "f").write_text("data")
    assert ("layout", "gRPC") in [(each["op"], each["method"]) for each in emulator.requests()]
    assert facts(root / "f") == stored(bucket, "f")


@pytest.mark.kinds("flat")
def test_the_location_is_absent_until_the_bucket_gives_it(emulator, bucket, mount):
    assert "location" not in facts(mount("--enable-hns=false").path)
    emulator.add_fault("status", op="layout", status=403)
    assert facts(mount().path) == place(bucket, "")
