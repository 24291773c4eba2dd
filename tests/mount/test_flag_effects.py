"""The flags that change how names and files behave."""

import errno
import os
import signal
import subprocess
import sys

import pytest
from harness.process import wait_until
from support import MIB, digest, fails_with, listing, noise, opened, settled_counters
from writing import LARGE, TIGHT, changes, contents, created, metadata

pytestmark = pytest.mark.kinds("flat")

on_and_off = pytest.mark.parametrize("on", [True, False])


@pytest.mark.kinds("hns")
@on_and_off
def test_empty_managed_folders(bucket, mount, on):
    """The emulator has no managed folders, but a listing treats any empty folder alike."""
    bucket.create_folder("empty/")
    root = mount("--enable-hns=false", f"--enable-empty-managed-folders={on}").path
    assert listing(root) == (["empty"] if on else [])


@pytest.mark.kinds("flat")
def test_a_rename_that_is_not_atomic_copies_and_deletes(emulator, bucket, mount):
    bucket.put_many({"old": b"data", "new": b"replaced"})
    root = mount("--enable-atomic-rename-object=false").path
    with opened(root / "old") as fd:
        bucket.patch("old", metadata={"added": "meanwhile"})
        (root / "old").rename(root / "new")
        assert os.read(fd, 9) == b"data"
    assert contents(bucket) == {"new": b"data"}
    assert metadata(bucket, "new")["added"] == "meanwhile"
    assert changes(emulator) == {"rewrite": 1, "delete": 1}


@pytest.mark.kinds("flat")
def test_a_failed_copy_keeps_the_old_name(emulator, bucket, mount):
    bucket.put("old", b"data")
    root = mount("--enable-atomic-rename-object=false").path
    emulator.add_fault("status", op="rewrite", status=403)
    with fails_with(errno.EACCES):
        (root / "old").rename(root / "new")
    assert contents(bucket) == {"old": b"data"}


@pytest.mark.kinds("flat")
def test_rename_dir_limit_refuses_before_moving_anything(emulator, bucket, mount):
    bucket.put_many(dict.fromkeys(["a/", "a/1", "a/2", "b/1", "b/2", "b/c/3"], b""))
    emulator.configure(page_size=2)
    root = mount("--rename-dir-limit=2").path
    with fails_with(errno.EMFILE):
        (root / "b").rename(root / "z")
    assert "move" not in changes(emulator)
    (root / "a").rename(root / "z")
    assert bucket.names() == ["b/1", "b/2", "b/c/3", "z/", "z/1", "z/2"]


@pytest.mark.kinds("flat")
@on_and_off
def test_standard_symlinks(bucket, mount, on):
    (mount(f"--enable-standard-symlinks={on}").path / "link").symlink_to("target")
    assert bucket.get("link") == (b"target" if on else b"")
    assert ("goog-reserved-file-is-symlink" in metadata(bucket, "link")) == on
    assert os.readlink(mount().path / "link") == "target"


@pytest.mark.kinds("flat", "rapid")
@on_and_off
def test_streaming_writes(emulator, bucket, mount, on):
    data = noise(LARGE)
    with created(mount(TIGHT, f"--enable-streaming-writes={on}").path / "f") as fd:
        os.write(fd, data)
        assert (settled_counters(emulator).bytes_up > 0) == on
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.kinds("flat", "rapid")
@on_and_off
def test_create_empty_file(bucket, mount, on):
    with created(mount(f"--create-empty-file={on}").path / "f") as fd:
        assert contents(bucket) == ({"f": b""} if on else {})
        os.write(fd, b"data")
    assert contents(bucket) == {"f": b"data"}


@pytest.mark.kinds("flat")
def test_a_signal_interrupts_a_lookup_if_allowed(emulator, mount):
    root = mount("--ignore-interrupts=false").path
    emulator.add_fault("stall", op="stat", times=None)
    script = (
        "import os, signal, sys\n"
        "signal.signal(signal.SIGUSR1, lambda *_: None)\n"
        "try: os.stat(sys.argv[1])\n"
        "except OSError as error: sys.exit(error.errno)"
    )
    with subprocess.Popen([sys.executable, "-Sc", script, root / "f"]) as caller:
        try:
            wait_until(lambda: emulator.counters().requests.get("stat"), "the lookup")
            caller.send_signal(signal.SIGUSR1)
            assert caller.wait(timeout=5) == errno.EINTR
        finally:
            caller.kill()


@pytest.mark.kinds("flat")
@on_and_off
def test_o_direct_leaves_nothing_in_the_page_cache(emulator, bucket, mount, on):
    data = noise(3 * MIB)
    bucket.put("f", data)
    path = mount(f"--experimental-o-direct={on}").path / "f"
    assert digest(path.read_bytes()) == digest(data)
    first = settled_counters(emulator).bytes_down
    assert digest(path.read_bytes()) == digest(data)
    # The kernel is free to drop a cached page here and there.
    assert (emulator.counters().bytes_down - first > len(data) / 2) == on


@pytest.mark.kinds("flat", "rapid")
@on_and_off
def test_strong_consistency_on_open(bucket, mount, on):
    bucket.put("f", b"old")
    path = mount(f"--strong-consistency-on-open={on}").path / "f"
    assert path.read_bytes() == b"old"
    bucket.put("f", b"newer")
    assert path.read_bytes() == (b"newer" if on else b"old")


@pytest.mark.kinds("flat", "rapid")
@pytest.mark.parametrize("rival", ["none", "replaces", "deletes"])
def test_strong_consistency_on_open_sees_past_a_draft_that_has_lost(bucket, mount, rival):
    bucket.put("f", b"old")
    path = mount("--strong-consistency-on-open").path / "f"
    fd = os.open(path, os.O_WRONLY)
    os.write(fd, b"our")
    if rival == "none":
        assert path.read_bytes() == b"our"
        os.close(fd)
        return
    if rival == "replaces":
        bucket.put("f", b"theirs")
        assert path.read_bytes() == b"theirs"
    else:
        bucket.delete("f")
        with fails_with(errno.ENOENT):
            path.read_bytes()
    with fails_with(errno.ESTALE):
        os.close(fd)


def test_a_refused_rmdir_ends_the_kernels_copy_of_the_listing(bucket, mount):
    bucket.put("d/", b"")
    directory = mount("--kernel-list-cache-ttl-secs=-1").path / "d"
    assert listing(directory) == []
    bucket.put("d/theirs", b"")
    assert listing(directory) == []
    with fails_with(errno.ENOTEMPTY):
        directory.rmdir()
    assert listing(directory) == ["theirs"]
