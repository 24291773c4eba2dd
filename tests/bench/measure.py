"""One run of one workload on one fresh mount."""

import mmap
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.clients import CLIENTS, Setting
from bench.workloads import Workload
from emulator.client import Emulator
from harness.mount import Mount

BUCKET = "bench"
MOUNT_ALLOWANCE = 30
DAEMON_ALLOWANCE = 512 << 20


class WorkloadError(Exception):
    """The workload failed, or did not do the work it should have."""


@dataclass(frozen=True)
class Result:
    seconds: float
    finished: bool  # otherwise it was stopped, and `seconds` is the time limit
    cpu_seconds: float
    peak_memory: int
    requests: int
    fetched: int


def fill_bucket(emulator: Emulator, workload: Workload) -> None:
    emulator.reset()
    emulator.create_bucket(BUCKET, kind=workload.kind)
    for seed, (name, size) in enumerate(workload.objects.items()):
        if size:
            emulator.put_generated(BUCKET, name, size, seed=seed)
    emulator.put_many(BUCKET, {name: b"" for name, size in workload.objects.items() if not size})
    emulator.configure(model=workload.model)


def measure(
    emulator: Emulator, workload: Workload, client: str, binary: Path, time_limit: float, warm: bool
) -> Result:
    if workload.leaves is not None:
        fill_bucket(emulator, workload)
    with tempfile.TemporaryDirectory(prefix="gcsfuse-bench-") as scratch:
        local = Path(scratch, "local")
        local.mkdir()
        _run_script(workload.prepare, local, local, time_limit)
        setting = Setting(
            url=emulator.url,
            bucket=BUCKET,
            path=Path(tempfile.mkdtemp(prefix="gcsfuse-bench-")),
            cache_dir=Path(scratch),
            timeout=time_limit + MOUNT_ALLOWANCE,
            our_binary=binary,
            our_flags=tuple(flag.format(scratch=scratch) for flag in workload.flags),
        )
        try:
            with CLIENTS[client](setting) as mount:
                if warm:
                    _warm_memory(_bytes_cached(workload) + DAEMON_ALLOWANCE)
                    emulator.reserve(sum((workload.leaves or {}).values()))
                return _measure_on(mount, emulator, workload, local, time_limit)
        finally:
            setting.path.rmdir()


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
    mount: Mount, emulator: Emulator, workload: Workload, local: Path, time_limit: float
) -> Result:
    emulator.reset_counters()
    cpu_before = mount.cpu_seconds()
    start = time.perf_counter()
    work = _run_script(workload.script, mount.path, local, time_limit)
    seconds = time.perf_counter() - start
    counters = emulator.counters()
    result = Result(
        seconds=time_limit if work is None else seconds,
        finished=work is not None,
        cpu_seconds=mount.cpu_seconds() - cpu_before,
        peak_memory=mount.peak_rss(),
        requests=counters.total,
        fetched=counters.bytes_down,
    )
    if work is None:
        mount.kill()
    elif work != workload.work:
        raise WorkloadError(f"it counted {work} where {workload.work} was due")
    elif workload.leaves is not None:
        _check_bucket(emulator, workload.leaves)
    return result


def _check_bucket(emulator: Emulator, expected: dict[str, int]) -> None:
    emulator.configure(listed_size="exact")
    files = (emulator.stat(BUCKET, name) for name in emulator.names(BUCKET) if name[-1] != "/")
    found = {file["name"]: int(file["size"]) for file in files if file}
    if wrong := sorted(found.items() ^ expected.items()):
        raise WorkloadError(f"it left the bucket wrong in {len(wrong)} places, such as {wrong[0]}")


def _run_script(script: str, directory: Path, local: Path, time_limit: float) -> int | None:
    """The sum of the numbers that the script prints, or None if it ran out of time."""
    shell = subprocess.Popen(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=directory,
        env={**os.environ, "LC_ALL": "C", "LOCAL": str(local)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        output, _ = shell.communicate(timeout=time_limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if shell.returncode is None:
            os.killpg(shell.pid, signal.SIGKILL)
    if shell.returncode != 0:
        raise WorkloadError(f"it exited with status {shell.returncode}")
    return sum(map(int, output.split()))
