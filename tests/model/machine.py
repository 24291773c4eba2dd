"""The operations. Each runs on the local directory and on the mount, and the outcomes must agree.

Operands are picked among the paths and handles that exist at that moment, so that most calls
succeed and none is rejected.
"""

import os
import random
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Callable

from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from model import tree
from model.mapping import Mapping
from model.rig import Rig
from model.tree import digest, outcome
from model.weather import SMALL

KIB = 1 << 10
MIB = 1 << 20
NOISE = random.Random(0).randbytes(10 * MIB)
# In a listing, "a.b" comes between "a" and "a/".
NAMES = ["a", "b", "a.b", "c d", "é%2F+#?"]
SMALL_SIZES = [0, 1, 5, 100, 1000, 4095, 4096, 4097, 10_000, 70_000, 128 * KIB + 1]
# Past a block, a small file, and one request at the lowest memory limit.
SIZES = SMALL_SIZES * 2 + [256 * KIB, MIB + 1, 2 * MIB, 2 * MIB + 7, 9 * MIB + 3]
SMALL_FILE = 2 * MIB
LARGEST_FILE = 24 * MIB
MOST_HANDLES = 6
OPENING_OPERATIONS = 60
KILL_ODDS = 0.02
FOLLOWING_OPERATIONS = 4
# Equal weights would keep the tree almost empty.
WEIGHTS = {"open": 3, "rename": 3, "write": 2, "use_mapping": 2, "save": 1.5, "set_attribute": 1.5,
           "unlink": 0.7, "rmdir": 0.5, "symlink": 0.4, "fallocate": 0.3}
OPEN_FLAGS = [
    os.O_RDWR,
    os.O_RDWR | os.O_CREAT,
    os.O_RDWR | os.O_CREAT | os.O_EXCL,
    os.O_RDWR | os.O_CREAT | os.O_TRUNC,
    os.O_RDWR | os.O_CREAT | os.O_APPEND,
    os.O_WRONLY | os.O_APPEND,
    os.O_WRONLY | os.O_TRUNC,
    os.O_RDONLY,
]


@dataclass
class Handle:
    local: int
    mounted: int


@dataclass
class Mapped:
    local: Mapping
    mounted: Mapping
    local_fd: int


def read_range(fd: int, size: int, offset: int, uncached: bool) -> tuple[int, int]:
    if uncached:
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    return digest(os.pread(fd, size, offset))


def write_file(path: str, mode: str, data: bytes) -> None:
    with open(path, mode) as file:
        file.write(data)


def copy_file(source: str, target: str) -> None:
    with open(source, "rb") as reader, open(target, "wb") as writer:
        while os.copy_file_range(reader.fileno(), writer.fileno(), 1 << 30):
            pass


Operation = Callable[["Machine", random.Random], None]
OPERATIONS: list[Operation] = []


def operation(method: Operation) -> Any:
    """A rule that does this operation and a few more. Their operands all follow from one drawn
    number, since a draw costs more than a call."""

    def step(self: "Machine", draw: int) -> None:
        self.history.update(str(draw))
        method(self, self.history.dice)
        self.wander(FOLLOWING_OPERATIONS)

    OPERATIONS.append(method)
    step.__name__ = method.__name__
    return rule(draw=strategies.integers(0, 255))(step)


class History:
    """What an example has done, and the random numbers that follow from its draws."""

    def __init__(self) -> None:
        self.dice = random.Random(0)
        self.lines: list[str] = []

    def update(self, draw: str) -> None:
        self.dice.seed(f"{self.dice.random()} {draw}")


class Machine(RuleBasedStateMachine):
    def __init__(self, rig: Rig, history: History) -> None:
        super().__init__()
        self.rig = rig
        self.history = history
        self.handles: list[Handle] = []
        self.mappings: list[Mapped] = []
        self.paths: list[str] = []
        self.prefix = ""
        self.commits_in_background = False

    @initialize(salt=strategies.binary(min_size=4, max_size=4))
    def begin(self, salt: bytes) -> None:
        self.history.update(f"{self.rig.seed} {self.rig.examples} {salt.hex()}")
        dice = self.history.dice
        self.small = dice.random() < 0.5
        self.rig.examples += 1
        self.prefix = f"{SMALL if self.small else 'large-'}{self.rig.examples}"
        self.local = f"{self.rig.local}/{self.prefix}"
        os.mkdir(self.local)
        os.mkdir(self.mounted)
        if self.rig.weather:
            self.rig.weather.expire_tokens()
        # Hypothesis begins with examples of a step or two, which need something to work on.
        for _ in range(3):
            self.on_paths("mkdir", os.mkdir, [self.new_path(dice)])
            self.names_changed()
        for _ in range(6):
            self.on_paths("save", write_file, [self.new_path(dice)], "wb", self.data(dice))
        self.names_changed()
        self.wander(OPENING_OPERATIONS)
        if self.rig.weather and "outage" in self.rig.setup and self.rig.examples == 2:
            self.rig.weather.begin_outage()
            self.wander(OPENING_OPERATIONS)

    def wander(self, count: int) -> None:
        weights = [WEIGHTS.get(method.__name__, 1) for method in OPERATIONS]
        for method in self.history.dice.choices(OPERATIONS, weights, k=count):
            method(self, self.history.dice)
            if self.rig.survives_a_kill() and self.history.dice.random() < KILL_ODDS:
                self.kill_daemon()

    def kill_daemon(self) -> None:
        """Handles stay open, but first all that a kill may take away is made safe."""
        while self.mappings:
            self.unmap(self.mappings[-1])
        for handle in list(self.handles):
            if self.name_of(handle.local) is None:
                self.close_handle(handle)
            else:
                os.fsync(handle.mounted)
        if self.commits_in_background:
            self.sync_folder()
        self.history.lines.append("kill the daemon")
        self.rig.kill_daemon()

    def teardown(self) -> None:
        # Hypothesis calls this after a failure too, which a second one must not hide.
        if self.prefix and not sys.exc_info()[1]:
            self.check_both_mounts()
        while self.handles or self.mappings:
            with suppress(AssertionError):
                self.release_all()

    @property
    def mounted(self) -> str:
        return f"{self.rig.active.path}/{self.prefix}"

    # Comparing

    def record(self, name: str, operands: tuple[Any, ...], expected: Any, actual: Any) -> Any:
        shown = [f"<{len(item)} bytes>" if isinstance(item, bytes) else item for item in operands]
        self.history.lines.append(f"{name} {shown} -> {actual}")
        self.rig.counts[name] += 1
        assert actual == expected, f"{name} {shown} gave {actual}, and locally {expected}"
        return actual

    def on_paths(self, name: str, call: Callable[..., Any], paths: list[str], *rest: Any) -> None:
        expected, actual = (
            outcome(call, *(f"{root}/{path}" for path in paths), *rest)
            for root in (self.local, self.mounted)
        )
        self.record(name, (*paths, *rest), expected, actual)

    def on_handle(self, name: str, call: Callable[..., Any], handle: Handle, *rest: Any) -> None:
        expected, actual = (outcome(call, fd, *rest) for fd in (handle.local, handle.mounted))
        self.record(name, (handle.mounted, *rest), expected, actual)

    def attributes(self, target: str | int) -> tuple[Any, ...]:
        # POSIX lets a store through a mapping change the mtime at any time up to msync.
        status = os.fstat(target) if isinstance(target, int) else os.lstat(target)
        return tree.attributes(status, with_mtime=not self.mappings)

    # Operands

    def new_path(self, dice: random.Random) -> str:
        folders = [f"{path}/" for path in self.folders() if path.count("/") < 2]
        return dice.choice(["", *folders]) + dice.choice(NAMES)

    def folders(self) -> list[str]:
        return [path for path in self.paths if os.path.isdir(f"{self.local}/{path}")]

    def path(self, dice: random.Random) -> str:
        """Mostly one that exists, often an open one; else a free name, or one beneath a file."""
        if not self.paths or dice.random() < 0.1:
            return self.new_path(dice)
        if self.handles and dice.random() < 0.4:
            return self.name_of(dice.choice(self.handles).local) or dice.choice(self.paths)
        return dice.choice(self.paths) + ("/a" if dice.random() < 0.05 else "")

    def name_of(self, local_fd: int) -> str | None:
        if not os.fstat(local_fd).st_nlink:
            return None
        return os.path.relpath(os.readlink(f"/proc/self/fd/{local_fd}"), self.local)

    def either_path(self, dice: random.Random) -> str:
        return self.path(dice) if dice.random() < 0.5 else self.new_path(dice)

    def names_changed(self) -> None:
        self.paths = tree.entries(self.local)

    def size(self, dice: random.Random) -> int:
        return dice.choice(SMALL_SIZES if self.small else SIZES)

    def data(self, dice: random.Random, offset: int = 0) -> bytes:
        """As much as a file may take at `offset`."""
        room = (SMALL_FILE if self.small else LARGEST_FILE) - offset
        start = dice.randrange(MIB // 2)
        return NOISE[start:start + max(0, min(self.size(dice), room))]

    def offset(self, dice: random.Random, handle: Handle) -> int:
        end = os.fstat(handle.local).st_size
        return dice.choice([0, end, dice.randint(0, end), self.size(dice)])

    def handle(self, dice: random.Random) -> Handle:
        for path in (self.path(dice), f"fresh-{len(self.history.lines)}"):
            if not self.handles:
                self.open_path(path, os.O_RDWR | os.O_CREAT)
        return dice.choice(self.handles)

    # Names

    @operation
    def mkdir(self, dice: random.Random) -> None:
        self.on_paths("mkdir", os.mkdir, [self.new_path(dice)], dice.choice([0o755, 0o700]))
        self.names_changed()

    @operation
    def rmdir(self, dice: random.Random) -> None:
        self.on_paths("rmdir", os.rmdir, [dice.choice([self.path(dice), *self.folders()])])
        self.names_changed()

    @operation
    def unlink(self, dice: random.Random) -> None:
        self.on_paths("unlink", os.unlink, [self.path(dice)])
        self.names_changed()

    @operation
    def rename(self, dice: random.Random) -> None:
        source, target = self.path(dice), self.either_path(dice)
        if source == target:
            source = self.path(dice)
        if os.path.isdir(f"{self.local}/{source}"):
            target = dice.choice([target, self.new_path(dice), dice.choice(NAMES)])
        self.on_paths("rename", os.rename, [source, target])
        self.names_changed()

    @operation
    def symlink(self, dice: random.Random) -> None:
        self.on_paths("symlink", lambda path, target: os.symlink(target, path),
                      [self.new_path(dice)], dice.choice(NAMES))
        self.names_changed()

    @operation
    def listdir(self, dice: random.Random) -> None:
        folder = os.path.dirname(self.path(dice))
        self.on_paths("listdir", lambda path: sorted(os.listdir(path)), [folder])

    # Attributes

    @operation
    def stat(self, dice: random.Random) -> None:
        self.on_paths("stat", self.attributes, [self.either_path(dice)])

    @operation
    def fstat(self, dice: random.Random) -> None:
        self.on_handle("fstat", self.attributes, self.handle(dice))

    @operation
    def set_attribute(self, dice: random.Random) -> None:
        name = dice.choice(["user.one", "user.two"])
        time = dice.randrange(tree.LONG_AGO_NS)
        changes: list[tuple[Any, ...]] = [
            ("chmod", os.chmod, dice.choice([0o700, 0o755, 0o744])),
            ("setxattr", os.setxattr, name, dice.choice([b"text", b"\0\xff", b""])),
            ("removexattr", os.removexattr, name),
        ]
        if not self.mappings:
            changes.append(("utimens", lambda target, ns: os.utime(target, ns=(ns, ns)), time))
        label, call, *rest = dice.choice(changes)
        if dice.random() < 0.3:
            self.on_handle(f"f{label}", call, self.handle(dice), *rest)
        else:
            self.on_paths(label, call, [self.path(dice)], *rest)

    # Whole files

    @operation
    def save(self, dice: random.Random) -> None:
        data = self.data(dice)
        self.commits_in_background |= not data
        self.on_paths("save", write_file, [self.either_path(dice)], "wb", data)
        self.names_changed()

    @operation
    def append(self, dice: random.Random) -> None:
        path = self.path(dice)
        end = os.path.getsize(f"{self.local}/{path}") if self.is_file(path) else 0
        self.on_paths("append", write_file, [path], "ab", self.data(dice, end))
        self.names_changed()

    @operation
    def load(self, dice: random.Random) -> None:
        self.on_paths("load", tree.content, [self.path(dice)])

    @operation
    def copy(self, dice: random.Random) -> None:
        self.commits_in_background = True
        self.on_paths("copy", copy_file, [self.path(dice), self.either_path(dice)])
        self.names_changed()

    @operation
    def truncate(self, dice: random.Random) -> None:
        path, size = self.path(dice), self.size(dice)
        # Filesystems disagree on whether keeping the size changes the mtime.
        size += self.is_file(path) and size == os.path.getsize(f"{self.local}/{path}")
        self.commits_in_background |= bool(self.handles or self.mappings)
        self.on_paths("truncate", os.truncate, [path], size)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(f"{self.local}/{path}")

    # Handles, which stay open across everything else

    def open_path(self, path: str, flags: int) -> None:
        if os.path.isdir(f"{self.local}/{path}"):
            flags = flags & ~os.O_ACCMODE | os.O_RDWR
        local, mounted = (outcome(os.open, f"{root}/{path}", flags, 0o644)
                          for root in (self.local, self.mounted))
        if isinstance(local, int) and isinstance(mounted, int):
            self.handles.append(Handle(local, mounted))
            local = mounted
        self.commits_in_background |= bool(flags & os.O_TRUNC)
        self.record("open", (path, oct(flags)), local, mounted)
        self.names_changed()

    def close_handle(self, handle: Handle) -> None:
        self.handles.remove(handle)
        try:
            # No later comparison of trees will see a file that has lost its name.
            if not self.name_of(handle.local):
                size = os.fstat(handle.local).st_size + 1
                self.on_handle("pread", read_range, handle, size, 0, True)
        finally:
            self.on_handle("close", os.close, handle)

    @operation
    def open(self, dice: random.Random) -> None:
        if len(self.handles) == MOST_HANDLES:
            self.close_handle(dice.choice(self.handles))
        flags = dice.choice(OPEN_FLAGS)
        self.open_path(self.either_path(dice) if flags & os.O_CREAT else self.path(dice), flags)

    @operation
    def close(self, dice: random.Random) -> None:
        self.close_handle(self.handle(dice))

    @operation
    def write(self, dice: random.Random) -> None:
        handle = self.handle(dice)
        for _ in range(dice.randint(1, 3)):
            offset = self.offset(dice, handle)
            data = self.data(dice, max(offset, os.fstat(handle.local).st_size))
            self.on_handle("pwrite", os.pwrite, handle, data, offset)

    @operation
    def read(self, dice: random.Random) -> None:
        handle = self.handle(dice)
        for _ in range(dice.randint(1, 3)):
            operands = self.size(dice), self.offset(dice, handle), dice.random() < 0.7
            self.on_handle("pread", read_range, handle, *operands)

    @operation
    def ftruncate(self, dice: random.Random) -> None:
        handle = self.handle(dice)
        self.on_handle("ftruncate", os.ftruncate, handle, self.offset(dice, handle))

    @operation
    def fallocate(self, dice: random.Random) -> None:
        handle = self.handle(dice)
        end = os.fstat(handle.local).st_size
        self.on_handle("fallocate", os.posix_fallocate, handle, end, len(self.data(dice, end)))

    @operation
    def fsync(self, dice: random.Random) -> None:
        handle = self.handle(dice)
        self.record("fsync", (handle.mounted,), None, outcome(os.fsync, handle.mounted))
        self.expect_stored(handle.local)

    def expect_stored(self, local_fd: int) -> None:
        if relative := self.name_of(local_fd):
            path, name = f"{self.local}/{relative}", f"{self.prefix}/{relative}"
            stored = digest(self.rig.bucket.get(name)) if self.rig.bucket.stat(name) else None
            assert stored == tree.content(path), f"after a sync, the bucket has {stored} as {name}"

    # Mappings, which outlive their handles

    @operation
    def use_mapping(self, dice: random.Random) -> None:
        if not self.mappings or dice.random() < 0.2:
            self.map(self.handle(dice))
        if not self.mappings:
            return
        mapped = dice.choice(self.mappings)
        end = min(mapped.local.size, os.fstat(mapped.local_fd).st_size)
        offset = dice.randint(0, end)
        data = self.data(dice)[:min(end - offset, 300 * KIB)]
        accesses: list[tuple[Any, ...]] = [
            ("mmap store", Mapping.store, data),
            ("mmap load", lambda side, at, size: digest(side.load(at, size)), len(data)),
        ]
        label, call, operand = dice.choice(accesses)
        expected, actual = (outcome(call, side, offset, operand)
                            for side in (mapped.local, mapped.mounted))
        self.record(label, (mapped.local_fd, offset, operand), expected, actual)
        if dice.random() < 0.2:
            # An msync covers only its own range, and another mapping of the file may be longer.
            for other in self.mappings:
                if os.path.sameopenfile(other.local_fd, mapped.local_fd):
                    self.record("msync", (other.local_fd,), None, outcome(other.mounted.sync))
            self.expect_stored(mapped.local_fd)
        if dice.random() < 0.3:
            self.unmap(mapped)

    def map(self, handle: Handle) -> None:
        size = os.fstat(handle.local).st_size
        local, mounted = (outcome(Mapping, fd, size) for fd in (handle.local, handle.mounted))
        if isinstance(local, Mapping) and isinstance(mounted, Mapping):
            self.mappings.append(Mapped(local, mounted, os.dup(handle.local)))
            local = mounted = self.mappings[-1].local_fd
        self.record("mmap", (handle.mounted, size), local, mounted)

    def unmap(self, mapped: Mapped) -> None:
        self.mappings.remove(mapped)
        self.commits_in_background = True
        os.close(mapped.local_fd)
        expected, actual = (outcome(side.close) for side in (mapped.local, mapped.mounted))
        self.record("munmap", (mapped.local_fd,), expected, actual)

    # The other mount

    def release_all(self) -> None:
        while self.handles:
            self.close_handle(self.handles[-1])
        while self.mappings:
            self.unmap(self.mappings[-1])

    def sync_folder(self) -> None:
        folder = os.open(self.mounted, os.O_RDONLY)
        result = outcome(os.fsync, folder)
        os.close(folder)
        self.record("fsync", (".",), None, result)
        self.commits_in_background = False

    def check_both_mounts(self) -> None:
        self.release_all()
        # Otherwise `close` alone must have been enough.
        if self.commits_in_background or "write-back" in self.rig.setup:
            self.sync_folder()
        expected = tree.snapshot(self.local)
        for what, mount in (("the other mount", self.rig.other), ("the mount", self.rig.active)):
            tree.expect_same(what, expected, tree.snapshot(f"{mount.path}/{self.prefix}"))
        self.rig.record_moment(self.prefix)

    @operation
    def hand_over(self, dice: random.Random) -> None:
        if dice.random() < (0.7 if "two-mounts" in self.rig.setup else 0.15):
            self.history.lines.append("check both mounts")
            self.check_both_mounts()
            if "two-mounts" in self.rig.setup:
                self.history.lines.append("change mounts")
                self.rig.active, self.rig.other = self.rig.other, self.rig.active
            elif dice.random() < 0.4:
                self.history.lines.append("change mounts")
                self.rig.remount()
