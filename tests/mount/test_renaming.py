"""rename and unlink, also of open files."""

import ctypes
import errno
import os

import pytest
from support import digest, fails_with, listing, noise, opened
from writing import LARGE, TIGHT, contents, created, metadata, shell, visible

AT_FDCWD = -100
NOREPLACE, EXCHANGE = 1, 2


def renameat2(source, target, flags):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.renameat2(AT_FDCWD, bytes(source), AT_FDCWD, bytes(target), flags) != 0:
        raise OSError(ctypes.get_errno(), "renameat2")


def test_a_rename_moves_no_data_and_keeps_the_inode(emulator, bucket, mount):
    bucket.put("a", b"data", {"key": "value"})
    bucket.put("d/b", b"replaced")
    root = mount().path
    before = (root / "a").stat()
    os.rename(root / "a", root / "d/b")
    counters = emulator.counters()
    assert (counters.bytes_up, counters.bytes_down) == (0, 0)
    assert contents(bucket) == {"d/b": b"data"}
    assert metadata(bucket, "d/b")["key"] == "value"
    assert (root / "d/b").stat().st_ino == before.st_ino
    assert listing(root) == ["d"]


def test_rename_flags(bucket, mount):
    bucket.put_many({"a": b"a", "b": b"b"})
    root = mount().path
    assert listing(root) == ["a", "b"]
    bucket.put("unseen", b"theirs")
    for taken in ("b", "unseen"):
        with fails_with(errno.EEXIST):
            renameat2(root / "a", root / taken, NOREPLACE)
    with fails_with(errno.EINVAL):
        renameat2(root / "a", root / "b", EXCHANGE)
    renameat2(root / "a", root / "c", NOREPLACE)
    assert contents(bucket) == {"b": b"b", "c": b"a", "unseen": b"theirs"}


@pytest.mark.parametrize("before", [{}, {"a": b"old"}, {"b": b"old"}], ids=["new", "old", "onto"])
def test_an_open_file_takes_its_new_name_along(bucket, mount, before):
    bucket.put_many(before)
    root = mount().path
    with created(root / "a") as fd:
        os.write(fd, b"first ")
        os.rename(root / "a", root / "b")
        os.write(fd, b"second")
    assert contents(bucket) == {"b": b"first second"}


@pytest.mark.parametrize("size", [10, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("script", ["rm f", "mv f g", "echo other > g; mv g f"])
def test_an_open_file_outlives_its_name(bucket, mount, script, size):
    data = noise(size)
    bucket.put("f", data)
    mounted = mount(TIGHT)
    with opened(mounted.path / "f", os.O_RDWR) as fd:
        shell(mounted.path, script)
        os.pwrite(fd, b"new", 0)
        os.fsync(fd)
        assert digest(os.pread(fd, size, 0)) == digest(b"new" + data[3:])
    assert mounted.unmount() == 0
    expected = {"rm f": {}, "mv f g": {"g": b"new" + data[3:]}}.get(script, {"f": b"other\n"})
    found = {name: digest(bucket.get(name)) for name in bucket.names()}
    assert found == {name: digest(content) for name, content in expected.items()}


def test_a_reader_survives_rename_and_unlink(bucket, mount):
    data = noise(LARGE)
    bucket.put("a", data)
    root = mount().path
    with opened(root / "a") as fd:
        os.rename(root / "a", root / "b")
        assert os.pread(fd, 10, LARGE - 10) == data[-10:]
        os.unlink(root / "b")
        assert visible(bucket) == []
        assert os.fstat(fd).st_nlink == 0
        assert digest(os.pread(fd, LARGE, 0)) == digest(data)


def test_an_unlinked_new_file_never_appears(bucket, mount):
    mounted = mount()
    with created(mounted.path / "f") as fd:
        os.write(fd, b"gone")
        os.unlink(mounted.path / "f")
        (mounted.path / "f").write_bytes(b"successor")
        os.write(fd, b" but usable")
        assert os.pread(fd, 100, 0) == b"gone but usable"
    assert mounted.unmount() == 0
    assert contents(bucket) == {"f": b"successor"}


def test_a_directory_moves_with_all_that_is_in_it(emulator, bucket, mount):
    files = {f"sub/{index}": b"%d" % index for index in range(12)} | {"": b"", "empty/": b""}
    bucket.put_many({f"a/{name}": data for name, data in files.items()} | {"ab": b"neighbour"})
    emulator.configure(page_size=5)
    root = mount().path
    with created(root / "a/open") as writer, opened(root / "a/sub/7") as reader:
        os.write(writer, b"first ")
        os.rename(root / "a", root / "b")
        os.write(writer, b"second")
        assert os.read(reader, 10) == b"7"
    moved = {f"b/{name}": data for name, data in files.items()}
    assert contents(bucket) == moved | {"b/open": b"first second", "ab": b"neighbour"}
    assert listing(root) == ["ab", "b"]
    assert listing(root / "b") == ["empty", "open", "sub"]


def test_a_directory_replaces_only_an_empty_one(bucket, mount):
    bucket.put_many({"a/": b"", "a/f": b"f", "empty/": b"", "full/g": b"g"})
    root = mount().path
    with fails_with(errno.ENOTEMPTY):
        os.rename(root / "a", root / "full")
    os.rename(root / "a", root / "empty")
    assert contents(bucket) == {"empty/": b"", "empty/f": b"f", "full/g": b"g"}


def test_create_move_and_remove_leave_an_empty_bucket(bucket, mount):
    mounted = mount()
    shell(mounted.path, "mkdir a; echo data > a/f; mv a b; rm -r b")
    assert listing(mounted.path) == []
    assert mounted.unmount() == 0
    assert bucket.names() == []
