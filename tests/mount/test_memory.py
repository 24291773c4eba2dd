"""--memory-limit bounds the resident size. Sanitizers would swamp it, so these run without."""

import os
import subprocess
from contextlib import ExitStack

import pytest
from harness.mount import release_binary
from support import MIB, opened, together

LIMIT = 44


@pytest.fixture
def limited(mount):
    return mount(f"--memory-limit={LIMIT}", binary=release_binary())


def cat(path):
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)


def test_one_reader_of_a_file_far_larger_than_the_limit(emulator, bucket, limited):
    bucket.put_generated("f", 400 * MIB)
    cat(limited.path / "f")
    assert emulator.counters().bytes_down >= 400 * MIB
    assert limited.peak_rss() <= LIMIT * MIB


def test_many_readers_at_once(emulator, bucket, limited):
    names = [str(index) for index in range(24)]
    for name in names:
        bucket.put_generated(name, 8 * MIB)
    emulator.configure(model="regional")
    together(cat, [limited.path / name for name in names])
    assert limited.peak_rss() <= LIMIT * MIB


def test_idle_handles_do_not_starve_a_reader(bucket, limited):
    names = [str(index) for index in range(16)]
    for name in names:
        bucket.put_generated(name, 12 * MIB)
    with ExitStack() as idle:
        for name in names:
            fd = idle.enter_context(opened(limited.path / name))
            assert len(os.read(fd, 4 * MIB)) == 4 * MIB
        cat(limited.path / names[0])
    assert limited.peak_rss() <= LIMIT * MIB
