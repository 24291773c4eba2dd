"""When a file is published, and what becomes of it when something fails."""

import errno
import os
import signal
import subprocess

import pytest
from harness.process import wait_until
from support import MIB, digest, fails_with, noise, opened
from writing import LARGE, TIGHT, contents, created, shell, visible


def abandon(fd):
    """Closes a descriptor whose daemon has gone."""
    with fails_with(errno.ENOTCONN):
        os.close(fd)


def deny_everything(emulator):
    emulator.add_fault("status", status=403, times=None)


@pytest.fixture
def small_disk(tmp_path):
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    subprocess.run([*as_root, "mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path],
                   check=True)
    yield tmp_path
    subprocess.run([*as_root, "umount", "--lazy", tmp_path], check=True)


def test_fsync_survives_a_killed_daemon(bucket, mount):
    data = noise(40 * MIB)
    mounted = mount()
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_CREAT)
    assert os.write(fd, data) == len(data)
    os.fsync(fd)
    mounted.kill()
    abandon(fd)
    assert digest(bucket.get("f")) == digest(data)


def test_a_crash_during_an_overwrite_leaves_the_old_object(bucket, mount):
    bucket.put("f", b"old")
    mounted = mount(TIGHT)
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_TRUNC)
    os.write(fd, noise(LARGE))
    mounted.kill()
    abandon(fd)
    assert contents(bucket) == {"f": b"old"}
    assert os.listdir(mount().path) == ["f"]


def test_fsync_of_a_directory_waits_for_the_commits_under_it(emulator, bucket, mount):
    bucket.put("d/f", b"old")
    root = mount().path
    emulator.configure(latency_ms=100)
    # A bare truncation is committed after close has returned.
    os.close(os.open(root / "d/f", os.O_WRONLY | os.O_TRUNC))
    wait_until(lambda: emulator.counters().requests[bucket.upload_op], "the commit to start")
    with opened(root / "d") as fd:
        os.fsync(fd)
    assert emulator.counters().in_flight[bucket.upload_op] == 0
    assert bucket.get("d/f") == b""


def test_a_forked_child_publishes_nothing(bucket, mount):
    with created(mount().path / "f") as fd:
        os.write(fd, b"first ")
        subprocess.run(["true"], pass_fds=[fd], check=True)
        assert bucket.names() == []
        os.write(fd, b"second")
    assert bucket.get("f") == b"first second"


def test_a_redirection_does_not_first_empty_the_object(bucket, mount):
    bucket.put("f", b"old")
    script = "(echo started >&2; read -r; echo new) > f"
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["bash", "-c", script], cwd=mount().path, **pipes) as command:
        assert command.stderr.readline() == b"started\n"
        assert bucket.get("f") == b"old"
        command.communicate(b"\n")
    assert bucket.get("f") == b"new\n"


def test_a_redirection_to_a_new_name_first_publishes_it_empty(bucket, mount):
    with created(mount().path / "f") as fd:
        os.close(os.dup(fd))
        assert contents(bucket) == {"f": b""}


def test_a_child_that_writes_publishes_at_its_exit(bucket, mount):
    with created(mount().path / "f") as fd:
        subprocess.run(["echo", "child"], stdout=fd, check=True)
        assert bucket.get("f") == b"child\n"


def test_unmounting_commits_what_close_left(emulator, bucket, mount):
    bucket.put("f", b"old")
    mounted = mount()
    emulator.configure(latency_ms=100)
    shell(mounted.path, ": > f")
    assert mounted.unmount() == 0
    assert bucket.get("f") == b""


def test_a_signal_commits_open_files(bucket, mount):
    mounted = mount()
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"unsent")
    os.kill(mounted.pid, signal.SIGTERM)
    wait_until(lambda: bucket.stat("f"), "the commit")
    assert bucket.get("f") == b"unsent"
    os.write(fd, b" and later")
    os.close(fd)
    assert mounted.wait() == 0
    assert bucket.get("f") == b"unsent and later"


def test_what_cannot_be_sent_is_saved_and_the_status_says_so(emulator, bucket, mount, tmp_path):
    mounted = mount(f"--temp-dir={tmp_path}")
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"unsent")
    deny_everything(emulator)
    os.kill(mounted.pid, signal.SIGTERM)
    wait_until(lambda: not mounted.is_mounted(), "the unmount")
    os.kill(mounted.pid, signal.SIGTERM)  # The second does not wait for open files.
    assert mounted.wait() > 0
    abandon(fd)
    [about, saved] = sorted(tmp_path.iterdir())
    assert saved.read_bytes() == b"unsent"
    assert (saved.stat().st_mode | about.stat().st_mode) & 0o077 == 0
    assert str(saved) in mounted.log()


def test_a_failed_fsync_can_be_repeated(emulator, bucket, mount):
    with created(mount().path / "f") as fd:
        os.write(fd, b"data")
        deny_everything(emulator)
        with fails_with(errno.EACCES):
            os.fsync(fd)
        emulator.clear_faults()
        os.fsync(fd)
        assert bucket.get("f") == b"data"


def test_a_failed_close_says_so_and_leaves_the_old_object(emulator, bucket, mount, tmp_path):
    bucket.put("f", b"old")
    mounted = mount(f"--temp-dir={tmp_path}")
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_TRUNC)
    os.write(fd, b"new data")
    deny_everything(emulator)
    with fails_with(errno.EACCES):
        os.close(fd)
    assert mounted.unmount() == 0
    assert bucket.get("f") == b"old"
    assert b"new data" in [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]


def test_a_full_temp_dir_gives_enospc_and_leaves_the_old_object(bucket, small_disk, mount):
    generation = bucket.put_generated("f", 48 * MIB)["generation"]
    mounted = mount(TIGHT, f"--temp-dir={small_disk}")
    fd = os.open(mounted.path / "f", os.O_WRONLY)
    try:
        with fails_with(errno.ENOSPC):
            for offset in reversed(range(0, 48 * MIB, MIB)):
                os.pwrite(fd, bytes(MIB - 1), offset)
        assert bucket.stat("f")["generation"] == generation
    finally:
        mounted.kill()
        abandon(fd)
    assert visible(bucket) == ["f"]


def test_a_writer_waiting_on_a_dead_server_can_be_killed(emulator, bucket, mount):
    bucket.put("f", b"old")
    root = mount(timeout=30).path
    emulator.add_fault("status", op=bucket.upload_op, status=503, times=None)
    writer = subprocess.Popen(["dd", "if=/dev/zero", "of=f", "bs=4", "count=1"], cwd=root)
    try:
        wait_until(lambda: emulator.counters().requests[bucket.upload_op], "the upload")
    finally:
        writer.kill()
    try:
        assert writer.wait(timeout=5) == -signal.SIGKILL
    finally:
        emulator.clear_faults()
    wait_until(lambda: bucket.get("f") == bytes(4), "the commit to carry on")
