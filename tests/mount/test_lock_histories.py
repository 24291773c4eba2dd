"""Seeded histories of locks on several mounts, under faults, frozen daemons and cut networks.

Each worker takes a lock, and under an exclusive one adds its own line to a shared file. A holder
counts from its grant to the last moment at which the mount showed that it still trusted the lock.
"""

import errno
import fcntl
import itertools
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from harness.relay import Relay

SOAK = bool(os.environ.get("SOAK"))
SECONDS = int(os.environ.get("LOCK_SECONDS", 120 if SOAK else 8))
SEED = int(os.environ.get("LOCK_SEED", 1))
LEASE = 2
FLAGS = ["--shared-locks", f"--shared-locks-lease-secs={LEASE}", "--max-retry-sleep=200ms"]

pytestmark = pytest.mark.timeout(SECONDS + 100)


@dataclass
class Tenure:
    exclusive: bool
    start: float
    end: float
    line: str = ""  # that it was told had been stored


def hold_once(root, dice, line):
    exclusive = dice.random() < 0.7
    with open(root / "lock", "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        tenure = Tenure(exclusive, time.monotonic(), 0)
        yield tenure
        before = (root / "lines").read_text()
        time.sleep(dice.uniform(0, 0.2))
        if exclusive:
            (root / "lines").write_text(f"{before}{line}\n")
            tenure.line = line
        asked_at = time.monotonic()
        fcntl.flock(lock, fcntl.LOCK_UN)
        tenure.end = asked_at


def work(root, seed, deadline):
    dice, tenures = random.Random(seed), []
    for turn in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        try:
            for tenure in hold_once(root, dice, f"{seed}/{turn}"):
                tenures.append(tenure)
        except OSError as error:
            assert error.errno in (errno.EIO, errno.ESTALE), error
        time.sleep(dice.uniform(0, 0.2))
    return tenures


def make_trouble(mounts, relays, deadline):
    dice = random.Random(SEED)
    for freezes in itertools.cycle([True, False]):
        time.sleep(dice.uniform(0.5, 1.5))
        if time.monotonic() + LEASE > deadline:
            return
        victim = dice.randrange(len(mounts))
        with ExitStack() as trouble:
            if freezes:
                os.kill(mounts[victim].pid, signal.SIGSTOP)
                trouble.callback(os.kill, mounts[victim].pid, signal.SIGCONT)
            else:
                trouble.enter_context(relays[victim].cut_off())
            time.sleep(dice.uniform(0.5, 1.8) * LEASE)


def record(mounts, relays, seconds):
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(2 * len(mounts)) as pool:
        workers = [pool.submit(work, mounted.path, f"{SEED}.{index}.{twin}", deadline)
                   for index, mounted in enumerate(mounts) for twin in range(2)]
        if relays:
            make_trouble(mounts, relays, deadline)
        return [tenure for worker in workers for tenure in worker.result()]


def violations(history, lines):
    whole = [tenure for tenure in history if tenure.end]
    overlaps = [(a, b) for a, b in itertools.combinations(whole, 2)
                if (a.exclusive or b.exclusive) and a.start < b.end and b.start < a.end]
    return overlaps + [tenure for tenure in history if tenure.line and tenure.line not in lines]


@pytest.fixture
def files(bucket):
    bucket.put_many({"lock": b"", "lines": b""})


@pytest.mark.kinds("flat")
def test_holders_exclude_each_other_and_lose_no_line(emulator, bucket, mount, files):
    with ExitStack() as stack:
        relays = [stack.enter_context(Relay(emulator.url, framed=False)) for _ in range(3)]
        mounts = [mount(*FLAGS, url=relay.url, timeout=SECONDS + 90) for relay in relays]
        emulator.configure(seed=SEED)
        for kind in "status", "lose_reply", "reset":
            emulator.add_fault(kind, times=None, probability=0.02)
        history = record(mounts, relays, SECONDS)
        emulator.clear_faults()
        for mounted in mounts:
            mounted.unmount()
    print(len(history), "tenures;", sum(not tenure.end for tenure in history), "ended in errors")
    assert sum(bool(tenure.line) for tenure in history) >= 3
    assert violations(history, bucket.get("lines").decode().split()) == []


@pytest.mark.kinds("flat")
def test_the_check_catches_a_mount_that_ignores_the_ledger(bucket, mount, files):
    mounts = [mount(*FLAGS), mount()]
    history = record(mounts, [], 2)
    for mounted in mounts:
        mounted.unmount()
    assert violations(history, bucket.get("lines").decode().split())
