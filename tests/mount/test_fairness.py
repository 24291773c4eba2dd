"""No crowd of callers, and no slow disk, keeps another kind of caller waiting."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from harness.process import wait_until
from seeds import SOAK
from support import KIB, MIB, digest, noise, opened, together
from writing import TIGHT, created

pytestmark = pytest.mark.kinds("flat")

PATIENCE = 10


@contextmanager
def commands(argvs):
    """Runs them all until the end of the block."""
    processes = []
    try:
        for argv in argvs:
            processes.append(subprocess.Popen(argv, stdout=subprocess.DEVNULL))
        yield processes
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.wait(PATIENCE)


def run(*argv, data=None):
    done = subprocess.run(argv, input=data, capture_output=True, check=True, timeout=PATIENCE)
    return done.stdout


def write(path, data, *operands):
    run("dd", f"of={path}", "bs=1M", "iflag=fullblock", *operands, data=data)


def in_flight(emulator, op):
    return emulator.counters().in_flight[op]


def endless_readers(bucket, root, count):
    for index in range(count):
        bucket.put_generated(f"large-{index}", 512 * MIB, period=MIB)
    return commands(["cat", root / f"large-{index}"] for index in range(count))


@pytest.mark.parametrize("limit, readers", [(44, 16), (512, 170)] if SOAK else [(44, 16)])
def test_every_kind_of_call_gets_past_readers_that_fill_the_pool(emulator, bucket, mount, limit,
                                                                 readers):
    data = noise(12 * MIB)
    bucket.put("edited", data[:3 * MIB])
    bucket.put("small", b"small")
    root = mount(f"--memory-limit={limit}").path
    emulator.add_fault("delay", op="read", name="^large", times=None, ms=150)
    with endless_readers(bucket, root, readers) as cats:
        wait_until(lambda: emulator.counters().bytes_down > limit * MIB, "the pool to fill", 30)
        write(root / "tiny", b"hi")
        write(root / "long", data)
        write(root / "edited", b"hi", "conv=notrunc")
        run("mv", root / "small", root / "moved")
        assert run("cat", root / "moved") == b"small"
        assert all(cat.poll() is None for cat in cats)
    assert bucket.get("tiny") == b"hi"
    assert digest(bucket.get("long")) == digest(data)
    assert digest(bucket.get("edited")) == digest(b"hi" + data[2:3 * MIB])


def test_downloads_that_hold_every_connection_hold_up_nothing_else(emulator, bucket, mount):
    names = [f"slow-{index}" for index in range(0, 60, 2)]
    bucket.put_many({name: bytes(MIB) for name in names})
    # With no reply yet to judge by, none of these is given up as stalled.
    emulator.add_fault("delay", op="read", times=None, ms=60_000)
    root = mount(TIGHT).path
    with commands(["cat", root / name] for name in names):
        wait_until(lambda: in_flight(emulator, "read") >= 6, "the reads")
        write(root / "new", b"hi")
        run("mkdir", root / "dir")
        assert b"new" in run("ls", root)
        assert emulator.counters().bytes_down == 0
    assert bucket.get("new") == b"hi"


def test_uploads_that_hold_every_connection_hold_up_no_reader(emulator, bucket, mount):
    bucket.put("old", b"old")
    emulator.add_fault("stall", op="upload", times=None)
    mounted = mount(TIGHT)
    with commands(["touch", mounted.path / str(index)] for index in range(16)):
        wait_until(lambda: in_flight(emulator, "upload") >= 12, "the uploads")
        try:
            assert run("cat", mounted.path / "old") == b"old"
        finally:
            mounted.kill()


def test_a_crowd_that_syncs_one_file_holds_up_no_other(emulator, bucket, mount):
    emulator.add_fault("status", op="upload", name="^busy", times=None)
    root = mount(TIGHT).path
    with created(root / "busy") as fd, ThreadPoolExecutor(40) as threads:
        os.write(fd, b"busy")
        syncs = [threads.submit(run, "sync", root / "busy") for _ in range(40)]
        try:
            wait_until(lambda: emulator.counters().requests["upload"] > 2, "the commit to fail")
            write(root / "other", b"other")
        finally:
            emulator.clear_faults()
        assert [sync.result() for sync in syncs] == [b""] * 40


def test_a_write_that_waits_for_the_disk_holds_up_nothing_else(emulator, bucket, mount):
    data = noise(MIB)
    bucket.put("old", b"old")
    emulator.create_bucket("disk")
    disk = mount(source="disk")
    mounted = mount("--write-global-max-blocks=0", f"--temp-dir={disk.path}")
    with created(mounted.path / "new") as fd, ThreadPoolExecutor(1) as thread:
        os.write(fd, data)
        os.kill(disk.pid, signal.SIGSTOP)
        try:
            writing = thread.submit(os.write, fd, data)
            with pytest.raises(TimeoutError):
                writing.result(0.3)
            assert run("cat", mounted.path / "old") == b"old"
            assert not writing.done()
        finally:
            os.kill(disk.pid, signal.SIGCONT)
        assert writing.result() == MIB
    assert digest(bucket.get("new")) == digest(data * 2)


def test_calls_that_had_to_wait_for_a_place_are_made_once(emulator, bucket, mount, tmp_path):
    files = {f"{index}/old": noise(300 * KIB, index) for index in range(60)}
    bucket.put_many(files)
    root = mount(TIGHT, f"--temp-dir={tmp_path}").path
    emulator.configure(latency_ms=10)

    def copy(name):
        with ExitStack() as stack:
            source = stack.enter_context(opened(root / name))
            target = stack.enter_context(created(root / f"{name}.copy"))
            while piece := os.read(source, 140 * KIB):
                assert os.write(target, piece) == len(piece)

    together(copy, files)
    assert all(bucket.get(f"{name}.copy") == data for name, data in files.items())
    assert emulator.counters().requests["upload"] == len(files)
