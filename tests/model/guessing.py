"""A shuffled reader makes the mount fetch a set, whose files change here and in the bucket."""

import errno
import os
import random
from collections import Counter
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from emulator.client import Emulator
from harness.bucket import Bucket
from harness.mount import Mount, default_binary, release_binary

from model.machine import KIB, MIB, NOISE
from model.rig import Setup
from model.tree import digest

FILES, FOLDERS = 90, 3
SIZES = [1, 700, 4096, 20_000] * 3 + [128 * KIB + 1, 300_000, 2 * MIB]
MEMORY_LIMIT = 32
# Enough for guessing to begin. Changes then meet guesses that are queued, on their way and done.
OPENING_READS = 12
STEPS = 150
LIFETIME = 200
GONE = (errno.ESTALE, errno.ENOENT)


class Episode:
    def __init__(self, stack: ExitStack, emulator: Emulator, setup: Setup, seed: str) -> None:
        self.dice = random.Random(seed)
        self.lines: list[str] = []
        self.counts: Counter[str] = Counter()
        self._stack, self._emulator = stack, emulator
        emulator.reset()
        self.bucket = Bucket(emulator, "model", setup.kind)
        # What each name may show, the latest last. A listing or a local change leaves only that.
        self.versions = {
            f"{number % FOLDERS}/{number}.dat": [self.content(self.dice.choice(SIZES))]
            for number in range(FILES)
        }
        self.untouched = self.dice.sample(list(self.versions), FILES)
        self.bucket.put_many({name: versions[0] for name, versions in self.versions.items()})
        self.mounted = self._mount(setup)
        self.root = self.mounted.path
        self.list_again()
        emulator.configure(latency_ms=self.dice.choice([0, 3]))

    def _mount(self, setup: Setup) -> Mount:
        folder = self._stack.enter_context(TemporaryDirectory(prefix="gcsfuse-model-"))
        flags = [f"--memory-limit={MEMORY_LIMIT}", f"--temp-dir={folder}", "--log-severity=warning"]
        flags += [f"--cache-dir={folder}/cache"] * ("cache" in setup)
        flags += [f"--write-back={folder}/journal"] * ("write-back" in setup)
        mount = Mount(self._emulator.url, self.bucket.name, *flags, timeout=LIFETIME)
        return self._stack.enter_context(mount)

    def story(self) -> str:
        return "\n".join(self.lines)

    def content(self, size: int) -> bytes:
        start = self.dice.randrange(len(NOISE) - size)
        return NOISE[start:start + size]

    def rival_of(self, name: str) -> bytes:
        """Mostly of the same size, so that only the generation tells the two apart."""
        same_size = self.dice.random() < 0.7
        return self.content(len(self.versions[name][-1]) if same_size else self.dice.choice(SIZES))

    def note(self, label: str, name: str = "") -> None:
        self.counts[label] += 1
        self.lines.append(f"{label} {name}")

    def pick(self) -> str:
        return self.dice.choice(self.untouched or list(self.versions))

    def pick_for_change(self) -> str:
        """A name that the mount knows as it is, since anything else would be a conflict."""
        name = self.pick()
        if len(self.versions[name]) > 1:
            self.list_again()
        return name

    def expect(self, name: str, data: bytes) -> None:
        allowed = self.versions[name]
        assert data in allowed, f"{name} gave {digest(data)}, not {list(map(digest, allowed))}"

    def sync(self) -> None:
        fd = os.open(self.root, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    # Steps

    def read(self) -> None:
        name = self.untouched.pop() if self.untouched else self.pick()
        self.note("read", name)
        try:
            self.expect(name, (self.root / name).read_bytes())
        except OSError as error:
            assert error.errno in GONE and len(self.versions[name]) > 1, f"{name}: {error}"

    def list_again(self) -> None:
        self.note("list")
        for folder in range(FOLDERS):
            os.listdir(self.root / str(folder))
        self.versions = {name: versions[-1:] for name, versions in self.versions.items()}

    def replace_in_bucket(self, name: str = "") -> None:
        name = name or self.pick()
        self.note("replace", name)
        self.sync()
        self.versions[name].append(self.rival_of(name))
        self.bucket.put(name, self.versions[name][-1])

    def read_across_replacement(self) -> None:
        name = self.pick_for_change()
        self.note("read across", name)
        old = self.versions[name][-1]
        with open(self.root / name, "rb", buffering=0) as file:
            start = file.read(self.dice.choice([0, 1]))
            self.replace_in_bucket(name)
            self.list_again()
            self.expect(name, (self.root / name).read_bytes())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            try:
                assert start + file.readall() == old, f"an open {name} left its generation"
            except OSError as error:
                assert error.errno == errno.ESTALE, f"{name}: {error}"

    def overwrite(self) -> None:
        name = self.pick_for_change()
        self.note("overwrite", name)
        self.versions[name] = [self.rival_of(name)]
        (self.root / name).write_bytes(self.versions[name][0])

    def edit(self) -> None:
        """The file stays open and changed while other reads set off guesses."""
        name = self.pick_for_change()
        self.note("edit", name)
        old, patch = self.versions[name][0], self.content(self.dice.randint(1, 5000))
        offset = self.dice.randint(0, len(old))
        self.versions[name] = [old[:offset] + patch + old[offset + len(patch):]]
        with open(self.root / name, "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), patch, offset)
            self.read()
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self.expect(name, file.readall())

    def swap(self) -> None:
        names = self.pick_for_change(), self.pick_for_change()
        self.note("swap", " ".join(names))
        if names[0] != names[1]:
            for source, target in zip([*names, "0/spare.dat"], ["0/spare.dat", *names]):
                os.rename(self.root / source, self.root / target)
            first, second = (self.versions[name] for name in names)
            self.versions.update(zip(names, (second, first)))

    # The plot

    def play(self) -> None:
        for _ in range(OPENING_READS):
            self.read()
        steps = [self.read] * 3 + [self.replace_in_bucket, self.read_across_replacement]
        steps += [self.overwrite, self.edit, self.swap, self.list_again]
        self.await_a_guess()
        for step in self.dice.choices(steps, k=STEPS):
            step()
        self.check_ending()

    def await_a_guess(self) -> None:
        while self._emulator.counters().bytes_down <= self.bytes_read():
            assert self.untouched, "nothing was guessed"
            self.read()

    def bytes_read(self) -> int:
        touched = self.versions.keys() - self.untouched
        return sum(len(self.versions[name][0]) for name in touched)

    def check_ending(self) -> None:
        self.sync()
        self.list_again()
        for name in self.dice.sample(list(self.versions), FILES):
            self.expect(name, (self.root / name).read_bytes())
            self.expect(name, self.bucket.get(name))
        # A sanitizer's own memory is beyond the limit.
        if default_binary() == release_binary():
            peak = self.mounted.peak_rss()
            assert peak <= MEMORY_LIMIT * MIB, f"the daemon took {peak} bytes"
