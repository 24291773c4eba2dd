"""Reloading a mount over and over while it is in use."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness.mount import Mount

# Within a minute, by one supervised mount.
KILLS_SURVIVED = 4


class Reloader:
    """Reloads at random moments until it is stopped, at least once. A refusal is a failure."""

    def __init__(self, mount: Mount, seed: int, longest_pause: float = 0.5) -> None:
        self.mount = mount
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self._job = self._thread.submit(self._run, random.Random(seed), longest_pause)

    def __enter__(self) -> "Reloader":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self, dice: random.Random, longest_pause: float) -> int:
        reloads = 0
        while not self._stopping.wait(dice.uniform(0, longest_pause)) or not reloads:
            self.mount.reload()
            reloads += 1
        return reloads

    def stop(self) -> int:
        """Returns how often it reloaded."""
        self._stopping.set()
        self._thread.shutdown()
        return self._job.result()
