"""What is fetched ahead of a program that reads a set of small files in any order."""

import errno
import os
import random
import subprocess

import pytest
from harness.disk import Disk
from harness.mount import release_binary
from harness.process import wait_until
from support import KIB, MIB, fails_with, noise, settled_counters

pytestmark = pytest.mark.kinds("flat")
GUESSES_PER_READ = 16
SIZE = 300


def fill(bucket, count, dirs=4, suffix=".jpg", size=SIZE):
    """The files in a shuffled order."""
    numbers = random.Random(count).sample(range(count), count)
    files = {f"set/{number % dirs}/{number}{suffix}": noise(size, number) for number in numbers}
    bucket.put_many(files)
    return files


def walked(mounted):
    list(os.walk(mounted.path))
    return mounted.path


def read_all(root, files, names):
    for name in names:
        assert (root / name).read_bytes() == files[name]


def downloads(emulator):
    return settled_counters(emulator).requests["read"]


@pytest.mark.kinds("flat", "rapid")
@pytest.mark.parametrize("cached", [False, True])
def test_a_shuffled_set_is_fetched_ahead_once(emulator, bucket, mount, tmp_path, cached):
    files = fill(bucket, 240)
    fill(bucket, 100, suffix=".txt")
    root = walked(mount(*[f"--cache-dir={tmp_path}"] * cached))
    read_all(root, files, list(files)[:45])
    assert settled_counters(emulator).bytes_down == 240 * SIZE
    emulator.reset_counters()
    read_all(root, files, list(files)[45:])
    assert emulator.counters().bytes_down == 0


def test_one_worker_of_64_fetches_its_share_alone(emulator, bucket, mount):
    files = fill(bucket, 1920, dirs=12)
    read_all(walked(mount()), files, list(files)[::64])
    assert downloads(emulator) == 30


def test_a_reader_that_stops_leaves_at_most_16_files_for_each_late_read(emulator, bucket, mount):
    files = fill(bucket, 640, dirs=1)
    names, root = list(files), walked(mount())
    read_all(root, files, names[:39])
    assert downloads(emulator) == 39
    read_all(root, files, names[39:49])
    assert 49 < downloads(emulator) <= 49 + 10 * GUESSES_PER_READ
    assert emulator.counters().bytes_down <= (49 + 10 * GUESSES_PER_READ) * SIZE


def test_the_heads_of_all_files_cost_a_request_each_and_no_large_file_whole(
    emulator, bucket, mount
):
    small = fill(bucket, 60, dirs=2, size=20 * KIB)
    large = [f"set/0/large-{number}.jpg" for number in range(4)]
    for name in large:
        bucket.put_generated(name, 3 * MIB)
    names = random.Random(1).sample([*small, *large], 64)
    subprocess.run(["head", "-qc", "512", *names], cwd=walked(mount()), check=True,
                   capture_output=True, timeout=60)
    assert 64 <= downloads(emulator) <= 64 + len(large)
    assert emulator.counters().bytes_down <= 60 * 20 * KIB + 4 * MIB


def test_one_flag_turns_it_off(emulator, bucket, mount):
    files = fill(bucket, 100)
    read_all(walked(mount("--disable-guessing")), files, list(files)[:30])
    assert downloads(emulator) == 30


def test_a_class_with_a_retrieval_fee_is_left_alone(emulator, bucket, mount):
    files = fill(bucket, 100)
    for name in (cold := list(files)[50:]):
        bucket.put(name, files[name], storageClass="COLDLINE")
    read_all(walked(mount()), files, list(files)[:30])
    assert downloads(emulator) == len(files) - len(cold)


def test_wrong_bytes_in_a_guess_reach_the_reader_as_an_error(emulator, bucket, mount):
    files = fill(bucket, 100)
    damaged = list(files)[-1]
    emulator.add_fault("flip", op="read", name=damaged, after=5, times=None)
    root = walked(mount("--max-retry-sleep=10ms"))
    read_all(root, files, list(files)[:30])
    assert downloads(emulator) >= 100
    with fails_with(errno.EIO):
        (root / damaged).read_bytes()


def test_a_set_beyond_the_room_costs_no_extra_request(emulator, bucket, mount):
    files = fill(bucket, 160, dirs=1, size=64 * KIB)
    names = list(files)
    with Disk(8 * MIB) as disk, mount(f"--temp-dir={disk.path}") as mounted:
        read_all(walked(mounted), files, names[:30])
        assert downloads(emulator) == 30
        read_all(mounted.path, files, names[30:])
        assert downloads(emulator) == 160


def test_a_set_of_ten_times_the_memory_limit_is_fetched_within_it(emulator, bucket, mount):
    names = [f"set/{number}.bin" for number in random.Random(1).sample(range(320), 320)]
    for name in names:
        bucket.put_generated(name, MIB)
    mounted = mount("--memory-limit=32", binary=release_binary())
    root = walked(mounted)
    for name in names[:45]:
        (root / name).read_bytes()
    wait_until(lambda: emulator.counters().bytes_down == 320 * MIB, "the whole set", 60)
    assert (root / names[-1]).read_bytes() == bucket.get(names[-1])
    assert downloads(emulator) == 320
    assert mounted.peak_rss() <= 32 * MIB
