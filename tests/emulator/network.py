"""The network model: a delay for each request and a speed limit for each stream."""

import asyncio
import ctypes
import os
import time
from dataclasses import dataclass

TIMER_RESOLUTION = 0.001
# A stream that fell behind, because either end was busy, may catch up by this many seconds.
CATCH_UP = 0.02
TFD_TIMER_ABSTIME = 1  # from <sys/timerfd.h>

_libc = ctypes.CDLL(None)


@dataclass(frozen=True)
class Model:
    """Seconds and bytes a second; a speed of 0 is no limit."""

    read_latency: float = 0
    write_latency: float = 0
    entry_latency: float = 0
    down_speed: float = 0
    up_speed: float = 0
    range_latency: float = 0  # on an open stream, as is the next
    flush_latency: float = 0
    folder_latency: float = 0  # for each folder of a listing with includeTrailingDelimiter


MODELS = {
    "none": Model(),
    "regional": Model(0.030, 0.060, 50e-6, 200e6, 100e6, 0.030, 0.060, 610e-6),
    "rapid": Model(0.030, 0.060, 50e-6, 600e6, 300e6, 0.0013, 0.002, 610e-6),
}


async def sleep_until(due: float) -> None:
    remaining = due - time.monotonic()
    if remaining >= TIMER_RESOLUTION:
        await asyncio.sleep(remaining)


async def sleep_exactly_until(due: float) -> None:
    """The loop's own timers count whole milliseconds, too coarse for the delays on a stream."""
    if due <= time.monotonic():
        return
    loop, rang = asyncio.get_running_loop(), asyncio.Event()
    timer = _libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_CLOEXEC)
    try:
        interval_and_value = (ctypes.c_long * 4)(0, 0, int(due), int(due % 1 * 1e9))
        _libc.timerfd_settime(timer, TFD_TIMER_ABSTIME, interval_and_value, None)
        loop.add_reader(timer, rang.set)
        await rang.wait()
    finally:
        loop.remove_reader(timer)
        os.close(timer)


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
