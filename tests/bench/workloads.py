"""What each workload finds in the bucket, what it runs, and what it has to achieve."""

import shlex
import sys
from dataclasses import dataclass

from bench import patterns
from bench.patterns import MIB


@dataclass(frozen=True)
class Workload:
    name: str
    objects: dict[str, int]  # name to size
    script: str  # bash, run in the mount; the numbers it prints add up to the work it did
    work: int  # what they must add up to
    speedup: float | None = None  # over the best peer; with none, the peers do not run
    max_fetched: int | None = None
    max_memory: int | None = None
    flags: tuple[str, ...] = ()  # for our daemon
    model: str = "regional"


def dd(name: str) -> str:
    return f"dd if={name} of=/dev/null bs=1M 2>&1 | awk '/bytes/ {{print $1}}'"


def cat(name: str) -> str:
    # The descriptor's final offset counts the bytes without the cost of a pipe.
    return f"{{ cat >/dev/null; awk '/^pos/ {{print $2}}' /proc/self/fdinfo/0; }} <{name}"


def pattern(kind: str, name: str) -> str:
    return shlex.join([sys.executable, "-IS", patterns.__file__, kind, name])


def all_workloads(shrink: int = 1) -> list[Workload]:
    """The workloads, with every object `shrink` times smaller."""
    gib = 1024 * MIB // shrink
    shards = {f"shard-{index}": gib // 4 for index in range(8)}
    columns = gib // patterns.GROUP_SIZE * len(patterns.COLUMN_OFFSETS)
    beyond_memory = 1_600_000_000 // shrink
    return [
        Workload("read", {"big": 2 * gib}, dd("big"), work=2 * gib, speedup=3),
        Workload(
            "read-uncapped", {"big": 2 * gib}, cat("big"), work=2 * gib, speedup=2, model="none"
        ),
        Workload(
            "read-8",
            shards,
            f"for shard in {' '.join(shards)}; do {dd('$shard')} & done; wait",
            work=2 * gib,
            speedup=1.1,
        ),
        Workload("mmap", {"big": gib}, pattern("mmap", "big"), work=gib, speedup=1.5),
        Workload(
            "random",
            {"big": gib},
            pattern("random", "big"),
            work=patterns.RANDOM_READS * patterns.RANDOM_READ_SIZE,
            speedup=1,
            max_fetched=10 * MIB,
        ),
        Workload(
            "columns",
            {"big": gib},
            pattern("columns", "big"),
            work=patterns.FOOTER_SIZE + columns * patterns.COLUMN_SIZE,
            speedup=3,
            max_fetched=256 * MIB // shrink,
        ),
        Workload(
            "quarters",
            {"big": 2 * gib},
            pattern("quarters", "big"),
            work=2 * gib,
            max_fetched=3 * gib,
        ),
        Workload(
            "low-memory",
            {"big": beyond_memory},
            cat("big"),
            work=beyond_memory,
            max_memory=44 * MIB,
            flags=("--memory-limit=44",),
        ),
    ]
