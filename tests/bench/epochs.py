"""Times the disk cache: a second epoch over small files, and what filling it costs a first read."""

import argparse
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.clients import CLIENTS, OURS, Setting
from bench.measure import BUCKET, DAEMON_ALLOWANCE, WorkloadError, _warm_memory
from bench.patterns import KIB, MIB
from emulator.client import Emulator
from harness import network
from harness.mount import release_binary

FILE_SIZE = 8 * KIB
PEER = "gcsfuse-tuned"
TARGET_SPEEDUP = 2
TARGET_FILLING_COST = 0.1


def drop_pages(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    finally:
        os.close(fd)


def drop_pages_under(directory: Path) -> None:
    def flush_and_drop(path: Path) -> None:
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
        drop_pages(path)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(flush_and_drop, filter(Path.is_file, directory.rglob("*"))))


def epoch(root: Path, files: dict[str, bytes], seed: int) -> float:
    """Lists the files, as a data loader does, and reads them shuffled."""
    start = time.perf_counter()
    names = [f"d/{name}" for name in sorted(os.listdir(root / "d"))]
    random.Random(seed).shuffle(names)
    if sum((root / name).read_bytes() == files[name] for name in names) != len(files):
        raise WorkloadError("it read wrong bytes")
    return time.perf_counter() - start


def with_cache(setting: Setting) -> Setting:
    flags = (f"--cache-dir={setting.cache_dir}", "--metadata-cache-ttl-secs=-1")
    return replace(setting, our_flags=flags)


def second_epoch(
    emulator: Emulator, client: str, setting: Setting, files: dict[str, bytes]
) -> float:
    """Both epochs share a mount, since gcsfuse forgets its cache when it exits."""
    with CLIENTS[client](with_cache(setting)) as mount:
        emulator.configure(model="none")
        epoch(mount.path, files, seed=1)
        for name in files:
            drop_pages(mount.path / name)
        drop_pages_under(setting.cache_dir)
        emulator.configure(model="regional")
        emulator.reset_counters()
        seconds = epoch(mount.path, files, seed=2)
        counters = emulator.counters()
    print(f"second epoch, {client}: {seconds:.2f} s, {counters.total} requests, "
          f"{counters.bytes_down} bytes downloaded", flush=True)
    return seconds


def compare_epochs(emulator: Emulator, setting: Setting, count: int) -> None:
    files = {f"d/{index}": random.Random(index).randbytes(FILE_SIZE) for index in range(count)}
    emulator.put_many(BUCKET, {"d/": b"", **files})
    seconds = {}
    for client in OURS, PEER:
        with tempfile.TemporaryDirectory(dir=setting.cache_dir) as cache:
            own = replace(setting, cache_dir=Path(cache))
            seconds[client] = second_epoch(emulator, client, own, files)
    with tempfile.TemporaryDirectory(dir=setting.cache_dir) as local:
        Path(local, "d").mkdir()
        for name, data in files.items():
            Path(local, name).write_bytes(data)
        drop_pages_under(Path(local))
        print(f"second epoch, local directory: {epoch(Path(local), files, seed=2):.2f} s")
    print(f"speed-up: {seconds[PEER] / seconds[OURS]:.1f}x, target {TARGET_SPEEDUP}x", flush=True)


def first_read(setting: Setting, size: int) -> float:
    with CLIENTS[OURS](setting) as mount, (mount.path / "big").open("rb", buffering=0) as file:
        _warm_memory(2 * size + DAEMON_ALLOWANCE)
        buffer = bytearray(MIB)
        start = time.perf_counter()
        if sum(iter(lambda: file.readinto(buffer) or 0, 0)) != size:
            raise WorkloadError("it read too little")
        return time.perf_counter() - start


def compare_first_reads(emulator: Emulator, setting: Setting, size: int, runs: int) -> None:
    emulator.put_generated(BUCKET, "big", size)
    emulator.configure(model="regional")
    plain, filling = [], []
    for _ in range(runs):
        plain.append(first_read(setting, size))
        with tempfile.TemporaryDirectory(dir=setting.cache_dir) as cache:
            filling.append(first_read(with_cache(replace(setting, cache_dir=Path(cache))), size))
    before, after = statistics.median(plain), statistics.median(filling)
    print(f"first read: {before:.2f} s with no cache, {after:.2f} s filling it: "
          f"{after / before - 1:+.0%}, target at most {TARGET_FILLING_COST:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, default=release_binary(), help="our daemon (%(default)s)")
    add("--files", type=int, default=5000, help="in an epoch (%(default)s); 0 leaves it out")
    add("--mib", type=int, default=1024, help="of the first read (%(default)s); 0 leaves it out")
    add("--runs", type=int, default=5, help="of the first read, for a median (%(default)s)")
    options = parser.parse_args()
    network.isolate()
    with Emulator(buckets=[BUCKET]) as emulator, tempfile.TemporaryDirectory() as scratch:
        point = Path(tempfile.mkdtemp(prefix="gcsfuse-bench-"))
        setting = Setting(emulator.url, BUCKET, point, Path(scratch), 60 + options.files / 50,
                          options.binary.resolve(), ())
        try:
            if options.files:
                compare_epochs(emulator, setting, options.files)
            if options.mib:
                compare_first_reads(emulator, setting, options.mib * MIB, options.runs)
        finally:
            point.rmdir()
