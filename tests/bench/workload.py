"""What describes a workload, and the clients that one may name."""

from dataclasses import dataclass, replace
from pathlib import Path

from bench.datasets import Dataset

PROGRAMS, GUESSING, SHAPES, S3 = "programs", "guessing", "shapes", "s3"
GROUPS = {
    PROGRAMS: "Real programs",
    GUESSING: "Where guessing does not pay",
    SHAPES: "Basic operations and whole jobs",
    S3: "On S3",
}

# The opt-in readers of a current gcsfuse, and the flag of each.
NEWER_READERS = {
    "gcsfuse-buffered": "--enable-buffered-read",
    "gcsfuse-kernel": "--enable-kernel-reader",
}
ALL_PEERS = ("gcsfuse", "gcsfuse-tuned", *NEWER_READERS, "rclone", "rclone-tuned")
# Tuning changes how rclone reads, and how gcsfuse reads, writes several files at once and holds
# a very large listing. Where a workload does none of that, the tuned peer would be a repeat.
NO_TUNED_RCLONE = ("gcsfuse", "gcsfuse-tuned", "rclone")
UNTUNED = ("gcsfuse", "rclone")
# It uploads after close() has returned, so its time runs until the bucket is right.
CACHED_RCLONE = "rclone-cached"
WITH_CACHED_RCLONE = ("gcsfuse", "gcsfuse-tuned", *NEWER_READERS, CACHED_RCLONE)
# Our own daemon, standing in for a peer; see Workload.for_client.
ON_FLAT = "ours-flat"
UNCACHED = "ours-uncached"


@dataclass(frozen=True)
class Workload:
    name: str
    objects: dict[str, int]  # name to size
    script: str  # bash, run in the mount; the numbers it prints add up to the work it did
    work: int  # what they must add up to
    peers: tuple[str, ...] = ALL_PEERS
    speedup: float | None = None  # over the best peer
    max_cpu_share: float | None = None  # of untuned gcsfuse's CPU seconds
    max_loop_cpu: float | None = None  # seconds of our main thread for each GiB of `payload`
    max_cost_share: float | None = None  # of what untuned gcsfuse's requests cost
    accepted_cost: float = 0  # a cost that passes whatever gcsfuse's is
    max_local_share: float | None = None  # of the time on a local disk
    max_fetched: int | None = None
    max_memory: int | None = None
    flags: tuple[str, ...] = ()  # for our daemon; {scratch} is a fresh local folder
    model: str = "regional"
    kind: str = "flat"  # of bucket
    tls: bool = False
    period: int | None = None  # each object repeats this many bytes, so that they alone are stored
    time_limit: float = 60
    times_itself: bool = False  # the last number that `script` prints is the seconds it took
    max_seconds: float | None = None
    starts_slowly: bool = False  # so much of it is untimed that the time limit gives no bound
    prepare: str = ""  # bash, run beforehand in a local folder that `script` knows as $LOCAL
    warm_up: str = ""  # bash, run beforehand in the mount; $CACHE is the client's disk cache
    leaves: dict[str, int] | None = None  # every file in the bucket once `script` has ended
    leaves_generated: bool = False  # the Nth of them must hold generate(size, seed=N)
    payload: int | None = None  # the bytes it reads and writes, to report CPU per GiB
    group: str = SHAPES
    # With a data set, bench.local fills in `objects`, `work`, `leaves`, `folder` and `checksums`.
    dataset: Dataset | None = None
    folder: Path | None = None  # holds the objects
    checksums: dict[str, int] | None = None  # the CRC32C of each of `leaves`
    writes: bool = False  # it changes the data set

    def for_client(self, client: str) -> "Workload":
        if client == ON_FLAT:
            return replace(self, kind="flat", model="regional")
        return replace(self, flags=()) if client == UNCACHED else self
