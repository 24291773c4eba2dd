"""What each workload finds in the bucket, what it runs, and what it has to achieve."""

import shlex
import sys
from dataclasses import replace
from functools import partial

from bench import jobs, listings, patterns, small_reads
from bench.patterns import KIB, MIB
from bench.program_workloads import guessing_workloads, program_workloads
from bench.workload import (
    NO_TUNED_RCLONE, ON_FLAT, S3, UNCACHED, UNTUNED, WITH_CACHED_RCLONE, Workload
)

RAPID_READ_SECONDS = 0.0013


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


def job(*arguments: object) -> str:
    # Without -P, Python would look for modules in the mount.
    return shlex.join([sys.executable, "-PS", "-m", jobs.__name__, *map(str, arguments)])


def all_workloads(shrink: int = 1, seed: int = 1) -> list[Workload]:
    """The workloads, with every object `shrink` times smaller."""
    return [
        *program_workloads(seed, shrink),
        *guessing_workloads(seed, shrink),
        *read_workloads(shrink),
        small_read_workload(shrink),
        *write_workloads(shrink),
        *name_workloads(),
        *listing_workloads(),
        *rapid_workloads(shrink),
        *cache_workloads(shrink),
        *whole_jobs(shrink),
        *s3_workloads(shrink),
    ]


def read_workloads(shrink: int) -> list[Workload]:
    gib = 1024 * MIB // shrink
    shards = {f"shard-{index}": gib // 4 for index in range(8)}
    columns = gib // patterns.GROUP_SIZE * len(patterns.COLUMN_OFFSETS)
    beyond_memory = 1_600_000_000 // shrink
    read = Workload("read", {"big": 2 * gib}, dd("big"), work=2 * gib, payload=2 * gib)
    return [
        replace(read, speedup=4, max_cpu_share=0.5),
        replace(read, name="read-https", tls=True, max_loop_cpu=0.07),
        Workload(
            "read-uncapped", {"big": 2 * gib}, cat("big"), work=2 * gib, speedup=2, model="none"
        ),
        Workload(
            "read-8",
            shards,
            f"for shard in {' '.join(shards)}; do {dd('$shard')} & done; wait",
            work=2 * gib,
            speedup=1.1,
            max_cpu_share=1,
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
            peers=(),
            max_fetched=3 * gib,
        ),
        Workload(
            "low-memory",
            {"big": beyond_memory},
            cat("big"),
            work=beyond_memory,
            peers=(),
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
    writing = partial(Workload, work=gib, peers=NO_TUNED_RCLONE)
    return [
        writing("write", {}, fill("big", gib, MIB), peers=UNTUNED, speedup=3, leaves={"big": gib}),
        writing("write-32", {}, side_by_side, speedup=1.5, leaves=shards),
        writing(
            "write-32-128",
            {},
            side_by_side,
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
    naming = partial(Workload, work=0, peers=UNTUNED)
    untar = naming(
        "untar",
        {},
        'tar xf "$LOCAL/d.tar"; sync .',
        speedup=1.5,
        prepare="mkdir d; for i in {0..99}; do head -c 8K /dev/urandom >d/$i; done;"
        " tar cf d.tar d",
        leaves=small_files("d", 100),
    )
    remove = naming("remove", tree, "rm -r d; sync .", speedup=1, leaves={})
    return [
        untar,
        with_write_back(untar),
        naming("rename-dir", tree, "mv d e", speedup=8, leaves=small_files("e", 200)),
        remove,
        with_write_back(remove),
    ]


def listing_workloads() -> list[Workload]:
    big = listings.big_directory(50_000)
    return [
        Workload(
            "list",
            big,
            "ls -l d | grep -c ^-",
            work=len(big),
            peers=NO_TUNED_RCLONE,
            speedup=4,
            time_limit=30,
        ),
        Workload(
            "walk", listings.tree(6), "find . -type f | wc -l", work=3000, peers=UNTUNED, speedup=10
        ),
    ]


def rapid_workloads(shrink: int) -> list[Workload]:
    gib = 1024 * MIB // shrink
    appends = 1000 // shrink
    reads = gib // patterns.SPARSE_READ_SPACING
    rapid = partial(Workload, kind="rapid", model="rapid", peers=())
    return [
        rapid(
            "rapid-append",
            {},
            counted_dd(f"if=/dev/zero of=log bs=4K count={appends} oflag=append,sync conv=notrunc"),
            work=appends * 4 * KIB,
            speedup=10,
            peers=(ON_FLAT,),
            time_limit=150,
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


def warm(path: str) -> str:
    return f'"$GCSFUSE" warm --json {path} | grep \'"bytes"\' | tr -dc 0-9'


def cache_workloads(shrink: int) -> list[Workload]:
    gib = 1024 * MIB // shrink
    files = small_reads.directory(5000 // shrink, 8 * KIB)
    small = small_reads.directory(3000 // shrink, 8 * KIB)
    flags = ("--cache-dir={scratch}/cache", "--metadata-cache-ttl-secs=-1")
    return [
        Workload(
            "second-epoch",
            files,
            job("epoch", "d", 1, 2),
            work=sum(files.values()),
            peers=("gcsfuse-tuned",),
            speedup=2,
            flags=flags,
            times_itself=True,
            warm_up=f'{job("epoch", "d", 1, 1)}; {job("evict", "d")}; {job("evict")} "$CACHE"',
        ),
        Workload(
            "read-filling",
            {"big": gib},
            dd("big"),
            work=gib,
            peers=(UNCACHED,),
            speedup=1 / 1.1,
            flags=flags,
        ),
        Workload("warm-small", small, warm("d"), work=sum(small.values()), peers=(), flags=flags,
                 max_seconds=3),
        Workload("warm-large", {"big": gib}, warm("big"), work=gib, peers=(), flags=flags),
    ]


def whole_jobs(shrink: int) -> list[Workload]:
    gib = 1024 * MIB // shrink
    shards = {f"shard-{index}": gib // 32 for index in range(64)}
    whole = partial(Workload, speedup=1, times_itself=True)
    return [
        whole(
            "spark",
            {},
            f'job=$PWD/job; cd "$LOCAL"; "$SPARK/bin/python" {shlex.quote(str(jobs.SPARK))} "$job"'
            " | tail -n 1",
            work=0,
            peers=WITH_CACHED_RCLONE,
            time_limit=240,
            starts_slowly=True,
        ),
        whole(
            "checkpoint",
            {},
            job("checkpoint", "model", 2 * gib),
            work=2 * gib,
            peers=WITH_CACHED_RCLONE,
            leaves={"model": 2 * gib},
            leaves_generated=True,
        ),
        whole(
            "scan",
            {"big": 20 * gib},
            job("scan", "big"),
            work=20 * gib,
            payload=20 * gib,
            period=jobs.SCAN_PERIOD,
            time_limit=120,
            max_memory=44 * MIB,
            flags=("--memory-limit=44",),
        ),
        whole(
            "shards",
            {},
            job("shards", len(shards), gib // 32),
            work=2 * gib,
            peers=NO_TUNED_RCLONE,
            max_memory=128 * MIB,
            flags=("--memory-limit=128",),
            leaves=shards,
            leaves_generated=True,
        ),
    ]


def s3_workloads(shrink: int) -> list[Workload]:
    usual = [*read_workloads(shrink), *write_workloads(shrink), *listing_workloads()]
    by_name = {workload.name: workload for workload in [*usual, small_read_workload(shrink)]}

    def on_s3(name: str, speedup: float | None) -> Workload:
        return replace(by_name[name], name=f"s3-{name}", kind="s3", group=S3, speedup=speedup,
                       max_cpu_share=None, peers=("rclone-s3", "s3fs") if speedup else ())

    return [
        on_s3("read", 3),
        on_s3("write", 2),
        # `ls -l` would compare a mount that asks for each file's mode with one that shows none.
        replace(on_s3("list", 2), script="ls d | wc -l"),
        on_s3("small-read", 8),
        on_s3("low-memory", None),
    ]
