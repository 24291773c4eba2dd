"""Someone else changes the bucket while we do."""

import errno
import os

import pytest
from support import digest, fails_with, noise, opened
from writing import LARGE, TIGHT, contents, metadata, visible

SIZES = pytest.mark.parametrize("size", [10, LARGE], ids=["small", "large"])


@SIZES
def test_a_metadata_patch_and_our_write_both_survive(bucket, mount, size):
    data = noise(size)
    bucket.put("f", b"old", {"kept": "1"}, cacheControl="no-store", contentType="text/x-own")
    with opened(mount(TIGHT).path / "f", os.O_WRONLY) as fd:
        os.write(fd, data)
        bucket.patch("f", metadata={"theirs": "2"}, contentLanguage="fr")
    assert digest(bucket.get("f")) == digest(data)
    assert metadata(bucket, "f").items() >= {"kept": "1", "theirs": "2"}.items()
    properties = {"cacheControl": "no-store", "contentType": "text/x-own", "contentLanguage": "fr"}
    assert bucket.stat("f").items() >= properties.items()


@SIZES
@pytest.mark.parametrize("existed", [True, False], ids=["replaced", "created"])
def test_the_loser_of_a_race_gets_estale(bucket, mount, existed, size):
    if existed:
        bucket.put("f", b"old")
    mounted = mount(TIGHT)
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, noise(size))
    bucket.put("f", b"theirs")
    with fails_with(errno.ESTALE):
        os.close(fd)
    assert (mounted.path / "f").read_bytes() == b"theirs"
    assert mounted.unmount() == 0
    assert bucket.names() == ["f"]
    assert bucket.get("f") == b"theirs"


def test_a_deleted_object_is_not_brought_back(bucket, mount):
    bucket.put("f", b"old")
    fd = os.open(mount().path / "f", os.O_WRONLY)
    os.write(fd, b"ours")
    bucket.delete("f")
    with fails_with(errno.ESTALE):
        os.close(fd)
    assert visible(bucket) == []


def test_an_edit_never_mixes_two_generations(bucket, mount):
    bucket.put("f", b"aaaaaaaa")
    fd = os.open(mount().path / "f", os.O_WRONLY)
    os.pwrite(fd, b"X", 3)
    bucket.put("f", b"bbbbbbbb")
    with fails_with(errno.ESTALE):
        os.close(fd)
    assert bucket.get("f") == b"bbbbbbbb"


def test_a_cached_miss_does_not_overwrite_a_new_object(bucket, mount):
    root = mount().path
    assert os.listdir(root) == []
    bucket.put_many({"link": b"theirs", "d/": b""})
    with fails_with(errno.EEXIST):
        os.symlink("target", root / "link")
    with fails_with(errno.EEXIST):
        os.mkdir(root / "d")
    assert contents(bucket) == {"link": b"theirs", "d/": b""}


def test_rmdir_asks_the_server_whether_it_is_empty(bucket, mount):
    bucket.put("d/", b"")
    root = mount().path
    assert os.listdir(root / "d") == []
    bucket.put("d/theirs", b"data")
    with fails_with(errno.ENOTEMPTY):
        os.rmdir(root / "d")
    assert bucket.names() == ["d/", "d/theirs"]
