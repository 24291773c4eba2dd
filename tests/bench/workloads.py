"""What each workload finds in the bucket, what it runs, and what it has to achieve."""

import shlex
import sys
from dataclasses import dataclass, replace
from functools import partial

from bench import listings, patterns, small_reads
from bench.patterns import KIB, MIB

RAPID_READ_SECONDS = 0.0013


@dataclass(frozen=True)
class Workload:
    name: str
    objects: dict[str, int]  # name to size
    script: str  # bash, run in the mount; the numbers it prints add up to the work it did
    work: int  # what they must add up to
    speedup: float | None = None  # over the best peer; with none, the peers do not run
    max_fetched: int | None = None
    max_memory: int | None = None
    flags: tuple[str, ...] = ()  # for our daemon; {scratch} is a fresh local folder
    model: str = "regional"
    kind: str = "flat"  # of bucket
    against_flat: bool = False  # the one peer is our daemon on a flat bucket and the regional model
    max_seconds: float | None = None
    prepare: str = ""  # bash, run beforehand in a local folder that `script` knows as $LOCAL
    leaves: dict[str, int] | None = None  # every file in the bucket once `script` has ended


def counted_dd(operands: str) -> str:
    return f"dd {operands} 2>&1 | awk '/bytes/ {{print $1}}'"


def dd(name: str) -> str:
    return counted_dd(f"if={name} of=/dev/null bs=1M")


def fill(name: str, size: int, block: int) -> str:
    return counted_dd(f"if=/dev/zero of={name} bs={block} count={size // block}")


def cat(name: str) -> str:
    # The descriptor's final offset counts the bytes without the cost of a pipe.
    return f"{{ cat >/dev/null; awk '/^pos/ {{print $2}}' /proc/self/fdinfo/0; }} <{name}"


def pattern(kind: str, name: str) -> str:
    return shlex.join([sys.executable, "-IS", patterns.__file__, kind, name])


def all_workloads(shrink: int = 1) -> list[Workload]:
    """The workloads, with every object `shrink` times smaller."""
    return [
        *read_workloads(shrink),
        small_read_workload(shrink),
        *write_workloads(shrink),
        *name_workloads(),
        *listing_workloads(),
        *rapid_workloads(shrink),
    ]


def read_workloads(shrink: int) -> list[Workload]:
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


def small_read_workload(shrink: int, count: int = 300) -> Workload:
    files = small_reads.directory(count, 128 * KIB // shrink)
    return Workload("small-read", files, small_reads.SCRIPT, work=sum(files.values()), speedup=8)


def write_workloads(shrink: int) -> list[Workload]:
    gib = 1024 * MIB // shrink
    shards = {f"shard-{index}": gib // 32 for index in range(32)}
    each = fill("$shard", gib // 32, 64 * KIB)
    side_by_side = f"for shard in {' '.join(shards)}; do {each} & done; wait"
    return [
        Workload("write", {}, fill("big", gib, MIB), work=gib, speedup=3, leaves={"big": gib}),
        Workload("write-32", {}, side_by_side, work=gib, speedup=1.5, leaves=shards),
        Workload(
            "write-32-128",
            {},
            side_by_side,
            work=gib,
            speedup=1,
            max_memory=128 * MIB,
            flags=("--memory-limit=128",),
            leaves=shards,
        ),
    ]


def small_files(directory: str, count: int) -> dict[str, int]:
    return {f"{directory}/{index}": 8 * KIB for index in range(count)}


def with_write_back(workload: Workload) -> Workload:
    flags = ("--write-back={scratch}/journal",)
    return replace(workload, name=f"{workload.name}-back", speedup=10, flags=flags)


def name_workloads() -> list[Workload]:
    # rclone cannot rename or remove a directory that has no marker.
    tree = {"d/": 0, **small_files("d", 200)}
    untar = Workload(
        "untar",
        {},
        'tar xf "$LOCAL/d.tar"; sync .',
        work=0,
        speedup=1.5,
        prepare="mkdir d; for i in {0..99}; do head -c 8K /dev/urandom >d/$i; done;"
        " tar cf d.tar d",
        leaves=small_files("d", 100),
    )
    remove = Workload("remove", tree, "rm -r d; sync .", work=0, speedup=1, leaves={})
    return [
        untar,
        with_write_back(untar),
        Workload("rename-dir", tree, "mv d e", work=0, speedup=8, leaves=small_files("e", 200)),
        remove,
        with_write_back(remove),
    ]


def listing_workloads() -> list[Workload]:
    big = listings.big_directory(50_000)
    return [
        Workload("list", big, "ls -l d | grep -c ^-", work=len(big), speedup=4),
        Workload("walk", listings.tree(6), "find . -type f | wc -l", work=3000, speedup=10),
    ]


def rapid_workloads(shrink: int) -> list[Workload]:
    gib = 1024 * MIB // shrink
    appends = 1000 // shrink
    reads = gib // patterns.SPARSE_READ_SPACING
    rapid = partial(Workload, kind="rapid", model="rapid")
    return [
        rapid(
            "rapid-append",
            {},
            counted_dd(f"if=/dev/zero of=log bs=4K count={appends} oflag=append,sync conv=notrunc"),
            work=appends * 4 * KIB,
            speedup=10,
            against_flat=True,
            leaves={"log": appends * 4 * KIB},
        ),
        rapid(
            "rapid-random",
            {"big": gib},
            pattern("sparse", "big"),
            work=reads * patterns.RANDOM_READ_SIZE,
            max_seconds=1.5 * reads * RAPID_READ_SECONDS,
        ),
        rapid("rapid-read", {"big": gib}, dd("big"), work=gib),
        rapid("rapid-write", {}, fill("big", gib, MIB), work=gib, leaves={"big": gib}),
    ]
