"""A commit under way gives way to an unlink or a truncation that makes it pointless."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.process import wait_until
from support import MIB, fails_with, opened
from writing import TIGHT, shell, visible

# Far more than any test could wait for.
ENDLESS = 1 << 40
UNCOMPOSED = "--parallel-uploads=false"


@pytest.fixture
def closing(emulator):
    """closing(path) makes a huge sparse file, and returns the future of its close once that is
    sending zeros."""
    with ThreadPoolExecutor() as threads:

        def start(path):
            fd = os.open(path, os.O_WRONLY | os.O_CREAT)
            os.pwrite(fd, b"head", 0)
            os.ftruncate(fd, ENDLESS)
            closed = threads.submit(os.close, fd)
            wait_until(lambda: emulator.counters().bytes_up > MIB, "the commit to begin")
            return closed

        yield start


@pytest.mark.kinds("flat", "rapid")
def test_unlink_does_not_wait_for_the_zeros(bucket, mount, closing):
    path = mount(TIGHT, UNCOMPOSED).path / "f"
    closed = closing(path)
    path.unlink()
    closed.result(timeout=60)
    assert visible(bucket) == []


@pytest.mark.parametrize("emptied", [False, True], ids=["truncate", "O_TRUNC"])
@pytest.mark.kinds("flat")
def test_what_a_truncation_leaves_is_committed_instead(bucket, mount, closing, tmp_path, emptied):
    path = mount(TIGHT, UNCOMPOSED, f"--write-back={tmp_path}/journal").path / "f"
    closed = closing(path)
    if emptied:
        os.close(os.open(path, os.O_WRONLY | os.O_TRUNC))
    else:
        os.truncate(path, 2)
    closed.result(timeout=60)
    wait_until(lambda: visible(bucket) == ["f"], "the commit")
    assert bucket.get("f") == (b"" if emptied else b"he")


@pytest.mark.parametrize("command, left", [
    ("truncate -s 2 f", b"he"), ("printf new > g; mv g f", b"new"),
    ("head -c 4 f > g; mv g f", b"head")])
@pytest.mark.kinds("flat")
def test_nor_do_the_usual_commands_wait(bucket, mount, closing, command, left):
    root = mount(TIGHT, UNCOMPOSED).path
    closed = closing(root / "f")
    shell(root, command)
    closed.result(timeout=60)
    assert bucket.get("f") == left


@pytest.mark.kinds("flat")
def test_so_does_the_commit_of_a_truncation_that_was_killed(emulator, bucket, mount):
    bucket.put("f", b"")
    path = mount(TIGHT, UNCOMPOSED).path / "f"
    program = f"import os; os.truncate('f', {ENDLESS})"
    with subprocess.Popen([sys.executable, "-Sc", program], cwd=path.parent) as caller:
        wait_until(lambda: emulator.counters().bytes_up > MIB, "the commit to begin")
        caller.kill()
    path.unlink()
    assert visible(bucket) == []


@pytest.mark.kinds("flat")
def test_the_commit_goes_on_if_the_unlink_is_refused(emulator, bucket, mount):
    bucket.put("f", b"old")
    path = mount(TIGHT, UNCOMPOSED).path / "f"
    emulator.add_fault("status", op="delete", name="f", status=403, times=None)
    emulator.add_fault("delay", op="resumable_start", ms=1000)
    fd = os.open(path, os.O_WRONLY | os.O_TRUNC)
    os.ftruncate(fd, 10 * MIB)
    with ThreadPoolExecutor() as threads:
        closed = threads.submit(os.close, fd)
        wait_until(lambda: emulator.counters().requests.get("resumable_start"), "the commit")
        with fails_with(errno.EACCES):
            path.unlink()
        closed.result(timeout=60)
    assert bucket.get("f") == bytes(10 * MIB)


@pytest.mark.kinds("flat")
def test_a_writer_does_not_join_a_commit_that_is_about_to_be_given_up(emulator, bucket, mount,
                                                                      tmp_path):
    bucket.put("f", b"old")
    mounted = mount(f"--temp-dir={tmp_path}")
    root = mounted.path
    emulator.add_fault("status", op="upload", name="^f$", status=403, times=None)
    emulator.configure(latency_ms=300)
    shell(root, "printf first > f")
    with opened(root / "f", os.O_WRONLY | os.O_APPEND) as fd:
        os.write(fd, b" and more")
        wait_until(lambda: list(tmp_path.glob("gcsfuse-*")), "the first draft to be saved", 30)
        emulator.clear_faults()
    assert (mounted.unmount(), bucket.get("f")) == (1, b"old and more")
