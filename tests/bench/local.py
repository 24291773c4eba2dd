"""A workload on a local disk, which gives the right answer and the time that no mount can beat."""

import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from bench.measure import FAILURES, check_output, failure, parse_output
from bench.results import FINISHED, Measurement
from bench.shell import UNTIMED_SECONDS, Shell, WorkloadError
from bench.stores import read_back
from bench.workload import Workload


def with_answer(workload: Workload, cache: Path) -> Workload:
    """Provides the data set, if there is one, and learns what the program does with it."""
    if workload.dataset is None:
        return workload
    folder = workload.dataset.provide(cache)
    sizes = {name: path.stat().st_size for name, path in _files(folder).items()}
    workload = replace(workload, folder=folder, objects=sizes)
    with _having_run(workload) as (root, printed, _):
        workload = replace(workload, work=parse_output(workload, printed)[0])
        if not workload.writes:
            return workload
        left = {name: read_back(path) for name, path in _files(root).items()}
    return replace(
        workload,
        leaves={name: file.size for name, file in left.items()},
        checksums={name: file.crc32c for name, file in left.items()},
    )


def measure_locally(workload: Workload) -> Measurement:
    """Takes what with_answer() returned, which has left the files in the page cache."""
    try:
        with _having_run(workload) as (_, printed, seconds):
            seconds = check_output(workload, printed) or seconds
        return Measurement(status=FINISHED, seconds=round(seconds, 4))
    except FAILURES as error:
        return failure(error)


@contextmanager
def _having_run(workload: Workload) -> Iterator[tuple[Path, str, float]]:
    """Where it ran, what it printed and how long it took."""
    assert workload.folder
    with tempfile.TemporaryDirectory(prefix="gcsfuse-bench-") as scratch:
        root, shell = workload.folder, Shell(Path(scratch))
        if workload.writes:
            root = shutil.copytree(root, Path(scratch, "copy"))
        start = time.perf_counter()
        if (printed := shell.run(workload.script, root, UNTIMED_SECONDS)) is None:
            raise WorkloadError("it passed the time limit on a local disk")
        yield root, printed, time.perf_counter() - start


def _files(root: Path) -> dict[str, Path]:
    return {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
