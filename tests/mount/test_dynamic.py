"""A mount of no bucket in particular, where each name opens the bucket of that name."""

import errno
import os

import pytest
from support import fails_with, listing

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def root(emulator, mount):
    for name, kind in (("one", "flat"), ("two", "hns")):
        emulator.create_bucket(name, kind=kind)
        emulator.put(name, "f", name.encode())
    mounted = mount(source="_")
    assert mounted.table_entry()[0] == "gcsfuse"
    return mounted.path


def test_each_name_opens_its_bucket(emulator, root):
    assert [(root / name / "f").read_text() for name in ("one", "two")] == ["one", "two"]
    assert (root / "one/f").stat().st_ino != (root / "two/f").stat().st_ino
    (root / "two/d").mkdir()
    (root / "one/new").write_text("data")
    assert emulator.folders("two") == ["d/"]
    assert emulator.get("one", "new") == b"data"
    assert listing(root / "one") == ["f", "new"]


def test_missing_and_denied_buckets(emulator, root):
    emulator.create_bucket("private", deny=["list"])
    with fails_with(errno.EACCES):
        (root / "private").stat()
    assert not (root / "absent").exists()
    emulator.reset_counters()
    assert not (root / ".git").exists()
    assert emulator.counters().total == 0


def test_the_root_cannot_be_listed_or_changed(emulator, root):
    refused = [
        (os.listdir, root),
        (os.mkdir, root / "three"),
        (os.open, root / "file", os.O_WRONLY | os.O_CREAT),
        (os.rmdir, root / "one"),
        (os.rename, root / "one", root / "three"),
        (os.rename, root / "one/f", root / "two/g"),
    ]
    for change, *arguments in refused:
        with fails_with(errno.EOPNOTSUPP):
            change(*arguments)
    assert emulator.names("one") == emulator.names("two") == ["f"]
