"""Under load the data is right, memory and descriptors level off, and nothing is left held.

The sizes here suit `make check`. `make soak-load` sets the variables to the full ones.
"""

import json
import os
import random
import resource
import subprocess
import sys
from contextlib import ExitStack

import crowd
import mix
import pytest
from gauges import Gauges
from harness.mount import default_binary, release_binary
from harness.process import wait_until
from support import KIB, MIB, digest, noise, opened, together
from writing import TIGHT, created, visible

SEED = int(os.environ.get("LOAD_SEED", 1))
PROCESSES = int(os.environ.get("LOAD_PROCESSES", 16))
SECONDS = int(os.environ.get("LOAD_SECONDS", 1))
OPEN_FILES = int(os.environ.get("LOAD_OPEN_FILES", 100))
RSYNC_FILES = int(os.environ.get("LOAD_RSYNC_FILES", 50))
SCATTERED_MIB = int(os.environ.get("LOAD_SCATTERED_MIB", 2))
MIXES = int(os.environ.get("LOAD_MIXES", 1))
LIMIT = int(os.environ.get("LOAD_MEMORY_LIMIT", 64))

RSYNCS = 10
# Inodes that the kernel holds are outside the limit.
INODE_COST = KIB
# A connection for every 2 MiB of the limit, and as many for the event loops and libraries.
MOST_DESCRIPTORS = LIMIT
PATIENCE = 100 + 2 * SECONDS + (OPEN_FILES + RSYNC_FILES) // 10 + SCATTERED_MIB

pytestmark = [pytest.mark.kinds("flat", "rapid"), pytest.mark.timeout(PATIENCE + 20)]


@pytest.fixture(params=["release", "sanitized"])
def build(request):
    """Sanitizers swamp the resident size, so only the release build has that judged."""
    return request.param


@pytest.fixture
def gauges(mount, build, tmp_path):
    print(f"repeat with LOAD_SEED={SEED}")
    (tmp_path / "spill").mkdir()
    binary = release_binary() if build == "release" else default_binary()
    flags = f"--memory-limit={LIMIT}", f"--temp-dir={tmp_path / 'spill'}"
    return Gauges(mount, *flags, binary=binary, timeout=PATIENCE)


def assert_bounded(gauges, build, inodes=0):
    print(gauges.summary())
    gauges.assert_at_rest()
    assert max(sample.descriptors for sample in gauges.history) <= MOST_DESCRIPTORS
    gauges.assert_level("descriptors")
    if build == "release":
        assert gauges.mounted.peak_rss() <= LIMIT * MIB + inodes * INODE_COST


def assert_holds(bucket, digests):
    """The bucket has just these files, and no part of an upload."""
    assert {name for name in visible(bucket) if not name.endswith("/")} == digests.keys()
    for name, expected in digests.items():
        assert digest(bucket.get(name)) == tuple(expected), name
    wait_until(lambda: bucket.names() == visible(bucket), "parts to be deleted", 30)


def test_a_crowd_of_readers_and_writers(bucket, gauges, build, tmp_path):
    shared = crowd.shared_content(SEED)
    bucket.put_many(shared)
    arguments = map(str, (gauges.path, PROCESSES, SECONDS, SEED, tmp_path))
    with gauges.recording():
        subprocess.run([sys.executable, crowd.__file__, *arguments], check=True, timeout=PATIENCE)

    reports = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert len(reports) == PROCESSES
    print(f"{sum(report['operations'] for report in reports)} operations")
    assert_bounded(gauges, build)
    if build == "release":
        gauges.assert_level("resident")
    digests = {name: digest(data) for name, data in shared.items()}
    for report in reports:
        digests |= report["files"]
    assert_holds(bucket, digests)


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], OPEN_FILES + 100), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_many_open_files(bucket, gauges, build, many_descriptors):
    """Half are being read and half written, and every other one of those has been synced."""
    numbers = range(OPEN_FILES // 2)
    old = {f"old/{number}": noise(8 * KIB, f"{SEED} old {number}") for number in numbers}
    new = {f"new/{number}": noise(2 * KIB, f"{SEED} new {number}") for number in numbers}
    bucket.put_many(old)
    (gauges.path / "new").mkdir()
    with gauges.recording(), ExitStack() as files:
        readers = {name: files.enter_context(opened(gauges.path / name)) for name in old}
        writers = {name: files.enter_context(created(gauges.path / name)) for name in new}
        for half in (0, 1):
            for number, (name, fd) in enumerate(writers.items()):
                assert os.write(fd, new[name][half * KIB:][:KIB]) == KIB
                if half == 0 and number % 2:
                    os.fsync(fd)
            for name, fd in readers.items():
                assert os.read(fd, 4 * KIB) == old[name][half * 4 * KIB:][:4 * KIB], name
    assert_bounded(gauges, build, OPEN_FILES)
    assert_holds(bucket, {name: digest(data) for name, data in (old | new).items()})


def test_rsync_of_a_tree(bucket, gauges, build, tmp_path):
    dice = random.Random(SEED)
    digests = {}
    for number in range(RSYNC_FILES):
        name = f"{number % RSYNCS}/{number // (50 * RSYNCS)}/{number}"
        data = dice.randbytes(dice.randrange(4 * KIB))
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(data)
        digests[name] = digest(data)

    def rsync(part):
        argv = ["rsync", "--archive", "--omit-dir-times", "--itemize-changes"]
        argv += [f"{tmp_path}/tree/{part}", f"{gauges.path}/"]
        return subprocess.check_output(argv, text=True, timeout=PATIENCE)

    with gauges.recording():
        together(rsync, range(RSYNCS))
        again = rsync("")
    assert [line for line in again.splitlines() if line[1] == "f"] == []
    assert_bounded(gauges, build, RSYNC_FILES)
    assert_holds(bucket, digests)


def test_a_file_written_in_random_pages_at_the_lowest_limit(bucket, mount):
    print(f"repeat with LOAD_SEED={SEED}")
    dice = random.Random(SEED)
    data = b"".join(dice.randbytes(MIB) for _ in range(SCATTERED_MIB))
    offsets = range(0, len(data), 4 * KIB)
    gauges = Gauges(mount, TIGHT, binary=release_binary(), timeout=PATIENCE)
    with gauges.recording(), created(gauges.path / "f") as fd:
        for offset in dice.sample(offsets, len(offsets)):
            os.pwrite(fd, data[offset:offset + 4 * KIB], offset)
    print(gauges.summary())
    gauges.assert_at_rest()
    assert gauges.mounted.peak_rss() <= 32 * MIB
    assert_holds(bucket, {"f": digest(data)})


@pytest.mark.parametrize("number", range(MIXES))
def test_no_caller_starves_in_a_mixed_load(emulator, bucket, mount, tmp_path, number):
    load = mix.Mix(bucket, random.Random(f"{SEED} {number} {bucket.kind}"), tmp_path)
    print(f"repeat with LOAD_SEED={SEED}: {load}")
    emulator.configure(latency_ms=load.latency_ms)
    mounted = mount(*load.flags, timeout=PATIENCE)
    longest = load.run(mounted)
    print("longest waits:", {name: round(seconds, 2) for name, seconds in longest.items()})
    assert mounted.unmount() == 0
    for name, data in load.written.items():
        assert digest(bucket.get(name)) == digest(data), name
