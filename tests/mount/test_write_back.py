"""--write-back: what is acknowledged reaches the bucket, now or at the next mount."""

import errno
import os
import random
import shutil
import signal
import stat
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness.process import wait_until
from journaling import CHANGES, files_of, files_under, stall_changes, sync
from support import KIB, MIB, fails_with, listing, noise, opened
from watching import Watched

SAMPLE = Path(__file__).parents[1] / "released/journal-v1"

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def start(mount, journal):
    return lambda *flags: mount(f"--write-back={journal}", *flags)


@pytest.fixture
def sample(journal, emulator, bucket):
    """The sample's journal file, for this endpoint and these generations."""
    shutil.copytree(SAMPLE, journal)
    bucket.put_many({"old": b"x", "source": b"abc"})
    path = journal / "journal-00000007"
    text = path.read_text().replace('"ENDPOINT"', f'"{emulator.url}"')
    for name, key in (("old", '"replaces":1001'), ("source", '"source":1002')):
        text = text.replace(key, f"{key[:-4]}{bucket.stat(name)['generation']}")
    path.write_text(text)
    return path


@pytest.mark.kinds("flat", "hns")
@pytest.mark.parametrize("acted", [False, True], ids=["unsent", "sent-but-not-noted"])
def test_changes_need_no_answer_and_outlive_the_daemon(start, bucket, emulator, journal, acted):
    bucket.put_many({"gone": b"1", "from": b"2", "over": b"3", "again": b"4"})
    mounted = start("--metadata-cache-ttl-secs=0", "--metadata-cache-negative-ttl-secs=0")
    root = mounted.path
    stall_changes(emulator, acted=acted)
    (root / "d/e").mkdir(parents=True)
    (root / "d/e/new").write_bytes(b"5")
    (root / "over").write_bytes(b"6")
    (root / "gone").unlink()
    (root / "again").unlink()
    (root / "again").write_bytes(b"7")
    assert files_under(root) == {"from": b"2", "over": b"6", "again": b"7", "d/e/new": b"5"}
    (root / "from").rename(root / "to")
    assert listing(root) == ["again", "d", "over", "to"]
    assert not (root / "gone").exists()
    if acted:
        wait_until(lambda: bucket.stat("to") and bucket.get("over") == b"6", "the changes")
    mounted.kill()
    emulator.clear_faults()
    mounted = start()
    assert files_of(bucket) == {"to": b"2", "over": b"6", "again": b"7", "d/e/new": b"5"}
    assert mounted.unmount() == 0
    assert len(listing(journal)) == 1


def test_a_file_that_is_dressed_and_renamed_takes_one_upload(start, bucket, emulator):
    bucket.put("f", b"old", metadata={"theirs": "1"})
    root = start().path
    # Nothing leaves before its directory has been made.
    emulator.add_fault("delay", op="upload", name="d/$", ms=700)
    (root / "d").mkdir()
    (root / "d/tmp").write_bytes(b"new")
    (root / "d/tmp").chmod(0o600)
    os.utime(root / "d/tmp", (5, 5))
    (root / "d/junk").write_bytes(b"junk")
    (root / "d/junk").unlink()
    (root / "d/tmp").rename(root / "f")
    sync(root)
    assert files_of(bucket) == {"f": b"new"}
    metadata = bucket.stat("f")["metadata"]
    assert metadata["goog-reserved-posix-mode"] == "600" and "theirs" not in metadata
    assert metadata["goog-reserved-file-mtime"] == "5"
    assert [r["op"] for r in emulator.requests() if r["op"] in CHANGES] == ["upload"] * 2


def test_a_name_stays_hidden_until_its_deletion_is_done(start, bucket, emulator):
    bucket.put("f", b"old")
    mounted = start()
    stall_changes(emulator)
    (mounted.path / "f").unlink()
    (mounted.path / "f").write_bytes(b"new")
    (mounted.path / "f").unlink()
    assert listing(mounted.path) == []
    mounted.kill()


@pytest.mark.kinds("flat", "hns", "rapid")
def test_fsync_and_unmounting_mean_in_the_bucket(start, bucket):
    mounted = start()
    (mounted.path / "d").mkdir()
    (mounted.path / "d/a").write_bytes(b"a")
    sync(mounted.path / "d/a")
    assert files_of(bucket) == {"d/a": b"a"}
    (mounted.path / "d/a").rename(mounted.path / "d/b")
    (mounted.path / "d/a").write_bytes(b"c")
    (mounted.path / "d").rename(mounted.path / "e")
    (mounted.path / "e/b").unlink()
    (mounted.path / "last").mkdir()
    assert mounted.unmount() == 0
    assert files_of(bucket) == {"e/a": b"c"}
    assert "Writing back: " in mounted.log()


def test_a_large_file_is_committed_by_its_close(start, bucket):
    (start().path / "big").write_bytes(bytes(17 * MIB))
    assert bucket.stat("big")["size"] == str(17 * MIB)


def test_a_conflict_keeps_our_copy_and_is_reported(start, bucket, emulator, journal):
    mounted = start()
    with opened(mounted.path / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"ours")
        bucket.put("f", b"theirs")
    with fails_with(errno.EIO):
        sync(mounted.path)
    sync(mounted.path)
    assert mounted.unmount() == 1
    (kept,) = journal.glob("kept-*")
    assert (kept.read_bytes(), bucket.get("f")) == (b"ours", b"theirs")
    assert str(kept) in mounted.log()


def test_what_a_signal_cuts_short_stays_in_the_journal(start, bucket, emulator):
    mounted = start()
    stall_changes(emulator)
    (mounted.path / "f").write_bytes(b"ours")
    os.kill(mounted.pid, signal.SIGTERM)
    wait_until(lambda: "Writing back: " in mounted.log(), "the drain")
    os.kill(mounted.pid, signal.SIGTERM)
    assert mounted.wait() == 1
    assert "stay in the journal" in mounted.log()
    emulator.clear_faults()
    start()
    assert files_of(bucket) == {"f": b"ours"}


def test_a_rename_by_copying_is_finished_after_a_crash(start, bucket, emulator):
    bucket.put("from", b"old")
    mounted = start("--enable-atomic-rename-object=false")
    emulator.add_fault("stall", op="delete", times=None)
    (mounted.path / "from").rename(mounted.path / "to")
    (mounted.path / "from").write_bytes(b"new")
    wait_until(lambda: bucket.stat("to"), "the copy")
    mounted.kill()
    emulator.clear_faults()
    assert start().unmount() == 0
    assert files_of(bucket) == {"from": b"new", "to": b"old"}


def test_the_backlog_counts_as_unsent(start, emulator):
    watched = Watched(start)
    emulator.add_fault("delay", op="upload", name="d/$", ms=1000)
    (watched.path / "d").mkdir()
    (watched.path / "d/f").write_bytes(bytes(3000))
    with opened(watched.path / "d/f", os.O_WRONLY | os.O_TRUNC) as fd:
        os.write(fd, bytes(500))
        assert watched["gcsfuse_unsent_bytes"] == 3500
    assert watched["gcsfuse_unsent_bytes"] == 500
    with opened(watched.path / "d/f"):
        sync(watched.path)
        assert watched["gcsfuse_unsent_bytes"] == 0


def test_a_full_backlog_makes_callers_wait(start, bucket, emulator, journal):
    root = start("--memory-limit=32").path
    emulator.add_fault("delay", op="upload", name="d/$", ms=1500)
    (root / "d").mkdir()
    for index in range(200):
        (root / f"d/{index}").write_bytes(b"x")
        assert len(list(journal.glob("content-*"))) < 150
    sync(root)
    assert len(files_of(bucket)) == 200


def test_the_journal_is_compacted(start, journal):
    root = start().path
    for index in range(100):
        with opened(root / "f", os.O_WRONLY | os.O_CREAT) as fd:
            os.setxattr(fd, "user.padding", b"x" * 7000)
        (root / "f").unlink()
    (file,) = journal.glob("journal-*")
    assert file.stat().st_size < 300 * KIB


def test_the_sample_is_replayed(sample, start, bucket):
    mounted = start()
    assert bucket.names() == ["notes/", "notes/moved", "notes/today"]
    assert bucket.get("notes/today") == b"Written before the crash.\n"
    assert stat.S_IMODE((mounted.path / "notes/today").stat().st_mode) == 0o600
    assert "torn last line" in mounted.log()


def test_damaged_content_is_not_uploaded(sample, start, bucket, journal):
    next(journal.glob("content-*")).write_bytes(bytes(26))
    mounted = start()
    assert mounted.unmount() == 1
    assert "damaged" in mounted.log() and not bucket.stat("notes/today")


def test_a_denied_replay_loses_nothing(sample, start, mount_error, emulator, bucket, journal):
    emulator.add_fault("status", op="upload", times=None, status=403)
    assert "cannot replay" in mount_error(f"--write-back={journal}")
    emulator.clear_faults()
    start()
    assert bucket.names() == ["notes/", "notes/moved", "notes/today"]


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ('journal":1', 'journal":2', "version 2"),
        ("test-bucket", "another", 'bucket "another"'),
        ('"prefix":""', '"prefix":"p/"', 'prefix "p/"'),
        ("http://", "https://", "endpoint"),
        ('"op":"done"', '"op":', "line 6"),
        ('"content":"5d0', '"content":"../', "line 3"),
        pytest.param("finished", "x" * 200_000, "line 5", id="long-line"),
    ],
)
def test_an_unfit_journal_is_left_alone(sample, mount_error, journal, old, new, complaint):
    sample.write_text(sample.read_text().replace(old, new))
    before = files_under(journal)
    line = mount_error(f"--write-back={journal}")
    assert complaint in line and str(sample) in line
    assert files_under(journal) == before


def test_unusable_places_are_refused(start, mount_error, journal, tmp_path):
    flag = f"--write-back={journal}"
    assert "inside the mount point" in mount_error(flag, path=tmp_path)
    assert "one bucket" in mount_error(flag, source="_")
    assert "read-only" in mount_error(flag, "-o", "ro")
    start()
    assert "in use" in mount_error(flag)


@pytest.mark.kinds("flat", "hns", "rapid")
def test_tar_and_rm(start, bucket, tmp_path):
    for index in range(30):
        path = tmp_path / f"tree/{index % 3}/{index % 2}/{index}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(noise(index * 9000, index))
    root = start().path
    script = f"tar c -C {tmp_path}/tree . | tar x -C {root} && sync {root}"
    subprocess.run(script, shell=True, check=True, timeout=30)
    assert files_of(bucket) == files_under(tmp_path / "tree")
    subprocess.run(f"rm -r {root}/*", shell=True, check=True, timeout=30)
    assert bucket.names() == []


def check_view(root, files):
    names = [f"{dir}{leaf}" for dir in ("", "d/") for leaf in os.listdir(root / dir) if leaf != "d"]
    assert sorted(names) == sorted(files)
    assert {name: (root / name).read_bytes() for name in names} == files


def next_step(rng, files):
    """A random operation, and the files that it leaves."""
    name, other = rng.sample([f"{dir}{leaf}" for dir in ("", "d/") for leaf in "uvwxyz"], 2)
    rest = {key: value for key, value in files.items() if key != name}
    data = rng.randbytes(rng.randrange(1, 3000))
    kind = rng.randrange(7) if name in files else 0
    if kind == 1:
        return lambda root: (root / name).unlink(), rest
    if kind in (2, 3):
        return lambda root: (root / name).rename(root / other), {**rest, other: files[name]}
    if kind == 4:
        return lambda root: os.utime(root / name, (len(data), len(data))), files
    if kind == 6:
        return lambda root: check_view(root, files), files
    if kind == 5:
        return lambda root: sync(root / name), files
    return lambda root: (root / name).write_bytes(data), {**rest, name: data}


@pytest.mark.parametrize("seed", range(6))
def test_no_kill_loses_what_was_acknowledged(start, bucket, emulator, seed):
    rng = random.Random(seed)
    bucket.put("d/", b"")
    files = {}
    mounted = start()
    for _ in range(5):
        emulator.add_fault("delay", op=CHANGES, times=None, ms=10, acted=bool(seed % 2))
        killer = threading.Timer(rng.uniform(0.02, 0.3), os.kill, (mounted.pid, signal.SIGKILL))
        killer.start()
        with pytest.raises(OSError) as failure:
            while True:
                step, after = next_step(rng, files)
                step(mounted.path)
                files = after
        killer.join()
        assert failure.value.errno in (errno.ENOTCONN, errno.ECONNABORTED)
        assert "Cannot" not in mounted.log()
        mounted.kill()
        time.sleep(0.03)  # for requests that the emulator is still holding
        emulator.clear_faults()
        mounted = start()
        assert files_of(bucket) in (files, after)
        files = files_of(bucket)
