"""A program that changes one file again and again, and enters what it is told in the ledger.

Its methods are generators that pause between calls, so that anything can happen there.
"""

import os
import random
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Generator, Protocol

from harness.writers import write_and_exit

from model import tree
from model.machine import KIB, MIB, NOISE
from model.mishaps.ledger import Debt, Entry, Version, describe

# The last is more than a daemon at the lowest limit keeps in memory.
SIZES = [1, 700, 700, 5 * KIB, 5 * KIB, 200 * KIB, 2 * MIB + 1, 9 * MIB + 3]
CHANGES = 5
# An open may trust what the mount learned less than a second ago.
STALE_SECONDS = 1.1

Steps = Generator[None, None, None]
Piece = tuple[int, bytes]


class Failed(Exception):
    """A call has failed, and had an excuse."""


class Stage(Protocol):
    root: Path
    write_back: bool

    def new_entry(self, folder: str) -> Entry: ...
    def call(self, label: str, function: Callable[..., Any], *arguments: Any) -> Any: ...
    def note(self, line: str) -> None: ...
    def sync(self, name: str) -> None: ...


def write_all(fd: int, offset: int, data: bytes) -> None:
    while data:
        count = os.pwrite(fd, data, offset)
        offset, data = offset + count, data[count:]


def patched(content: bytes, pieces: list[Piece]) -> bytes:
    result = bytearray(content)
    for offset, data in pieces:
        result += bytes(max(0, offset - len(result)))
        result[offset:offset + len(data)] = data
    return bytes(result)


def drafted(base: bytes, pieces: list[Piece], grows: bool = False) -> Version:
    return Version(patched(base, pieces), len(base) if grows else None,
                   [slice(offset, offset + len(data)) for offset, data in pieces])


class User:
    def __init__(self, stage: Stage, folder: str, dice: random.Random) -> None:
        self.stage, self.folder, self.dice = stage, folder, dice
        self.entry = stage.new_entry(folder)
        # What an open file began with and the writes since, while none of them has failed.
        self.draft: tuple[bytes, list[Piece]] | None = None
        if dice.random() < 0.6:
            self.entry.put(self.data())

    @property
    def path(self) -> Path:
        return self.stage.root / self.entry.name

    def data(self) -> bytes:
        start = self.dice.randrange(MIB // 2)
        return NOISE[start:start + self.dice.choice(SIZES)]

    def live(self) -> Steps:
        for _ in range(CHANGES):
            try:
                yield from self.dice.choice(self.choices())()
            except Failed:
                self.entry.is_uncertain = True
            yield

    def choices(self) -> list[Callable[[], Steps]]:
        if self.entry.is_uncertain:
            return [self.sync]
        if self.entry.latest is None:
            return [self.overwrite] * 3 + [self.sync]
        choices = [self.overwrite] * 3 + [self.append, self.edit, self.read, self.rename]
        choices += [self.unlink, self.sync] * (3 if self.entry.debt else 1)
        return choices + [self.write_after_another_client] * (not self.entry.debt)

    def accepted(self, entry: Entry, version: Version, call: str) -> None:
        entry.debt = Debt(version, journaled=self.stage.write_back)
        if not self.stage.write_back:
            entry.confirm(call)

    # Content

    def overwrite(self) -> Steps:
        data = self.data()
        is_new = self.entry.latest is None
        pieces = [(at, data[at:at + MIB]) for at in range(0, len(data), MIB)]
        if len(pieces) == 1 and len(data) > 1:
            pieces = [(0, data[:1]), (1, data[1:])]
        if not is_new and self.dice.random() < 0.3:
            self.dice.shuffle(pieces)
        yield from self.write(os.O_CREAT | os.O_TRUNC, b"", pieces, grows=is_new)

    def append(self) -> Steps:
        old = self.entry.latest or b""
        yield from self.write(os.O_APPEND, old, [(len(old), self.data())], grows=True)

    def edit(self) -> Steps:
        old = self.entry.latest or b""
        pieces = [(self.dice.randrange(len(old)), self.data()[:MIB]) for _ in range(3)]
        yield from self.write(0, old, pieces, grows=False)

    def write_after_another_client(self) -> Steps:
        """Nothing races here, so the write must start from what the other client left."""
        yield from self.read()
        self.stage.note(f"another client replaces {self.entry.name}")
        self.entry.put(self.data())
        time.sleep(STALE_SECONDS)
        yield from self.dice.choice((self.overwrite, self.append))()

    def write(self, flags: int, base: bytes, pieces: list[Piece], grows: bool) -> Steps:
        version = drafted(base, pieces, grows)
        if grows:
            self.entry.allow(version)
        if self.dice.random() < 0.15:
            self.write_in_a_child(flags, pieces, version)
            return
        fd = self.stage.call(f"open {self.entry.name} {flags:#o}", os.open, self.path,
                             os.O_WRONLY | flags)
        try:
            yield from self.write_pieces(fd, base, pieces)
        except BaseException:
            self.draft = None
            with suppress(OSError):
                os.close(fd)
            raise
        self.draft = None
        if not grows:
            self.entry.allow(version)
        self.finish(fd, version)

    def write_pieces(self, fd: int, base: bytes, pieces: list[Piece]) -> Steps:
        for count, (offset, data) in enumerate(pieces, 1):
            label = f"write {self.entry.name} {len(data)} at {offset}"
            self.stage.call(label, write_all, fd, offset, data)
            self.draft = base, pieces[:count]
            if count in (1, len(pieces)) or self.dice.random() < 0.2:
                yield
        if not self.entry.debt and self.dice.random() < 0.08:
            self.stage.note(f"a rival replaces {self.entry.name}")
            self.entry.put(self.data())
            self.entry.has_rival = self.entry.is_uncertain = True

    def finish(self, fd: int, version: Version) -> None:
        name = self.entry.name
        try:
            try:
                if self.dice.random() < 0.2:
                    self.stage.call(f"fsync {name}", os.fsync, fd)
                    self.entry.debt = Debt(version)
                    self.entry.confirm("fsync")
            finally:
                self.stage.call(f"close {name}", os.close, fd)
        except Failed:
            # Whether anyone looked at the result cannot be known, so a copy is due all the same.
            self.entry.debt = Debt(version, reported=True)
            raise
        if self.entry.versions != [Version(version.content)]:
            self.accepted(self.entry, version, "close")

    def write_in_a_child(self, flags: int, pieces: list[Piece], version: Version) -> None:
        label = f"write {self.entry.name} {flags:#o} {describe(version.content)}, and exit"
        self.stage.call(label, write_and_exit, self.path, flags, pieces)
        if version.shortest is None:
            self.entry.allow(version)
        self.entry.debt = Debt(version)
        self.entry.is_uncertain = True

    def read(self) -> Steps:
        found = self.stage.call(f"read {self.entry.name}", tree.content, self.path)
        assert found == tree.digest(self.entry.latest or b""), f"wrong bytes in {self.entry.name}"
        yield

    # Names

    def unlink(self) -> Steps:
        gone = Version(None)
        self.entry.allow(gone)
        self.stage.call(f"unlink {self.entry.name}", os.unlink, self.path)
        self.accepted(self.entry, gone, "unlink")
        yield

    def rename(self) -> Steps:
        source, target = self.entry, self.stage.new_entry(self.folder)
        target.versions += [Version(each.content, each.shortest) for each in source.versions]
        source.allow(Version(None))
        self.stage.call(f"rename {source.name} {target.name}", os.rename, self.path,
                        self.stage.root / target.name)
        for entry in (source, target):
            self.accepted(entry, entry.versions[-1], "rename")
        self.entry = target
        yield

    def sync(self) -> Steps:
        self.stage.sync(self.dice.choice([self.entry.name, self.entry.name, self.folder, ""]))
        yield
