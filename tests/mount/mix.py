"""A random mix of callers on a mount that is short of memory, with a bound on each one's wait.

Hogs never finish by themselves, so a caller that waits for them waits for good. That lets the
bound be generous enough for a loaded machine.
"""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

from journaling import sync
from support import KIB, MIB, noise, opened
from writing import append

LONGEST_WAIT = int(os.environ.get("LOAD_LONGEST_WAIT", 20))
ROUNDS = 3
ENDLESS = 64 << 30
SMALL, LARGE = noise(3 * KIB, 1), noise(5 * MIB + 1, 2)
LISTED = 300
# By now a scan has all the read-ahead that it can get.
WARM_MIB = 6
PACE = 0.01


class Mix:
    def __init__(self, bucket, dice, local):
        self.bucket = bucket
        limit = dice.choice((32, 44, 44, 64))
        self.flags = [f"--memory-limit={limit}", f"--temp-dir={local}"]
        self.flags += [f"--write-back={local}/journal"] * (dice.random() < 0.5)
        self.flags += [f"--cache-dir={local}/cache", "--file-cache-max-size-mb=32"] * (
            dice.random() < 0.2)
        # Only while scans wait for the network, and not for a core, is one always short of memory.
        self.latency_ms = 60
        if dice.random() < 0.25:
            self.flags += [f"--max-conns-per-host={dice.choice((1, 2))}"]
            self.latency_ms = 5
        self.hogs = [self.scan] * dice.randint(limit // 6, limit // 3)
        self.hogs += dice.choices((self.hold_draft, self.hold_listing), k=dice.randint(0, 6))
        self.callers = [self.write_small, self.write_large, self.append, self.edit, self.read_small,
                        self.read_range, self.list, self.stat]
        self.written = {}
        self._over = threading.Event()
        self._warm = set()
        self._calls = {}  # When each caller began the call that it is in.
        self._longest = {}
        bucket.put_many({f"listed/{number}": SMALL for number in range(LISTED)})
        bucket.put_many({"edited": LARGE, "ranges": LARGE})
        for number, hog in enumerate(self.hogs):
            if hog == self.scan:
                bucket.put_generated(f"scanned-{number}", ENDLESS, period=MIB)

    def __str__(self):
        return f"{self.flags}, {self.latency_ms} ms, {[hog.__name__ for hog in self.hogs]}"

    def timed(self, name, function, *arguments):
        began = self._calls[name] = time.monotonic()
        result = function(*arguments)
        del self._calls[name]
        kind = name.split()[0]
        self._longest[kind] = max(self._longest.get(kind, 0), time.monotonic() - began)
        return result

    # Hogs

    def scan(self, number):
        with opened(self.root / f"scanned-{number}") as fd:
            done = 0
            while not self._over.wait(PACE if done > WARM_MIB else 0):
                assert len(self.timed(f"scan {number}", os.read, fd, MIB)) == MIB
                done += 1
                if done == WARM_MIB:
                    self._warm.add(number)

    def hold_draft(self, number):
        name = f"held-{number}"
        with open(self.root / name, "wb", buffering=0) as file:
            assert self.timed(f"hold_draft {number}", file.write, LARGE[:MIB + 1]) == MIB + 1
            self._warm.add(number)
            self._over.wait()
        self.written[name] = LARGE[:MIB + 1]

    def hold_listing(self, number):
        with os.scandir(self.root / "listed") as entries:
            self.timed(f"hold_listing {number}", next, entries)
            self._warm.add(number)
            self._over.wait()

    # Callers

    def save(self, name, data):
        (self.root / name).write_bytes(data)
        sync(self.root / name)
        self.written[name] = data

    def write_small(self, turn):
        self.save(f"small-{turn}", SMALL[:2 + turn])

    def write_large(self, turn):
        self.save("large", LARGE[turn:])

    def append(self, _):
        append(self.root / "log", SMALL)
        self.written["log"] = self.written.get("log", b"") + SMALL

    def edit(self, turn):
        with opened(self.root / "edited", os.O_WRONLY) as fd:
            os.pwrite(fd, SMALL[turn:], 0)
        old = self.written.get("edited", LARGE)
        self.written["edited"] = SMALL[turn:] + old[len(SMALL) - turn:]

    def read_small(self, turn):
        assert (self.root / f"listed/{turn * 7}").read_bytes() == SMALL

    def read_range(self, turn):
        with opened(self.root / "ranges") as fd:
            assert os.pread(fd, KIB, (turn + 1) * MIB) == LARGE[(turn + 1) * MIB:][:KIB]

    def list(self, _):
        assert len(os.listdir(self.root / "listed")) == LISTED

    def stat(self, turn):
        assert not (self.root / f"missing-{turn}").exists()

    def repeat(self, caller):
        for turn in range(ROUNDS):
            self.timed(caller.__name__, caller, turn)

    def watch(self, jobs, is_done):
        while not is_done():
            now = time.monotonic()
            late = [name for name, began in self._calls.copy().items()
                    if now > began + LONGEST_WAIT]
            assert not late, f"starved for {LONGEST_WAIT} s: {late}"
            for job in wait(jobs, 0.05).done:
                job.result()

    def run(self, mounted):
        """Returns the longest wait of each kind of caller."""
        self.root = mounted.path
        with ThreadPoolExecutor(len(self.hogs) + len(self.callers)) as threads:
            try:
                hogs = [threads.submit(hog, number) for number, hog in enumerate(self.hogs)]
                self.watch(hogs, lambda: len(self._warm) == len(hogs))
                callers = [threads.submit(self.repeat, caller) for caller in self.callers]
                self.watch(hogs + callers, lambda: all(job.done() for job in callers))
            except BaseException:
                mounted.kill()
                raise
            finally:
                self._over.set()
        for job in hogs + callers:
            job.result()
        return self._longest
