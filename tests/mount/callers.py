"""callers.py ROOT COUNT KIND...: so many threads, each making one call on a file of its own.

It prints a line when they are ready, another when they have begun, and waits for one in between.
"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Callable

Call = Callable[[], object]


def write_and_close(fd: int) -> None:
    os.write(fd, bytes(32 << 10))
    os.close(fd)


def prepare(root: str, index: int, kind: str) -> Call:
    if kind == "stat":
        return partial(os.access, f"{root}/cold-{index}", os.F_OK)
    if kind == "read":
        return partial(os.read, os.open(f"{root}/old/{index}", os.O_RDONLY), 1)
    if kind == "chmod":
        return partial(os.fchmod, os.open(f"{root}/old/{index}", os.O_RDONLY), 0o600)
    return partial(write_and_close, os.open(f"{root}/old/{index}", os.O_WRONLY | os.O_TRUNC))


def main(root: str, count: int, kinds: list[str]) -> None:
    os.listdir(f"{root}/old")
    calls = [prepare(root, index, kinds[index % len(kinds)]) for index in range(count)]
    start = threading.Barrier(count + 1)

    def make(call: Call) -> None:
        start.wait()
        call()

    print("ready", flush=True)
    input()
    threading.stack_size(256 << 10)
    with ThreadPoolExecutor(count) as threads:
        results = threads.map(make, calls)
        start.wait()
        print("begun", flush=True)
        list(results)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
