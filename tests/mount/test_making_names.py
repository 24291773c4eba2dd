"""mkdir, rmdir, symlink, mknod and link."""

import errno
import os
import socket
import stat

from support import fails_with, listing
from writing import SCRATCH, contents, created, metadata, remount


def test_an_empty_directory_lasts_until_it_is_removed(bucket, mount):
    mounted = mount()
    os.makedirs(mounted.path / "a/b")
    root = remount(mount, mounted)
    assert listing(root / "a") == ["b"]
    os.rmdir(root / "a/b")
    os.rmdir(root / "a")
    assert listing(root) == bucket.names() == []


def test_a_failed_rmdir_deletes_nothing(emulator, bucket, mount):
    objects = {"d/": b"", "d/f": b"data", "unshowable/": b"", "unshowable//f": b"data", "e/": b""}
    bucket.put_many(objects)
    emulator.configure(empty_pages=2)
    root = mount().path
    with created(root / "e/unpublished"):
        for name in ("d", "unshowable", "e"):
            with fails_with(errno.ENOTEMPTY):
                os.rmdir(root / name)
        assert contents(bucket) == objects


def test_an_implied_directory_outlasts_its_last_file(bucket, mount):
    bucket.put("d/f", b"data")
    root = mount().path
    os.unlink(root / "d/f")
    assert listing(root) == ["d"]
    assert listing(root / "d") == []
    os.rmdir(root / "d")
    assert listing(root) == []


def test_a_symlink_is_stored_in_both_of_gcsfuses_forms(bucket, mount):
    mounted = mount()
    os.symlink("../some target", mounted.path / "link")
    keys = {"gcsfuse_symlink_target": "../some target", "goog-reserved-file-is-symlink": "true"}
    assert metadata(bucket, "link").items() >= keys.items()
    assert bucket.get("link") == b"../some target"
    assert os.readlink(remount(mount, mounted) / "link") == "../some target"


def test_special_files_keep_their_type(mount):
    mounted = mount()
    os.mkfifo(mounted.path / "fifo")
    os.mknod(mounted.path / "plain")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(mounted.path / "socket"))
    root = remount(mount, mounted)
    types = {name: stat.S_IFMT((root / name).stat().st_mode) for name in listing(root)}
    assert types == {"fifo": stat.S_IFIFO, "plain": stat.S_IFREG, "socket": stat.S_IFSOCK}


def test_names_stay_text(bucket, mount):
    names = ["a#b", "a?b=c&d", "a%2Fb", "a+b c", "caf\u00e9", 'quote"\\', "--x"]
    root = mount().path
    for name in names:
        (root / name).write_text(name)
        os.rename(root / name, root / f"{name}.{name}")
    assert contents(bucket) == {f"{name}.{name}": name.encode() for name in names}


def test_a_name_that_no_object_can_have_is_refused_at_once(bucket, mount):
    deep = "/".join(["d" * 250] * 4)
    bucket.put(f"{deep}/f", b"data")
    root = mount().path
    for name in ("line\nbreak", os.fsdecode(b"\xff")):
        with fails_with(errno.EINVAL):
            os.open(root / name, os.O_WRONLY | os.O_CREAT)
    with fails_with(errno.ENAMETOOLONG):
        os.open(root / deep / ("f" * 30), os.O_WRONLY | os.O_CREAT)
    with fails_with(errno.ENAMETOOLONG):
        os.rename(root / deep / "f", root / deep / ("f" * 30))
    assert bucket.names() == [f"{deep}/f"]


def test_the_directory_of_parts_is_hidden(bucket, mount):
    bucket.put_many({f"{SCRATCH}part": b"someone's", "f": b""})
    mounted = mount()
    assert listing(mounted.path) == ["f"]
    assert not (mounted.path / SCRATCH).exists()
