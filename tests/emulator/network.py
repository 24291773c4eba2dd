"""The network model: a delay for each request and a speed limit for each stream."""

import asyncio
import time
from dataclasses import dataclass

TIMER_RESOLUTION = 0.001
# A stream that fell behind, because either end was busy, may catch up by this many seconds.
CATCH_UP = 0.02


@dataclass(frozen=True)
class Model:
    """Seconds and bytes a second; a speed of 0 is no limit."""

    read_latency: float = 0
    write_latency: float = 0
    entry_latency: float = 0
    down_speed: float = 0
    up_speed: float = 0


MODELS = {
    "none": Model(),
    "regional": Model(0.030, 0.060, 50e-6, 200e6, 100e6),
}


async def sleep_until(due: float) -> None:
    remaining = due - time.monotonic()
    if remaining >= TIMER_RESOLUTION:
        await asyncio.sleep(remaining)


class Pacer:
    """Holds one stream to a speed."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._due = time.monotonic()

    async def carry(self, size: int) -> None:
        """Returns once `size` more bytes could have crossed."""
        if self._speed:
            self._due = max(self._due, time.monotonic() - CATCH_UP) + size / self._speed
            await sleep_until(self._due)
