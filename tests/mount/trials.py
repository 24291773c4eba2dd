"""Makes one change over and over under different faults, and judges what is left each time."""

import errno
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from changes import CHANGES, TREE
from harness.copies import has_copy
from harness.mount import Mount
from harness.process import wait_until
from seeds import SOAK
from support import digest, opened
from writing import SCRATCH, TIGHT, visible

FAULTS = {
    "transient": ("status", {"status": 503}),
    "lost reply": ("lose_reply", {}),
    "refused": ("status", {"status": 403}),
    "refused from then on": ("status", {"status": 403, "times": None}),
}
# What it takes to delete a hidden object.
CLEANING_OPS = {"delete", "batch", "stat", "bidi_read"}
REDIRECTED = 10


def digests(files):
    return {name: digest(data) for name, data in files.items()}


class Trials:
    """Each trial has a new directory. `local` takes the daemon's journal and saved copies."""

    def __init__(self, emulator, bucket, change, local):
        self.emulator, self.bucket, self.change = emulator, bucket, change
        self.local = local
        flags = [*change.flags, f"--temp-dir={local}"]
        if change.write_back:
            flags += [f"--write-back={local}/journal", "--max-retry-sleep=50ms"]
        self.mount = partial(Mount, emulator.url, bucket.name, TIGHT, *flags,
                             timeout=600 if SOAK else 60)
        self.mounted = self.mount()
        self.number = 0
        self.has_lost = False

    def close(self):
        """The daemon's exit shows any leak, and any draft that it could not commit."""
        if self.has_lost:
            self.has_lost = False
            assert self.mounted.unmount() == 1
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

    def is_settled(self):
        try:
            self.settle()
        except OSError as error:
            assert error.errno in (errno.EIO, errno.EACCES)
            return False
        return True

    def expect_copy(self):
        wanted = self.change.after["f"]
        wait_until(lambda: has_copy(wanted, [self.local], self.emulator.url), "a copy of the bytes")
        for path in self.local.glob("*gcsfuse-unsaved-*"):
            path.unlink()

    def attempt(self, excuses):
        """Makes the change, and says whether it was told of one of the errors in `excuses`."""
        try:
            self.change.act(self.home)
        except OSError as error:
            if error.errno not in excuses:
                raise
            self.settle()
            return True
        if self.is_settled():
            assert self.stored() == digests(self.change.after), "false success of fsync"
            return False
        assert excuses and (self.change.unheard or self.change.write_back)
        if self.change.write_back:
            self.emulator.clear_faults()
            wait_until(self.is_settled, "the refusal to be waited out", 30)
            return False
        self.has_lost = True
        self.expect_copy()
        return True

    def rehearse(self):
        self.prepare()
        self.change.act(self.home)
        self.settle()
        wait_until(lambda: not self.hidden(), "hidden objects to go")
        assert self.stored() == digests(self.change.after)
        return self.requests()

    def check_after_error(self, stored):
        change = self.change
        if self.bucket.kind == "s3" and stored != digests(change.before) and "f" != "".join(stored):
            # A rename is a copy and a delete, and may leave both names.
            assert set(digests(change.after).values()) <= set(stored.values())
        elif self.bucket.kind == "flat" and change is CHANGES["rename-directory"]:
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
        failed = self.attempt([errno.EACCES] if refused else [])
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

    def stop(self, op, n):
        """Holds a request for good, and stops the daemon. Returns what came of it."""
        self.prepare()
        self.emulator.add_fault("stall", op=op, skip=n - 1, times=None)
        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(self.change.act, self.home)
            try:
                wait_until(lambda: self.emulator.counters().requests[op] >= n or job.done(), op)
            finally:
                status = self.mounted.terminate(patience=0.3)
        self.emulator.clear_faults()
        self.remount()
        stored = self.stored()
        if stored == digests(self.change.after):
            return "right result"
        assert job.exception() or (self.change.unheard and status != 0), "false success"
        assert stored == digests(self.change.before), "the old object was destroyed"
        if not job.exception():
            self.expect_copy()
        return "clean error"

    def run_short_of_room(self, disk, room):
        self.prepare()
        disk.fill(leave=room)
        failed = self.attempt([errno.ENOSPC])
        disk.free()
        if failed:
            assert self.stored() == digests(self.change.before), "the old object was destroyed"
        assert self.shown() == self.stored()
        return "clean error" if failed else "right result"
