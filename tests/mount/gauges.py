"""Follows a daemon's memory and descriptors through a load, and judges them."""

import os
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness.process import wait_until
from support import MIB
from watching import Watched

# Connections come and go, and the heap keeps its high-water mark.
DRIFT = {"descriptors": 16, "resident": 3 * MIB}
WARM_UP_SECONDS = 15
SAMPLE_SECONDS = 0.05


class Sample(NamedTuple):
    resident: int
    descriptors: int


class Gauges(Watched):
    def __init__(self, mount, *flags, **options):
        super().__init__(mount, *flags, **options)
        self.history = []
        self._proc = Path(f"/proc/{self.mounted.pid}")
        # The mount answers before the daemon has opened all that it keeps for a reload.
        wait_until(lambda: "successfully mounted" in self.mounted.log(), "the end of its start")
        self.page()
        self._files_at_start = self._open_files()

    def _descriptors(self):
        targets = []
        for entry in (self._proc / "fd").iterdir():
            with suppress(FileNotFoundError):
                targets.append(os.readlink(entry))
        return targets

    def _open_files(self):
        """Leaves out connections, the loops of threads, and guesses, which linger for a minute."""
        return sorted(target for target in self._descriptors()
                      if target.startswith("/") and "gcsfuse-guesses" not in target)

    def sample(self):
        pages = int((self._proc / "statm").read_text().split()[1])
        return Sample(pages * os.sysconf("SC_PAGE_SIZE"), len(os.listdir(self._proc / "fd")))

    @contextmanager
    def recording(self):
        done = threading.Event()

        def record():
            while not done.wait(SAMPLE_SECONDS):
                self.history.append(self.sample())

        thread = threading.Thread(target=record)
        self.history.append(self.sample())
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def assert_level(self, field):
        """The last quarter of the run against the second. A short run is all warming up."""
        values = [getattr(sample, field) for sample in self.history]
        quarter = len(values) // 4
        if quarter * SAMPLE_SECONDS >= WARM_UP_SECONDS:
            early, late = max(values[quarter:2 * quarter]), median(values[3 * quarter:])
            assert late <= early + DRIFT[field], f"{field} went on growing: {early}, then {late}"

    def assert_at_rest(self):
        """Releases reach the daemon after `close` has returned, so this has to wait."""
        for gauge in ("gcsfuse_buffer_bytes", "gcsfuse_unsent_bytes"):
            wait_until(lambda: self[gauge] == 0, f"{gauge} to be 0", 30)
        with suppress(TimeoutError):
            wait_until(lambda: self._open_files() == self._files_at_start, "its files to be closed")
        files = self._open_files()
        assert files == self._files_at_start, f"it began with {self._files_at_start}: {files}"

    def summary(self):
        """The highest values in each quarter of the run."""
        step = -(-len(self.history) // 4)
        quarters = [self.history[at:at + step] for at in range(0, len(self.history), step)]
        resident = [round(max(each.resident for each in part) / MIB, 1) for part in quarters]
        descriptors = [max(each.descriptors for each in part) for part in quarters]
        peak = self.mounted.peak_rss() / MIB
        return f"peak {peak:.1f} MiB; by quarter {resident} MiB, {descriptors} descriptors"
