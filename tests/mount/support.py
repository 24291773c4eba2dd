"""Helpers shared by the tests on mounts."""

import errno
import hashlib
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

KIB = 1 << 10
MIB = 1 << 20


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def digest(data):
    """Stands in for large data in an assertion, so that a failure is short and quick to show."""
    return len(data), hashlib.sha1(data).hexdigest()


def listing(path):
    return sorted(os.listdir(path))


@contextmanager
def opened(path, flags=os.O_RDONLY):
    fd = os.open(path, flags)
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def fails_with(code):
    with pytest.raises(OSError) as failure:
        yield
    assert errno.errorcode[failure.value.errno] == errno.errorcode[code]


def together(function, arguments):
    """Calls `function` on every argument at the same moment, a thread each."""
    start = threading.Barrier(len(arguments))

    def call(argument):
        start.wait()
        return function(argument)

    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(call, arguments))


def settled_counters(emulator):
    """The counters, once requests and downloads have stopped."""
    previous = None
    while True:
        counters = emulator.counters()
        if (counters.total, counters.bytes_down) == previous:
            return counters
        previous = counters.total, counters.bytes_down
        time.sleep(0.15)
