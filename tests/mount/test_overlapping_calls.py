"""Something else happens while a change is under way."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.process import wait_until
from support import digest, noise, opened
from writing import LARGE, created


@pytest.mark.kinds("flat", "hns")
def test_a_file_listed_while_it_is_being_copied_keeps_its_name(emulator, bucket, mount):
    bucket.put("d/source", b"data")
    root = mount("--metadata-cache-ttl-secs=1", "--metadata-cache-negative-ttl-secs=60").path
    emulator.add_fault("delay", op="rewrite", ms=400)
    with opened(root / "d/source", os.O_RDONLY) as source, created(root / "copy") as copy:
        with ThreadPoolExecutor() as pool:
            copied = pool.submit(os.copy_file_range, source, copy, 4)
            wait_until(lambda: emulator.counters().requests["rewrite"], "the copy to start")
            assert os.listdir(root / "d") == ["source"]
            assert copied.result() == 4
    time.sleep(1)  # for the kernel to ask again
    assert (root / "d/source").read_bytes() == b"data"


def test_a_commit_that_fails_after_its_caller_is_killed_is_saved(emulator, bucket, mount, tmp_path):
    mounted = mount(f"--temp-dir={tmp_path}")
    emulator.add_fault("status", op=bucket.upload_op, status=503, times=None)
    writer = subprocess.Popen(["tee", "f"], cwd=mounted.path, stdin=subprocess.PIPE)
    try:
        writer.stdin.write(b"data")
        writer.stdin.close()
        wait_until(lambda: emulator.counters().requests[bucket.upload_op], "the upload")
    finally:
        writer.kill()
    try:
        assert writer.wait(timeout=5) == -signal.SIGKILL
    finally:
        emulator.clear_faults()
        emulator.add_fault("status", op=bucket.upload_op, status=403, times=None)
    assert mounted.unmount() != 0
    assert [file.read_bytes() for file in tmp_path.glob("gcsfuse-unsaved-*")] == [b"data"]


@pytest.mark.parametrize("size", [10, LARGE], ids=["small", "large"])
def test_a_copy_over_a_file_is_not_published_before_its_close(bucket, mount, size):
    data = noise(size)
    bucket.put("source", data)
    bucket.put("f", b"old")
    mounted = mount()
    with created(mounted.path / "f") as copy:
        with opened(mounted.path / "source", os.O_RDONLY) as source:
            assert os.copy_file_range(source, copy, size) == size
        os.unlink(mounted.path / "source")
        assert bucket.get("f") == b"old"
        os.write(copy, b"more")
    assert digest(bucket.get("f")) == digest(data + b"more")
    assert mounted.unmount() == 0
    assert bucket.names() == ["f"]


def test_copying_a_replaced_file_works_by_the_second_try(bucket, mount):
    bucket.put("source", b"old")
    root = mount().path
    os.stat(root / "source")
    bucket.put("source", b"theirs")
    subprocess.run(["cp", "source", "first"], cwd=root, timeout=10)
    subprocess.run(["cp", "source", "second"], cwd=root, timeout=10, check=True)
    assert bucket.get("second") == b"theirs"
