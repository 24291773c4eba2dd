"""Whole jobs. `python3 -m bench.jobs NAME ARGUMENT...` prints its bytes, then its seconds.

Each fails if it reads a wrong byte. What it writes is checked afterwards, in the bucket.
"""

import mmap
import os
import random
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from bench.stopwatch import Stopwatch
from emulator.content import MIB, generate

SPARK = Path(__file__).resolve().parents[1] / "spark/batch_job.py"
# A prime number of MiB, so that data misplaced by any power of two is still seen to be wrong.
SCAN_PERIOD = 127 * MIB
SCAN_SAMPLE = 4096
BATCH = 16


def load_sample(path: str) -> tuple[int, int]:
    data = Path(path).read_bytes()
    return len(data), zlib.crc32(data)


def epoch(watch: Stopwatch, directory: str, workers: str, seed: str) -> int:
    """As a data loader: lists the files, then worker processes read them in shuffled batches."""
    with ProcessPoolExecutor(int(workers)) as pool, watch.running():
        names = sorted(os.listdir(directory))
        random.Random(int(seed)).shuffle(names)
        paths = [f"{directory}/{name}" for name in names]
        samples = list(pool.map(load_sample, paths, chunksize=BATCH))
    for name, (size, checksum) in zip(names, samples):
        if checksum != zlib.crc32(b"".join(generate(size, seed=int(name)))):
            sys.exit(f"wrong bytes in {directory}/{name}")
    return sum(size for size, _ in samples)


def save(name: str, size: int, seed: int) -> int:
    with open(name, "wb") as file:
        written = sum(map(file.write, generate(size, seed)))
        file.flush()
        os.fsync(file.fileno())
    return written


def checkpoint(watch: Stopwatch, name: str, size: str) -> int:
    with watch.running():
        save(f"{name}.tmp", int(size), seed=0)
        os.rename(f"{name}.tmp", name)
    # Whoever loads a checkpoint has seldom just written it.
    drop_pages(Path(name))
    with watch.running(), open(name, "rb") as file:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping:
            if any(mapping.read(MIB) != chunk for chunk in generate(int(size), seed=0)):
                sys.exit(f"wrong bytes in {name}, before offset {mapping.tell()}")
            return len(mapping)


def scan(watch: Stopwatch, name: str) -> int:
    """Checks both ends of each MiB: comparing it all would take a core from the daemon."""
    ends = [(chunk[:SCAN_SAMPLE], chunk[-SCAN_SAMPLE:]) for chunk in generate(SCAN_PERIOD, seed=0)]
    buffer, total = bytearray(MIB), 0
    with watch.running(), open(name, "rb") as file:
        while count := file.readinto(buffer):
            head, tail = ends[total % SCAN_PERIOD // MIB]
            if not (buffer.startswith(head) and buffer.endswith(tail)):
                sys.exit(f"wrong bytes in {name}, in the MiB at offset {total}")
            total += count
    return total


def shards(watch: Stopwatch, count: str, size: str) -> int:
    with watch.running(), ThreadPoolExecutor(int(count)) as writers:
        return sum(writers.map(lambda n: save(f"shard-{n}", int(size), seed=n), range(int(count))))


def drop_pages(path: Path) -> None:
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def evict(watch: Stopwatch, directory: str) -> int:
    """Not a job: takes a tree out of the page cache, between epochs."""
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(drop_pages, filter(Path.is_file, Path(directory).rglob("*"))))
    return 0


def main() -> None:
    jobs: dict[str, Callable[..., int]] = {
        "epoch": epoch,
        "checkpoint": checkpoint,
        "scan": scan,
        "shards": shards,
        "evict": evict,
    }
    watch = Stopwatch()
    print(jobs[sys.argv[1]](watch, *sys.argv[2:]))
    print(watch.seconds)


if __name__ == "__main__":
    main()
