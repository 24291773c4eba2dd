"""Fails the Nth request of each kind of commit and rename: a sample, or in a soak every N."""

import errno
import os
import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Callable

import pytest
from harness.bucket import Bucket
from harness.mount import Mount
from harness.process import wait_until
from seeds import SEED, SOAK, repeatable
from support import MIB, digest, noise, opened
from writing import SCRATCH, TIGHT, append, visible

SAMPLE = 3
FAULTS = {
    "transient": ("status", {"status": 503}),
    "lost reply": ("lose_reply", {}),
    "refused": ("status", {"status": 403}),
    "refused from then on": ("status", {"status": 403, "times": None}),
}
# What it takes to delete a hidden object.
CLEANING_OPS = {"delete", "batch", "stat", "bidi_read"}
REDIRECTED = 10

OLD, NEW = noise(3000, 1), noise(5000, 2)
OLD_LARGE, NEW_LARGE = noise(2 * MIB + 1, 3), noise(5 * MIB + 2, 4)
TREE = {"a": OLD, "b": NEW, "sub/c": b"c"}


@dataclass
class Change:
    before: dict
    act: Callable
    after: dict
    flags: tuple = ()
    kinds: tuple = ("flat", "hns", "rapid")
    unfinalized: bool = False
    # Other states that a refusal may leave, as when the close that follows it succeeds.
    halfway: tuple = ()
    settings: dict = field(default_factory=dict)
    # The caller has left by the time of a refusal, which test_write_back.py covers.
    write_back: bool = False


def under(prefix):
    return {prefix + name: data for name, data in TREE.items()}


def write(data):
    return lambda home: (home / "f").write_bytes(data)


def add(data):
    return lambda home: append(home / "f", data)


def move(source, target):
    return lambda home: os.rename(home / source, home / target)


def edit(home):
    with open(home / "f", "r+b") as file:
        file.write(NEW)


def copy(home):
    with open(home / "f", "rb") as source, open(home / "g", "wb") as target:
        while os.copy_file_range(source.fileno(), target.fileno(), MIB):
            pass


def sync_then_add(home):
    with open(home / "f", "wb", buffering=0) as file:
        file.write(OLD)
        os.fsync(file.fileno())
        file.write(NEW)


def rename_draft(home):
    with open(home / "g", "wb", buffering=0) as file:
        file.write(NEW)
        os.rename(home / "g", home / "f")


def rename_over_reader(home):
    with opened(home / "f") as fd:
        try:
            os.rename(home / "g", home / "f")
        except OSError:
            assert digest(os.pread(fd, 3 * MIB, 0)) == digest(OLD_LARGE)
            raise


CHANGES = {
    "create": Change({}, write(NEW), {"f": NEW}),
    "create-large": Change({}, write(NEW_LARGE), {"f": NEW_LARGE}),
    "replace": Change({"f": OLD}, write(NEW), {"f": NEW}),
    "replace-large": Change({"f": OLD}, write(NEW_LARGE), {"f": NEW_LARGE}),
    "resumable": Change({"f": OLD}, write(NEW_LARGE), {"f": NEW_LARGE},
                        ("--parallel-uploads=false",), ("flat", "hns")),
    "append": Change({"f": OLD}, add(NEW), {"f": OLD + NEW}),
    "append-to-large": Change({"f": OLD_LARGE}, add(NEW), {"f": OLD_LARGE + NEW}),
    "append-in-place": Change({"f": OLD}, add(NEW), {"f": OLD + NEW}, (), ("rapid",), True),
    "replace-unfinalized": Change({"f": OLD}, write(NEW), {"f": NEW}, (), ("rapid",), True),
    "finalize": Change({}, write(NEW), {"f": NEW}, ("--finalize-file-for-rapid",), ("rapid",)),
    "create-redirected": Change({}, write(NEW), {"f": NEW}, kinds=("rapid",),
                                settings={"redirects": "late"}),
    "create-then-label": Change({}, write(NEW), {"f": NEW}, kinds=("rapid",),
                                settings={"creation_metadata": False}),
    "sync-then-append": Change({}, sync_then_add, {"f": OLD + NEW}, halfway=({"f": OLD},)),
    "edit": Change({"f": OLD_LARGE}, edit, {"f": NEW + OLD_LARGE[len(NEW):]}),
    "truncate": Change({"f": OLD}, lambda home: os.truncate(home / "f", 9), {"f": OLD[:9]}),
    "copy": Change({"f": OLD}, copy, {"f": OLD, "g": OLD},
                   halfway=({"f": OLD, "g": b""}, {"f": OLD, "g": OLD})),
    "rename": Change({"f": OLD}, move("f", "g"), {"g": OLD}),
    "rename-over": Change({"f": OLD, "g": NEW}, move("g", "f"), {"f": NEW}),
    "rename-draft": Change({"f": OLD}, rename_draft, {"f": NEW}, halfway=({"f": OLD, "g": NEW},)),
    "rename-over-reader": Change({"f": OLD_LARGE, "g": NEW}, rename_over_reader, {"f": NEW}),
    "rename-directory": Change(under("d/"), move("d", "e"), under("e/"),
                               settings={"rename_polls": 2}),
    "replace-later": Change({"f": OLD}, write(NEW), {"f": NEW}, kinds=("flat",), write_back=True),
    "rename-later": Change({"f": OLD, "g": NEW}, move("g", "f"), {"f": NEW},
                           kinds=("flat", "rapid"), write_back=True),
}


def digests(files):
    return {name: digest(data) for name, data in files.items()}


class Trials:
    """Makes one change over and over, each time in a new directory."""

    def __init__(self, emulator, bucket, change, journal):
        self.emulator, self.bucket, self.change = emulator, bucket, change
        flags = [*change.flags, *([f"--write-back={journal}"] if change.write_back else [])]
        self.mount = partial(Mount, emulator.url, bucket.name, TIGHT, *flags,
                             timeout=600 if SOAK else 60)
        self.mounted = self.mount()
        self.number = 0

    def close(self):
        """The daemon's exit shows any leak, and any draft that it could not commit."""
        self.mounted.close()

    def remount(self):
        self.close()
        self.mounted = self.mount()

    def prepare(self):
        self.number += 1
        self.prefix = f"{self.number}/"
        self.home = self.mounted.path / self.prefix
        self.bucket.put(self.prefix, b"")
        put = self.bucket.append if self.change.unfinalized else self.bucket.put
        for name, data in self.change.before.items():
            put(self.prefix + name, data)
        # A listing is fresh, whatever earlier lookups have left in the cache.
        os.listdir(self.mounted.path)
        self.emulator.reset_counters()

    def requests(self):
        """By op, those that a fault can strike."""
        counters = self.emulator.counters()
        sent = Counter(r["op"] for r in self.emulator.requests() if r["status"] != REDIRECTED)
        return sent + Counter(range=counters.ranges, flush=counters.flushes)

    def stored(self):
        names = [name for name in visible(self.bucket) if not name.endswith("/")]
        return digests({name.removeprefix(self.prefix): self.bucket.get(name)
                        for name in names if name.startswith(self.prefix)})

    def shown(self):
        files = (path for path in self.home.rglob("*") if path.is_file())
        return digests({str(path.relative_to(self.home)): path.read_bytes() for path in files})

    def hidden(self):
        return [n for n in self.bucket.names() if n.startswith(SCRATCH) and not n.endswith("/")]

    def settle(self):
        """Syncing a directory waits for the releases under it."""
        with opened(self.home) as fd:
            os.fsync(fd)

    def rehearse(self):
        self.prepare()
        self.change.act(self.home)
        self.settle()
        wait_until(lambda: not self.hidden(), "hidden objects to go")
        assert self.stored() == digests(self.change.after)
        return self.requests()

    def check_after_error(self, stored):
        change = self.change
        if self.bucket.kind == "flat" and change is CHANGES["rename-directory"]:
            assert sorted((name[2:], data) for name, data in stored.items()) == sorted(
                digests(TREE).items())
        else:
            assert stored in [digests(files) for files in (change.before, *change.halfway)]

    def run(self, fault, op, n):
        """Returns what came of it."""
        kind, details = FAULTS[fault]
        refused = fault.startswith("refused")
        self.prepare()
        self.emulator.add_fault(kind, op=op, skip=n - 1, **details)
        try:
            self.change.act(self.home)
            failed = False
        except OSError as error:
            if not refused or error.errno != errno.EACCES:
                raise
            failed = True
        self.settle()
        if refused and op in CLEANING_OPS:
            wait_until(lambda: self.requests()[op] >= n or not self.hidden(), "the clean-up")
        else:
            wait_until(lambda: not self.hidden(), "hidden objects to go")
        struck = self.requests()[op] >= n
        self.emulator.clear_faults()
        stored = self.stored()
        if failed and self.bucket.kind == "rapid" and stored == digests({"f": b""}):
            # A new object that may not be examined cannot safely be taken back.
            assert not self.change.before and "times" in details and op in CLEANING_OPS
        elif failed:
            self.check_after_error(stored)
        else:
            assert stored == digests(self.change.after)
        assert self.shown() == stored
        # A mount remembers that it may not compose, or cannot delete its parts.
        if refused and (op in ("compose", "delete", "batch") or self.hidden()):
            self.remount()
            for name in self.hidden():
                self.bucket.delete(name)
        return "not reached" if not struck else "clean error" if failed else "right result"


def try_faults(trials, title):
    requests = trials.rehearse()
    faults = [f for f in FAULTS if not (trials.change.write_back and f.startswith("refused"))]
    plan = [(fault, op, n + 1) for fault in faults for op in sorted(requests)
            for n in range(requests[op])]
    if not SOAK:
        plan = random.Random(f"{SEED} {title}").sample(plan, SAMPLE)
    outcomes = Counter()
    for fault, op, n in plan:
        with repeatable(f"{title}, {op} request {n}: {fault}"):
            outcome = trials.run(fault, op, n)
            if outcome == "not reached":  # Some requests are made once by each mount.
                trials.remount()
                outcome = trials.run(fault, op, n)
            outcomes[outcome] += 1
    with repeatable(f"{title}, at unmounting"):
        trials.close()
        assert not trials.hidden()
        assert outcomes["not reached"] < len(plan)
    return outcomes


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name, kind", [(n, k) for n in CHANGES for k in CHANGES[n].kinds])
def test_the_nth_request_fails(emulator, tmp_path, name, kind):
    bucket = Bucket(emulator, "test-bucket", kind)
    emulator.configure(idempotency=False, **CHANGES[name].settings)
    with closing(Trials(emulator, bucket, CHANGES[name], tmp_path / "journal")) as trials:
        outcomes = try_faults(trials, f"{name} on {kind}")
    print(f"{name} on {kind}: {dict(outcomes)}")
