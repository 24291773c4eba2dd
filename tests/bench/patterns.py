"""Access patterns that no standard tool makes. `patterns.py NAME FILE` prints the bytes read."""

import mmap
import os
import random
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

KIB = 1 << 10
MIB = 1 << 20
RANDOM_READS = 100
RANDOM_READ_SIZE = 64 * KIB
SPARSE_READ_SPACING = 512 * KIB
FOOTER_SIZE = 64 * KIB
GROUP_SIZE = 16 * MIB
COLUMN_SIZE = MIB
COLUMN_OFFSETS = (3 * MIB, 10 * MIB)


def touch_pages(fd: int, size: int) -> int:
    with mmap.mmap(fd, size, prot=mmap.PROT_READ) as mapping:
        return len(mapping[::mmap.PAGESIZE]) * mmap.PAGESIZE


def read_randomly(fd: int, size: int, count: int = RANDOM_READS) -> int:
    offsets = random.Random(1).sample(range(0, size, RANDOM_READ_SIZE), count)
    return sum(len(os.pread(fd, RANDOM_READ_SIZE, offset)) for offset in offsets)


def read_sparsely(fd: int, size: int) -> int:
    return read_randomly(fd, size, size // SPARSE_READ_SPACING)


def read_columns(fd: int, size: int) -> int:
    total = len(os.pread(fd, FOOTER_SIZE, size - FOOTER_SIZE))
    for group in range(0, size, GROUP_SIZE):
        for column in COLUMN_OFFSETS:
            total += len(os.pread(fd, COLUMN_SIZE, group + column))
    return total


def scan_quarters(fd: int, size: int) -> int:
    def scan(start: int) -> int:
        offsets = range(start, start + size // 4, MIB)
        return sum(len(os.pread(fd, MIB, offset)) for offset in offsets)

    with ThreadPoolExecutor(4) as threads:
        return sum(threads.map(scan, range(0, size, size // 4)))


def main() -> None:
    patterns: dict[str, Callable[[int, int], int]] = {
        "mmap": touch_pages,
        "random": read_randomly,
        "sparse": read_sparsely,
        "columns": read_columns,
        "quarters": scan_quarters,
    }
    fd = os.open(sys.argv[2], os.O_RDONLY)
    print(patterns[sys.argv[1]](fd, os.fstat(fd).st_size))


if __name__ == "__main__":
    main()
