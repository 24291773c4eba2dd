"""Writers stay within --memory-limit. Sanitizers would swamp it, so these run without."""

import os
import subprocess
from contextlib import ExitStack

import pytest
from harness.mount import release_binary
from support import MIB, digest, noise, together
from writing import TIGHT, created

LIMIT = 44


@pytest.fixture
def limited(mount, tmp_path):
    return mount(f"--memory-limit={LIMIT}", f"--temp-dir={tmp_path}", binary=release_binary())


def fill(path, mebibytes):
    command = ["dd", "if=/dev/zero", f"of={path}", "bs=1M", f"count={mebibytes}", "status=none"]
    subprocess.run(command, check=True)


def test_one_writer_of_ten_times_the_limit(bucket, limited):
    fill(limited.path / "f", 10 * LIMIT)
    assert int(bucket.stat("f")["size"]) == 10 * LIMIT * MIB
    assert limited.peak_rss() <= LIMIT * MIB


@pytest.mark.kinds("flat")
def test_thirty_two_writers_at_once(emulator, bucket, mount):
    names = [str(index) for index in range(32)]
    mounted = mount("--memory-limit=128", binary=release_binary())
    emulator.configure(model="regional")
    together(lambda name: fill(mounted.path / name, 8), names)
    assert {int(bucket.stat(name)["size"]) for name in names} == {8 * MIB}
    assert mounted.peak_rss() <= 128 * MIB


def test_a_file_written_backwards_spills(bucket, limited, tmp_path):
    data = noise(64 * MIB)
    with created(limited.path / "f") as fd:
        for offset in reversed(range(0, len(data), MIB)):
            os.pwrite(fd, data[offset:offset + MIB], offset)
    assert digest(bucket.get("f")) == digest(data)
    assert limited.peak_rss() <= LIMIT * MIB
    assert list(tmp_path.iterdir()) == []


def test_idle_writers_starve_nobody(bucket, limited):
    data = noise(2 * MIB)
    names = [str(index) for index in range(32)]
    bucket.put("read", data * 4)
    with ExitStack() as idle:
        for name in names:
            os.write(idle.enter_context(created(limited.path / name)), data)
        assert digest((limited.path / "read").read_bytes()) == digest(data * 4)
        fill(limited.path / "written", 8)
    assert {digest(bucket.get(name)) for name in names} == {digest(data)}
    assert limited.peak_rss() <= LIMIT * MIB


@pytest.mark.kinds("rapid")
def test_write_streams_are_capped_and_idle_ones_give_way(emulator, bucket, mount):
    names = [str(index) for index in range(300)]
    mounted = mount(TIGHT)
    with ExitStack() as files:
        fds = [files.enter_context(created(mounted.path / name)) for name in names]
        for _ in range(2):
            for name, fd in zip(names, fds):
                os.write(fd, name.encode())
            together(os.fsync, fds)
    # 192 idle and 12 busy, and some that have been closed but have yet to end.
    assert emulator.counters().peak_in_flight["bidi_write"] < 250
    assert [bucket.get(name) for name in names] == [name.encode() * 2 for name in names]
