"""A three-dimensional Zarr array, with a file for each chunk, and random samples of it."""

import zlib
from operator import mul
from pathlib import Path
from random import Random

import numpy
import zarr

from bench.programs.names import word
from bench.stopwatch import Stopwatch

GRIDS = [(30, 5, 5), (25, 6, 5), (25, 5, 6), (15, 10, 5)]
SAMPLES, SAMPLE_EDGE = 200, 8


def _plan(seed: int, shrink: int) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    """The array's name, its chunks along each axis, and a chunk's shape."""
    rng = Random(seed)
    chunk = (rng.randint(20, 28), rng.randint(20, 28), 64 // shrink)
    return f"{word(rng)}.zarr", rng.choice(GRIDS), chunk


def make_array(folder: Path, seed: int, shrink: int) -> None:
    name, grid, chunk = _plan(seed, shrink)
    values = numpy.random.default_rng(seed).random(tuple(map(mul, grid, chunk)), dtype="float32")
    zarr.create_array(folder / name, data=values, chunks=chunk)


def run_samples(watch: Stopwatch, seed: int, shrink: int) -> list[int]:
    name, grid, chunk = _plan(seed, shrink)
    rng = Random(seed)

    def within_a_chunk(count: int, length: int) -> slice:
        edge = min(SAMPLE_EDGE, length)
        start = rng.randrange(count) * length + rng.randint(0, length - edge)
        return slice(start, start + edge)

    boxes = [tuple(map(within_a_chunk, grid, chunk)) for _ in range(SAMPLES)]
    with watch.running():
        array = zarr.open_array(name, mode="r")
        return [zlib.crc32(array[box].tobytes()) for box in boxes]
