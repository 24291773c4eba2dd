"""Creating files and changing their content."""

import ctypes
import errno
import mmap
import os
import random

import pytest
from harness.process import wait_until
from support import KIB, MIB, digest, fails_with, listing, noise, opened, together
from writing import LARGE, TIGHT, append, contents, created, remount, visible

KEEP_SIZE, PUNCH_HOLE = 1, 2


def fallocate(fd, mode, offset, length):
    libc = ctypes.CDLL(None, use_errno=True)
    result = libc.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length))
    assert result == 0, os.strerror(ctypes.get_errno())


def test_a_closed_file_is_one_ordinary_object(bucket, mount):
    files = {str(size): noise(size, size) for size in (0, 1, MIB, MIB + 1, 4 * MIB, LARGE)}
    mounted = mount(TIGHT)
    for name, data in files.items():
        (mounted.path / name).write_bytes(data)
        assert digest(bucket.get(name)) == digest(data)
    root = remount(mount, mounted)
    assert bucket.names() == sorted(files)
    for name, data in files.items():
        assert digest((root / name).read_bytes()) == digest(data)


def test_an_unpublished_file_is_seen_on_its_mount_alone(bucket, mount):
    root = mount().path
    with created(root / "f") as fd:
        os.write(fd, b"draft")
        inode = os.fstat(fd).st_ino
        assert listing(root) == ["f"]
        assert (root / "f").stat().st_size == 5
        assert os.pread(fd, 10, 0) == b"draft"
        assert bucket.names() == []
    assert (root / "f").stat().st_ino == inode


def test_open_flags(bucket, mount):
    bucket.put_many(dict.fromkeys(["appended", "emptied", "replaced", "taken"], b"old data"))
    root = mount().path
    append(root / "appended", b" and new")
    (root / "replaced").write_bytes(b"new")
    with opened(root / "emptied", os.O_WRONLY | os.O_TRUNC) as fd:
        assert os.fstat(fd).st_size == 0
    with fails_with(errno.EEXIST):
        os.open(root / "taken", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    with opened(root / "free", os.O_WRONLY | os.O_CREAT | os.O_EXCL):
        with fails_with(errno.EEXIST):
            os.open(root / "free", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    wait_until(lambda: bucket.get("emptied") == b"", "the truncation")
    assert contents(bucket) == {
        "appended": b"old data and new",
        "emptied": b"",
        "free": b"",
        "replaced": b"new",
        "taken": b"old data",
    }


def test_opening_to_write_changes_nothing(bucket, mount):
    generation = bucket.put("f", b"data")["generation"]
    mounted = mount()
    with opened(mounted.path / "f", os.O_RDWR) as fd:
        os.fsync(fd)
    assert mounted.unmount() == 0
    assert bucket.stat("f")["generation"] == generation


def test_truncate_by_name_shrinks_and_grows(bucket, mount):
    bucket.put("f", b"0123456789")
    file = mount().path / "f"
    os.truncate(file, 4)
    assert bucket.get("f") == b"0123"
    os.truncate(file, 6)
    assert bucket.get("f") == file.read_bytes() == b"0123\0\0"


def test_fallocate_grows_keeps_and_punches(bucket, mount):
    with created(mount().path / "f") as fd:
        os.write(fd, b"abcdef")
        fallocate(fd, 0, 0, 8)
        fallocate(fd, KEEP_SIZE, 0, 100)
        fallocate(fd, KEEP_SIZE | PUNCH_HOLE, 1, 2)
    assert bucket.get("f") == b"a\0\0def\0\0"


def test_a_file_cannot_outgrow_an_object(bucket, mount):
    with created(mount().path / "f") as fd:
        os.write(fd, b"data")
        with fails_with(errno.EFBIG):
            os.pwrite(fd, b"x", 5 << 40)
        with fails_with(errno.EFBIG):
            os.ftruncate(fd, (5 << 40) + 1)
    assert bucket.get("f") == b"data"


def test_a_writer_seeks_back_into_what_it_has_sent(bucket, mount):
    data = noise(3 * LARGE)
    with open(mount(TIGHT).path / "f", "w+b", buffering=0) as file:
        file.write(data)
        os.pwrite(file.fileno(), b"header", 10)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file.fileno(), KIB, MIB) == data[MIB:MIB + KIB]
    assert digest(bucket.get("f")) == digest(data[:10] + b"header" + data[16:])


@pytest.mark.parametrize("seed, size", [(1, 20 * KIB), (2, LARGE), (3, LARGE)])
def test_random_changes_match_a_local_file(bucket, mount, tmp_path, seed, size):
    rng = random.Random(seed)
    local = tmp_path / "f"
    local.write_bytes(rng.randbytes(size))
    bucket.put("f", local.read_bytes())
    with opened(mount(TIGHT).path / "f", os.O_RDWR) as fd, opened(local, os.O_RDWR) as model:
        for _ in range(50):
            offset, length = rng.randrange(size * 5 // 4), rng.randrange(1, size // 5)
            step = rng.choices(["write", "append", "read", "truncate", "fsync"], [5, 2, 4, 1, 1])[0]
            if step in ("write", "append"):
                data = rng.randbytes(length)
                offset = offset if step == "write" else os.fstat(model).st_size
                assert os.pwrite(fd, data, offset) == os.pwrite(model, data, offset)
            elif step == "read":
                os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
                expected = os.pread(model, length, offset)
                assert digest(os.pread(fd, length, offset)) == digest(expected)
            elif step == "truncate":
                os.ftruncate(fd, offset)
                os.ftruncate(model, offset)
            else:
                os.fsync(fd)
                assert digest(bucket.get("f")) == digest(local.read_bytes())
            assert os.fstat(fd).st_size == os.fstat(model).st_size
    assert digest(bucket.get("f")) == digest(local.read_bytes())


def test_a_reader_follows_this_mounts_writer(bucket, mount):
    bucket.put("f", b"one")
    file = mount().path / "f"
    with opened(file) as reader:
        append(file, b" two")
        assert os.pread(reader, 100, 0) == b"one two"
        file.write_bytes(b"three")
        assert os.pread(reader, 100, 0) == b"three"


def test_appenders_at_once_lose_no_line(bucket, mount):
    file = mount().path / "log"
    lines = [b"line %d\n" % index for index in range(8)]
    together(lambda line: append(file, line), lines)
    assert sorted(bucket.get("log").splitlines(keepends=True)) == lines


def test_msync_publishes_a_shared_mapping(bucket, mount):
    bucket.put("f", b"0123456789")
    with opened(mount().path / "f", os.O_RDWR) as fd, mmap.mmap(fd, 0) as mapping:
        mapping[2:4] = b"xx"
        mapping.flush()
        assert bucket.get("f") == b"01xx456789"


def test_a_store_through_mmap_after_the_last_close_arrives(bucket, mount):
    # Python's own mmap keeps a descriptor open.
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    length, offset = ctypes.c_size_t(10), ctypes.c_int64(0)
    bucket.put("f", b"0123456789")
    with opened(mount().path / "f", os.O_RDWR) as fd:
        address = libc.mmap(None, length, mmap.PROT_WRITE, mmap.MAP_SHARED, fd, offset)
    ctypes.memmove(address, b"late", 4)
    assert libc.munmap(ctypes.c_void_p(address), length) == 0
    wait_until(lambda: bucket.get("f") == b"late456789", "the store")


def test_copy_file_range_of_a_part_and_of_a_whole(bucket, mount):
    data = noise(100 * KIB)
    bucket.put("source", data)
    root = mount().path
    with opened(root / "source") as source:
        with created(root / "part") as fd:
            assert os.copy_file_range(source, fd, 100, 50, 2) == 100
        with created(root / "whole") as fd:
            assert os.copy_file_range(source, fd, MIB, 0) == len(data)
            os.write(fd, b"more")
    assert bucket.get("part") == b"\0\0" + data[50:150]
    assert digest(bucket.get("whole")) == digest(data + b"more")


def test_the_content_type_comes_from_the_extension(bucket, mount):
    types = {"a.json": "application/json", "b.PNG": "image/png", "c": "application/octet-stream"}
    root = mount().path
    for name, content_type in types.items():
        (root / name).write_bytes(b"data")
        assert bucket.stat(name)["contentType"] == content_type


def test_only_dir_keeps_every_change_inside(emulator, bucket, mount):
    bucket.put("in/", b"")
    mounted = mount(TIGHT, "--only-dir=in")
    (mounted.path / "f").write_bytes(noise(LARGE))
    (mounted.path / "f").rename(mounted.path / "g")
    assert mounted.unmount() == 0
    assert visible(bucket) == ["in/", "in/g"]
    uploaded = [each["name"] for each in emulator.requests() if each["op"] == "upload"]
    assert [name for name in uploaded if not name.startswith("in/")] == []
