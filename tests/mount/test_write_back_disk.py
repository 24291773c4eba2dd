"""--write-back when the journal's own disk is full, or has lost or will not give up a file."""

import errno
import os
import subprocess
from contextlib import contextmanager

import pytest
from harness.process import wait_until
from journaling import files_of, files_under, stall_changes, sync
from support import KIB, fails_with, listing, noise, opened

pytestmark = pytest.mark.kinds("flat")

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]


@contextmanager
def mounted_on(path, *source):
    subprocess.run([*AS_ROOT, "mount", *source, path], check=True)
    try:
        yield
    finally:
        subprocess.run([*AS_ROOT, "umount", "--lazy", path], check=True)


@pytest.fixture
def journal(tmp_path):
    with mounted_on(tmp_path, "-t", "tmpfs", "-o", "size=256k", "tmpfs"):
        yield tmp_path / "journal"


@pytest.fixture
def start(journal, mount):
    return lambda *flags: mount(f"--write-back={journal}", *flags)


def fill_disk(journal):
    with fails_with(errno.ENOSPC), open(journal.with_name("filler"), "ab") as filler:
        filler.write(bytes(512 * KIB))


@pytest.mark.parametrize("full_at_first", [False, True])
def test_a_full_disk_sends_changes_straight_to_the_bucket(start, bucket, journal, full_at_first):
    mounted = start()
    root, files = mounted.path, {}
    if full_at_first:
        fill_disk(journal)
    for index in range(40):
        directory, data = root / f"{index}{'d' * 200}", noise(index * 8 * KIB, index)
        directory.mkdir()
        (directory / "new").write_bytes(data)
        (directory / "new").chmod(0o600)
        (directory / "new").rename(directory / "kept")
        (directory / "junk").write_bytes(b"junk")
        (directory / "junk").unlink()
        files[f"{directory.name}/kept"] = data
    assert files_under(root) == files
    assert mounted.log().count("No space left") == 1
    mounted.kill()
    assert start().unmount() == 0
    assert files_of(bucket) == files


def test_a_journal_is_replayed_from_a_full_disk(start, bucket, emulator, journal):
    mounted = start()
    stall_changes(emulator)
    (mounted.path / "f").write_bytes(b"ours")
    mounted.kill()
    emulator.clear_faults()
    fill_disk(journal)
    mounted = start()
    assert files_of(bucket) == {"f": b"ours"}
    (mounted.path / "f").unlink()
    assert mounted.unmount() == 0
    assert start().unmount() == 0
    assert files_of(bucket) == {}


def test_content_that_is_already_in_the_bucket_is_not_missed(start, bucket, emulator, journal):
    mounted = start()
    stall_changes(emulator, acted=True)
    (mounted.path / "f").write_bytes(b"ours")
    wait_until(lambda: bucket.stat("f"), "the upload")
    mounted.kill()
    emulator.clear_faults()
    next(journal.glob("content-*")).unlink()
    assert start().unmount() == 0
    assert listing(journal) == ["journal-00000003"]


def test_content_that_cannot_be_set_aside_stays_in_the_journal(start, bucket, emulator, journal):
    mounted = start()
    stall_changes(emulator)
    (mounted.path / "f").write_bytes(b"ours")
    mounted.kill()
    emulator.clear_faults()
    bucket.put("f", b"theirs")
    (content,) = journal.glob("content-*")
    # A mount point cannot be renamed.
    with mounted_on(content, "--bind", content):
        mounted = start()
    with opened(mounted.path / "later", os.O_WRONLY | os.O_CREAT):
        pass
    sync(mounted.path / "later")
    assert mounted.unmount() == 1
    assert start().unmount() == 1
    assert [kept.read_bytes() for kept in journal.glob("kept-*")] == [b"ours"]
    assert str(content) in mounted.log()


@pytest.mark.parametrize("left", [None, b"", b"odd!"], ids=["deleted", "emptied", "altered"])
def test_content_that_is_lost_under_a_mount_is_saved(
    start, bucket, emulator, journal, tmp_path_factory, left
):
    temp = tmp_path_factory.mktemp("temp")
    mounted = start(f"--temp-dir={temp}")
    emulator.add_fault("delay", op="upload", name="d/$", ms=1000)
    (mounted.path / "d").mkdir()
    (mounted.path / "d/f").write_bytes(b"ours")
    (content,) = journal.glob("content-*")
    if left is None:
        content.unlink()
    else:
        content.write_bytes(left)
    with fails_with(errno.EIO):
        sync(mounted.path)
    assert mounted.unmount() == 1
    assert [saved.read_bytes() for saved in temp.glob("gcsfuse-unsaved-*")] == [b"ours"]
    assert files_of(bucket) == {}
