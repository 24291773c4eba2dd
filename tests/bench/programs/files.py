"""Trees of plain files, and data loaders for them. Needs only the standard library."""

import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from bench.programs.names import word, words
from bench.stopwatch import Stopwatch

KB, MIB = 1000, 1 << 20
LOADERS, BATCH = 8, 16
WORKERS_IN_JOB = 64
EARLY_SHARE = 10

Sample = tuple[int, int]


def _make_tree(
    folder: Path, seed: int, directories: int, files: int, sizes: range, suffixes: list[str]
) -> None:
    rng = Random(seed)
    top, suffix = folder / word(rng), rng.choice(suffixes)
    parents = [top / name for name in words(rng, directories)]
    for name in words(rng, files):
        parent = rng.choice(parents)
        parent.mkdir(parents=True, exist_ok=True)
        (parent / f"{name}.{suffix}").write_bytes(rng.randbytes(rng.choice(sizes)))


def make_images(folder: Path, seed: int, shrink: int) -> None:
    _make_tree(folder, seed, 20, 3000 // shrink, range(20 * KB, 130 * KB), ["jpg", "png", "webp"])


def make_corpus(folder: Path, seed: int, shrink: int) -> None:
    _make_tree(folder, seed, 50, 9600 // shrink, range(5 * KB, 45 * KB), ["json", "txt", "npy"])


def make_recordings(folder: Path, seed: int, shrink: int) -> None:
    sizes = range(200 * KB // shrink, 3000 * KB // shrink)
    _make_tree(folder, seed, 4, 150, sizes, ["wav", "flac", "csv"])


def make_sources(folder: Path, seed: int, shrink: int) -> None:
    _make_tree(folder, seed, 4, 200, range(KB, 16 * KB), ["c", "go", "py"])


def make_log(folder: Path, seed: int, shrink: int) -> None:
    rng = Random(seed)
    with (folder / f"{word(rng)}.log").open("wb") as file:
        file.writelines(rng.randbytes(MIB // shrink) for _ in range(rng.randint(480, 540)))


def _find_files() -> list[str]:
    return sorted(f"{parent}/{name}" for parent, _, names in os.walk(".") for name in names)


def _load(path: str) -> Sample:
    data = Path(path).read_bytes()
    return len(data), zlib.crc32(data)


def _load_shuffled(watch: Stopwatch, seed: int, one_in: int) -> list[Sample]:
    with ProcessPoolExecutor(LOADERS) as pool:
        list(pool.map(abs, range(LOADERS)))  # Starts the processes.
        with watch.running():
            paths = _find_files()
            Random(seed).shuffle(paths)
            return list(pool.map(_load, paths[:len(paths) // one_in], chunksize=BATCH))


def run_epoch(watch: Stopwatch, seed: int, shrink: int) -> list[Sample]:
    return _load_shuffled(watch, seed, one_in=1)


def run_short_epoch(watch: Stopwatch, seed: int, shrink: int) -> list[Sample]:
    return _load_shuffled(watch, seed, one_in=EARLY_SHARE)


def run_share(watch: Stopwatch, seed: int, shrink: int) -> list[Sample]:
    """As a distributed sampler: every worker shuffles alike, and takes each 64th file."""
    rng = Random(seed)
    with watch.running():
        paths = _find_files()
        rng.shuffle(paths)
        return list(map(_load, paths[rng.randrange(WORKERS_IN_JOB)::WORKERS_IN_JOB]))
