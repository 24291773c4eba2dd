"""One run of one workload on one fresh mount."""

import mmap
import os
import subprocess
import tempfile
import time
from functools import reduce
from pathlib import Path

from bench import prices
from bench.clients import CLIENTS, Setting, ours
from bench.results import FAILED, FINISHED, STOPPED, Measurement
from bench.shell import UNTIMED_SECONDS, Shell, WorkloadError
from bench.stores import Store, mount_point
from bench.workload import CACHED_RCLONE, Workload
from emulator import crc
from emulator.content import generate
from harness import process
from harness.mount import Mount, MountError

# For the untimed work on a mount, which for a large object includes touching gigabytes of memory.
MOUNT_ALLOWANCE = 300
POLL_SECONDS = 0.05
DAEMON_ALLOWANCE = 512 << 20
FAILURES = (WorkloadError, MountError, OSError, AssertionError, subprocess.SubprocessError)


def measure(store: Store, workload: Workload, client: str, binary: Path, warm: bool) -> Measurement:
    """The store must hold the workload's objects. A failure is a measurement too."""
    try:
        with tempfile.TemporaryDirectory(prefix="gcsfuse-bench-") as scratch, mount_point() as path:
            shell = Shell(Path(scratch), binary)
            shell.run_untimed(workload.prepare, shell.local)
            setting = Setting(
                source=store.source,
                path=path,
                cache_dir=shell.cache,
                timeout=workload.time_limit + UNTIMED_SECONDS * bool(workload.warm_up)
                + MOUNT_ALLOWANCE,
                our_binary=binary,
                our_flags=tuple(flag.format(scratch=scratch) for flag in workload.flags),
            )
            with CLIENTS[client](setting) as mount:
                with store.unhurried(workload):
                    shell.run_untimed(workload.warm_up, mount.path)
                if warm:
                    # This takes seconds, in which pages that were just freed would go cold again.
                    store.reserve(sum((workload.leaves or {}).values()))
                    _warm_memory(_bytes_cached(workload) + DAEMON_ALLOWANCE)
                measurement = _measure_on(mount, store, workload, shell, client)
                # A daemon is slow to leave a large page cache, and never leaves while a namespace
                # made meanwhile has a copy of its mount. Neither may cost the measurement.
                mount.kill()
                return measurement
    except FAILURES as error:
        return failure(error)


def failure(error: Exception) -> Measurement:
    return Measurement(status=FAILED, error=" ".join(str(error).split())[:500])


def _bytes_cached(workload: Workload) -> int:
    """What is written may be cached for the mount, for a temporary file and for the emulator."""
    return sum(workload.objects.values()) + 3 * sum((workload.leaves or {}).values())


def _warm_memory(size: int) -> None:
    """Touches and frees memory that the page cache will then be given.

    A virtual machine's host may take free pages away. Getting them back can cost more than
    reading a file into them, by an amount that depends on what ran before.
    """
    free = os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE
    mmap.mmap(-1, min(size, free // 2), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def _measure_on(
    mount: Mount, store: Store, workload: Workload, shell: Shell, client: str
) -> Measurement:
    store.take_counters()
    cpu_before, loop_before = mount.cpu_seconds(), process.main_thread_cpu_seconds(mount.pid)
    start = time.perf_counter()
    printed = shell.run(workload.script, mount.path, workload.time_limit)
    seconds, lag = time.perf_counter() - start, 0.0
    if printed is not None and client == CACHED_RCLONE:
        lag = _await_uploads(store, mount.path, workload.time_limit - seconds)
        printed = printed if seconds + lag < workload.time_limit else None
    cpu = mount.cpu_seconds() - cpu_before
    loop_cpu = process.main_thread_cpu_seconds(mount.pid) - loop_before
    if workload.dataset and printed is not None:
        store.settle()
    peak_memory, counters = mount.peak_rss(), store.take_counters()
    if printed is None:
        mount.kill()
        if workload.starts_slowly:
            raise WorkloadError(f"it passed the limit of {workload.time_limit:g} s, with start-up")
        seconds = workload.time_limit
    else:
        seconds = (check_output(workload, printed) or seconds) + lag
        _check_bucket(store, workload)
    return Measurement(
        status=STOPPED if printed is None else FINISHED,
        seconds=round(seconds, 4),
        cpu_seconds=round(cpu, 2),
        loop_cpu_seconds=round(loop_cpu, 2) if CLIENTS[client] is ours else None,
        peak_memory=peak_memory,
        requests=counters.total if counters else None,
        fetched=counters.bytes_down if counters else None,
        cost=prices.cost(counters.requests) if counters else None,
    )


def _await_uploads(store: Store, root: Path, timeout: float) -> float:
    """The seconds until the bucket has every file that the mount shows, or the timeout passes."""
    due = {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}
    start = time.perf_counter()
    while not due <= set(store.files()) and time.perf_counter() - start < timeout:
        time.sleep(POLL_SECONDS)
    return time.perf_counter() - start


def parse_output(workload: Workload, printed: str) -> tuple[int, float | None]:
    """The work done, and the seconds if the workload times itself."""
    words = printed.split()
    try:
        seconds = float(words.pop()) if workload.times_itself else None
        return sum(map(int, words)), seconds
    except (ValueError, IndexError):
        raise WorkloadError(f"it printed {printed!r} where numbers were due") from None


def check_output(workload: Workload, printed: str) -> float | None:
    """Returns the seconds, if the workload times itself."""
    work, seconds = parse_output(workload, printed)
    if work != workload.work and workload.dataset:
        raise WorkloadError("its answer differs from that on a local disk")
    if work != workload.work:
        raise WorkloadError(f"it counted {work} where {workload.work} was due")
    return seconds


def _check_bucket(store: Store, workload: Workload) -> None:
    if workload.leaves is None:
        return
    files = store.files()
    sizes = {name: file.size for name, file in files.items()}
    if wrong := sorted(sizes.items() ^ workload.leaves.items()):
        raise WorkloadError(f"it left the bucket wrong in {len(wrong)} places, such as {wrong[0]}")
    for name, checksum in (workload.checksums or {}).items():
        if files[name].crc32c != checksum:
            raise WorkloadError(f"it left wrong bytes in {name}")
    if workload.leaves_generated:
        for seed, (name, size) in enumerate(workload.leaves.items()):
            if files[name].crc32c != reduce(crc.extend, generate(size, seed), 0):
                raise WorkloadError(f"it left wrong bytes in {name}")
