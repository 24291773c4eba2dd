"""The life of one daemon: users and troubles take turns at random, it ends, and another mounts."""

import errno
import os
import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Callable

from emulator.client import Emulator
from harness.bucket import Bucket
from harness.copies import has_copy
from harness.disk import BreakableDisk, Disk
from harness.mount import Mount
from harness.process import wait_until

from model.machine import MIB
from model.mishaps.ledger import Debt, Entry, Version, describe
from model.mishaps.troubles import Troubles
from model.mishaps.user import Failed, User, drafted
from model.rig import Setup

FOLDERS = ("d/", "d/e/", "f/")
USERS = 5
# A call may wait for a trouble to pass, which it then does.
TROUBLE_SECONDS = 0.5
HUNG_SECONDS = 40
LIFETIME = 200


def sync_path(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


class Episode:
    def __init__(self, stack: ExitStack, emulator: Emulator, setup: Setup, seed: str) -> None:
        self.dice = random.Random(seed)
        self.write_back = "write-back" in setup
        self.lines: list[str] = []
        self.counts: Counter[str] = Counter()
        self.entries: list[Entry] = []
        self.drafts: list[Entry] = []
        self.mounts: list[Mount] = []
        self._stack, self._emulator = stack, emulator
        emulator.reset()
        self.bucket = Bucket(emulator, "model", setup.kind)
        self.bucket.put_many({folder: b"" for folder in FOLDERS})
        self.users = [User(self, self.dice.choice(FOLDERS), random.Random(f"{seed} {number}"))
                      for number in range(USERS)]
        self._prepare_disks(setup)
        # Left after the mount, whose end frees a call that hangs.
        self._caller = stack.enter_context(ThreadPoolExecutor(1))
        self.mounted = self._mount()
        self.root = self.mounted.path
        self.troubles = Troubles(emulator, self.mounted.pid, self.disks)
        stack.callback(self.troubles.end)

    def _prepare_disks(self, setup: Setup) -> None:
        self._home = Path(self._stack.enter_context(TemporaryDirectory(prefix="gcsfuse-home-")))
        self.disks: dict[str, Disk] = {"temp": self._stack.enter_context(Disk(160 * MIB))}
        self.flags = ["--memory-limit=32", f"--temp-dir={self.disks['temp'].path}",
                      "--log-severity=warning", "--max-retry-sleep=50ms"]
        if self.write_back:
            self.disks["journal"] = self._stack.enter_context(BreakableDisk(32 * MIB))
            self.flags += [f"--write-back={self.disks['journal'].path}"]
        if "cache" in setup:
            self.disks["cache"] = self._stack.enter_context(Disk(32 * MIB))
            self.flags += [f"--cache-dir={self.disks['cache'].path}"]
        if "resumable" in setup:
            self.flags += ["--parallel-uploads=false"]

    def _mount(self) -> Mount:
        mount = Mount(self._emulator.url, self.bucket.name, *self.flags, timeout=LIFETIME,
                      env={"HOME": str(self._home)})
        self.mounts.append(self._stack.enter_context(mount))
        self._stack.callback(mount.kill)
        return mount

    def story(self) -> str:
        return "\n".join(self.lines + [mount.log()[-4000:] for mount in self.mounts])

    # What users call

    def note(self, line: str) -> None:
        self.lines.append(line)

    def new_entry(self, folder: str) -> Entry:
        self.entries.append(Entry(self.bucket, f"{folder}{len(self.entries)}"))
        return self.entries[-1]

    def call(self, label: str, function: Callable[..., Any], *arguments: Any) -> Any:
        self.counts[label.split()[0]] += 1
        self.note(label)
        job = self._caller.submit(function, *arguments)
        if not wait([job], TROUBLE_SECONDS).done:
            self.end_troubles()
            assert wait([job], HUNG_SECONDS).done, f"{label} hangs, with nothing wrong"
        try:
            return job.result()
        except OSError as error:
            self.note(f"  -> {errno.errorcode[error.errno]}")
            has_excuse = self.troubles.may_fail_calls() or any(e.has_rival for e in self.entries)
            is_missing = function is sync_path and error.errno == errno.ENOENT
            assert has_excuse or is_missing, f"{label} failed with nothing wrong: {error}"
            raise Failed from error

    def sync(self, name: str) -> None:
        is_folder = name in ("", *FOLDERS)
        covered = [entry for entry in self.entries
                   if entry.name == name or (is_folder and entry.name.startswith(name))]
        try:
            self.call(f"sync ./{name}", sync_path, f"{self.root}/{name}")
        except Failed as failure:
            if not isinstance(failure.__cause__, FileNotFoundError):
                for entry in covered:
                    entry.report()
            return
        for entry in covered:
            entry.confirm(f"sync ./{name}")

    # The plot

    def end_troubles(self) -> None:
        if self.troubles.current:
            self.note("the troubles pass")
            self.troubles.end()

    def play(self) -> None:
        ending = self.dice.choice((self.unmount, self.unmount, self.stop, self.stop, self.kill))
        lives = [user.live() for user in self.users]
        for life in lives:
            self._stack.callback(life.close)
        self._stack.callback(self.mounted.kill)
        turns = float("inf") if ending == self.unmount else self.dice.randint(10, 60)
        kinds = self.troubles.choose(self.dice)
        while lives and turns:
            turns -= 1
            self.change_troubles(kinds)
            life = self.dice.choice(lives)
            if next(life, life) is life:
                lives.remove(life)
        if self.dice.random() < 0.5:
            self.sync("")
        self.note(ending.__name__)
        self.counts[ending.__name__] += 1
        self.check_aftermath(ending())

    def change_troubles(self, kinds: list[str]) -> None:
        chance = self.dice.random()
        # Most can go wrong while changes are under way.
        owed = sum(bool(entry.debt and entry.debt.journaled) for entry in self.entries)
        if kinds and chance < (0.05 + 0.15 * min(owed, 3) if self.write_back else 0.15):
            kind = self.dice.choice(kinds)
            self.note(f"trouble: {kind}")
            self.troubles.begin(kind, self.dice)
        elif chance > 0.94:
            self.end_troubles()

    # Endings, which return the exit status

    def unmount(self) -> int:
        self.end_troubles()
        return self.mounted.unmount()

    def stop(self) -> int:
        if "descriptors" in self.troubles.current:  # A sanitizer needs some at the exit.
            self.end_troubles()
        for user in self.users:
            if user.draft and not user.entry.is_uncertain:
                self.owe_draft(user.entry, drafted(*user.draft))
        return self.mounted.terminate(patience=1 if self.troubles.current else HUNG_SECONDS)

    def owe_draft(self, entry: Entry, draft: Version) -> None:
        """The draft is owed besides any finished version that has yet to be stored."""
        self.drafts.append(Entry(self.bucket, entry.name, debt=Debt(draft)))

    def kill(self) -> int:
        os.kill(self.mounted.pid, signal.SIGKILL)
        return self.mounted.wait()

    # The verdict

    def check_aftermath(self, status: int) -> None:
        # The last SIGTERM may come when the daemon has finished, and no longer handles it.
        assert status in (0, 1, -signal.SIGKILL, -signal.SIGTERM), f"the exit status is {status}"
        wait_until(lambda: not self._emulator.counters().in_flight.total(), "the last requests")
        self.troubles.repair()
        for entry in self.entries:
            entry.check_whole("after the daemon's end")
        second = self._mount()
        with suppress(OSError):  # A replay may find a conflict.
            sync_path(str(second.path))
        for entry in self.entries:
            entry.check_whole("after a new mount")
            path = second.path / entry.name
            shown = path.read_bytes() if path.exists() else None
            assert shown == entry.stored(), f"a new mount shows {describe(shown)} as {entry.name}"
        assert second.unmount() in (0, 1)
        for entry in self.entries + self.drafts:
            if entry.debt and not entry.is_paid(entry.stored()):
                self.check_unpaid(entry, entry.debt, status)

    def has_no_whole_copy(self, entry: Entry, debt: Debt) -> bool:
        """The two cases of docs/semantics.md in which what was sent is not kept here as well."""
        was_appended = self.bucket.kind == "rapid" and bool(debt.version.shortest)
        had_no_room = any(trouble.startswith("temp") for trouble in self.troubles.seen)
        was_shed = f"{entry.name} is being uploaded with no local copy" in self.mounted.log()
        return (was_appended and entry.has_rival) or (had_no_room and was_shed)

    def check_unpaid(self, entry: Entry, debt: Debt, status: int) -> None:
        content = debt.version.content
        what = f"{entry.name} should hold {describe(content)}"
        assert not debt.journaled or entry.has_rival or self.troubles.is_read_only("journal"), (
            f"a trouble that passed lost a journaled change: {what}")
        assert status != 0 or debt.reported, f"false success: the exit status is 0, and {what}"
        was_cut_off = status == -signal.SIGKILL and not debt.journaled
        if content is not None and not was_cut_off and not self.has_no_whole_copy(entry, debt):
            places = [disk.path for name, disk in self.disks.items() if name != "cache"]
            places.append(self._home / ".local/state/gcsfuse")
            only = debt.version.written if entry.has_rival else None
            assert has_copy(content, places, self._emulator.url, only), (
                f"written bytes vanished: {what}")
            self.counts["copy"] += 1
