"""Kills or stops the daemon at random points of a workload, and looks at what the bucket holds."""

import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from harness.mount import MountError
from harness.process import wait_until
from seeds import SEED, SOAK, repeatable
from support import KIB, MIB, digest, noise, opened, settled_counters
from writing import TIGHT, append, visible

# For each kind of bucket, with and without write-back.
KILLS = int(os.environ.get("KILLS") or (34 if SOAK else 3))
WORKERS = 3
STEPS = 12
NAMES = ("a", "b", "c", "d")
SIZES = (0, 1, 700, 700, 5 * KIB, 5 * KIB, 5 * KIB, 200 * KIB, 200 * KIB, 2 * MIB + 1, 5 * MIB)
CHANGING_OPS = ["upload", "compose", "move", "patch", "delete", "folder_create", "folder_rename",
                "bidi_write", "flush", "rewrite", "multipart_part", "multipart_complete"]
# A request that is held for good: before it acts, after, and partway through its data.
HOLDS = ({}, {"acted": True}, {"after": 300})


class Worker:
    """Changes the files of one directory, and records what the mount has acknowledged."""

    def __init__(self, bucket, prefix, seed):
        self.bucket, self.prefix = bucket, prefix
        self.random = random.Random(f"{seed} {prefix}")
        self.tree = "x"
        self.files = {name: self.data() for name in ("a", "b")} | {"x/1": b"1", "x/2": b"2"}
        for name, data in self.files.items():
            self.random.choice((bucket.put, bucket.append))(prefix + name, data)
        self.unsure = {}  # the change that is under way; None removes a file
        # What each name has held since it was last known to be in the bucket.
        self.versions = defaultdict(lambda: [None], {n: [d] for n, d in self.files.items()})
        self.story = []
        self.acknowledged = 0
        self.sends_beginnings = bucket.kind == "rapid"

    def data(self):
        return noise(self.random.choice(SIZES), self.random.random())

    def intended(self):
        return {name: data for name, data in (self.files | self.unsure).items() if data is not None}

    @contextmanager
    def changing(self, changes, synced=False):
        self.unsure = changes
        for name, data in changes.items():
            self.versions[name].append(data)
        yield
        self.files, self.unsure = self.intended(), {}
        self.acknowledged += 1
        if synced:
            self.versions.update({name: [data] for name, data in changes.items()})

    def write(self, name):
        data = self.data()
        with self.changing({name: data}), open(self.home / name, "wb") as file:
            file.write(data)
            if not data:  # A close does not wait for a mere O_TRUNC.
                os.fsync(file.fileno())

    def append(self, name):
        data = self.data()
        with self.changing({name: self.files.get(name, b"") + data}):
            append(self.home / name, data)

    def log(self, name):
        with opened(self.home / name, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as fd:
            for line in (self.random.randbytes(500) for _ in range(3)):
                with self.changing({name: self.files.get(name, b"") + line}, synced=True):
                    os.write(fd, line)
                    os.fsync(fd)

    def checkpoint(self, name):
        self.write("new")
        self.rename("new", name)

    def edit(self, name):
        old, patch = self.files[name], self.random.randbytes(100)
        at = self.random.randint(0, len(old))
        with self.changing({name: old[:at] + patch + old[at + len(patch):]}):
            with opened(self.home / name, os.O_WRONLY) as fd:
                os.pwrite(fd, patch, at)

    def truncate(self, name):
        size = len(self.files[name]) // 2
        with self.changing({name: self.files[name][:size]}):
            os.truncate(self.home / name, size)

    def rename(self, name, target=None):
        target = target or self.random.choice([other for other in NAMES if other != name])
        with self.changing({name: None, target: self.files[name]}):
            os.rename(self.home / name, self.home / target)

    def unlink(self, name):
        with self.changing({name: None}):
            os.unlink(self.home / name)

    def rename_tree(self, _):
        old, new = self.tree, self.tree + "x"
        with self.changing({f"{old}/1": None, f"{old}/2": None,
                            f"{new}/1": b"1", f"{new}/2": b"2"}):
            os.rename(self.home / old, self.home / new)
        self.tree = new

    def sync_directory(self, _):
        with self.changing({name: self.files.get(name) for name in self.versions}, synced=True):
            with opened(self.home) as fd:
                os.fsync(fd)

    def work(self, root, killed):
        self.home = root / self.prefix
        always = [self.write, self.append, self.log, self.checkpoint]
        try:
            for _ in range(STEPS):
                name = self.random.choice(NAMES)
                steps = always * 2 + [self.rename_tree, self.sync_directory]
                if name in self.files:
                    steps += [self.edit, self.truncate, self.rename, self.unlink] * 2
                step = self.random.choice(steps)
                self.story.append(f"{step.__name__} {name}")
                step(name)
        except OSError:
            if not killed.is_set():
                raise

    def stored(self):
        return {name.removeprefix(self.prefix): self.bucket.get(name)
                for name in visible(self.bucket)
                if name.startswith(self.prefix) and not name.endswith("/")}

    def is_cut_append(self, old, found, new):
        """A Rapid object shows while it grows, from nothing if it is new. So does any other when
        the daemon is told to stop."""
        return (self.sends_beginnings and None not in (found, new)
                and new.startswith(found) and found.startswith(old or b""))

    def check_wholeness(self):
        """Holds even before a journal is replayed."""
        stored = self.stored()
        for name in stored.keys() | self.versions.keys():
            found, versions = stored.get(name), self.versions[name]
            is_known = found in versions or any(
                self.is_cut_append(old, found, new) for old in versions for new in versions)
            assert is_known, f"{name} holds {found and digest(found)}"

    def check_acknowledged(self, root):
        stored, intended = self.stored(), self.intended()
        shown = {str(path.relative_to(root / self.prefix)): path.read_bytes()
                 for path in (root / self.prefix).rglob("*") if path.is_file()}
        assert digests(shown) == digests(stored)
        if len(self.unsure) == 1:
            [(name, new)] = self.unsure.items()
            if self.is_cut_append(self.files.get(name), stored.get(name), new):
                stored[name] = new
        if self.bucket.kind == "s3" and len(self.unsure) > 1:
            # A rename is a copy and a delete: each name is as it was, or as it will be.
            assert all(stored.get(name) in (self.files.get(name), intended.get(name))
                       for name in {*stored, *self.files, *intended})
            assert set(intended.values()) <= set(stored.values())
            return
        if self.bucket.kind == "flat" and self.story[-1].startswith("rename_tree"):
            for leaf in "12":
                old, new = f"{self.tree}/{leaf}", f"{self.tree}x/{leaf}"
                if new in stored and old not in stored:
                    stored[old] = stored.pop(new)
        if stored != intended:
            assert digests(stored) == digests(self.files)


def digests(files):
    return {name: digest(data) for name, data in files.items()}


def choose_moment(emulator, workers, chance):
    """Returns a test for whether it is time: at a held request, or at a count of changes."""
    emulator.reset_counters()
    changes = chance.randrange(1, WORKERS * STEPS)
    if chance.random() < 0.5:
        emulator.add_fault("stall", op=CHANGING_OPS, skip=chance.randrange(changes), times=None,
                           **chance.choice(HOLDS))
    progress = [None, 0]

    def has_come():
        done = sum(worker.acknowledged for worker in workers)
        if progress[0] != done:
            progress[:] = done, time.monotonic()
        return done >= changes or (done and time.monotonic() > progress[1] + 0.3) or (
            time.monotonic() > progress[1] + 1)

    return has_come


def crash(emulator, mounted, workers, chance, is_told_to_stop):
    killed = threading.Event()
    has_come = choose_moment(emulator, workers, chance)
    for worker in workers:
        worker.sends_beginnings |= is_told_to_stop
    # By the descriptor, no worker finds the bare mount point once the mount is detached.
    with opened(mounted.path) as fd, ThreadPoolExecutor(WORKERS) as threads:
        root = Path(f"/proc/self/fd/{fd}")
        jobs = [threads.submit(worker.work, root, killed) for worker in workers]
        try:
            wait_until(has_come, "the moment to kill", timeout=50)
        finally:
            killed.set()
            if is_told_to_stop:
                mounted.terminate(patience=0.5)
            else:
                os.kill(mounted.pid, signal.SIGKILL)
    assert mounted.wait() in ((0, 1, -signal.SIGTERM) if is_told_to_stop else (-signal.SIGKILL,))
    mounted.close()
    for job in jobs:
        job.result()
    settled_counters(emulator)
    emulator.clear_faults()


def crash_supervised(emulator, mounted, workers, chance):
    """After a reload among the first changes. Each worker goes on until it meets an error."""
    killed = threading.Event()
    with ThreadPoolExecutor(WORKERS) as threads:
        jobs = [threads.submit(worker.work, mounted.path, killed) for worker in workers]
        mounted.reload()
        has_come = choose_moment(emulator, workers, chance)
        wait_until(has_come, "the moment to kill", timeout=50)
        killed.set()
        daemon = mounted.supervised_pid()
        os.kill(daemon, signal.SIGSTOP)
        settled_counters(emulator)
        emulator.clear_faults()
        mounted.crash()
    for job in jobs:
        job.result()


def crash_replay(emulator, start, pid_file, chance):
    """Kills the next daemon at a held request of its replay, and says whether it had that many."""
    skip = chance.randrange(3)
    emulator.reset_counters()
    emulator.add_fault("stall", op=CHANGING_OPS, skip=skip, times=None, **chance.choice(HOLDS))

    def is_held():
        requests = emulator.counters().requests
        return sum(requests[op] for op in CHANGING_OPS) > skip

    with ThreadPoolExecutor(1) as thread:
        mounting = thread.submit(start, wrapper=["sh", "-c", 'echo $$ >"$0"; exec "$@"', pid_file])
        wait_until(lambda: mounting.done() or is_held(), "the replay", timeout=50)
        if not mounting.done():
            os.kill(int(pid_file.read_text()), signal.SIGKILL)
    try:
        mounting.result().kill()
    except MountError as error:
        assert error.status == -signal.SIGKILL, error.log
    settled_counters(emulator)
    emulator.clear_faults()
    return mounting.exception() is not None


@pytest.mark.kinds("flat", "hns", "rapid", "s3")
@pytest.mark.timeout(120 + 30 * KILLS)
@pytest.mark.parametrize("write_back", [False, True], ids=["direct", "write-back"])
def test_a_crash_loses_nothing(emulator, bucket, mount, tmp_path, write_back):
    flags = [TIGHT, f"--temp-dir={tmp_path}"]
    flags += [f"--write-back={tmp_path}/journal"] if write_back else []
    emulator.configure(latency_ms=2)
    mounted = mount(*flags)
    totals = Counter()
    for seed in range(SEED, SEED + KILLS):
        title = f"{seed}-{bucket.kind}-{write_back}"
        workers = [Worker(bucket, f"{title}/{index}/", seed) for index in range(WORKERS)]
        os.listdir(mounted.path)
        chance = random.Random(title)
        with repeatable("the workload", seed):
            crash(emulator, mounted, workers, chance, is_told_to_stop=seed % 3 == 0)
        if write_back and seed % 2:
            with repeatable("the replay", seed):
                totals["replays killed"] += crash_replay(
                    emulator, partial(mount, *flags), tmp_path / "pid", chance)
        for worker in workers:
            with repeatable(f"{worker.prefix} after {worker.story}", seed):
                worker.check_wholeness()
        with repeatable("mounting again", seed):
            mounted = mount(*flags)
            assert not list(tmp_path.glob("journal/kept-*")), mounted.log()
        for worker in workers:
            with repeatable(f"{worker.prefix} after {worker.story} and a new mount", seed):
                worker.check_acknowledged(mounted.path)
            totals.update(acknowledged=worker.acknowledged, interrupted=bool(worker.unsure))
        for name in bucket.names():
            bucket.delete(name)
    assert totals["acknowledged"] + totals["interrupted"] > 0
    print(f"{KILLS} kills on {bucket.kind}, write-back {write_back}: {dict(totals)}")


@pytest.mark.kinds("flat", "rapid", "s3")
@pytest.mark.timeout(120 + 30 * KILLS)
@pytest.mark.parametrize("write_back", [False, True], ids=["direct", "write-back"])
def test_a_supervised_kill_loses_nothing(emulator, bucket, mount, tmp_path, write_back):
    flags = [TIGHT, "--supervise"] + [f"--write-back={tmp_path}/journal"] * write_back
    emulator.configure(latency_ms=2)
    for seed in range(SEED, SEED + KILLS):
        mounted = mount(*flags)
        title = f"{seed}-{bucket.kind}-{write_back}"
        workers = [Worker(bucket, f"{title}/{index}/", seed) for index in range(WORKERS)]
        os.listdir(mounted.path)
        with repeatable("the workload", seed):
            crash_supervised(emulator, mounted, workers, random.Random(title))
        mounted.unmount()
        with mount(TIGHT) as fresh:
            for worker in workers:
                with repeatable(f"{worker.prefix} after {worker.story}", seed):
                    worker.check_wholeness()
                    worker.check_acknowledged(fresh.path)
        assert not list(tmp_path.glob("journal/kept-*")), mounted.log()
