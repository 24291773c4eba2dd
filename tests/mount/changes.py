"""The kinds of commit and rename, each with what the bucket holds before and after."""

import os
from dataclasses import dataclass, field
from typing import Callable

from harness.writers import write_and_exit
from support import MIB, digest, noise, opened
from writing import append

OLD, NEW = noise(3000, 1), noise(5000, 2)
OLD_LARGE, NEW_LARGE = noise(2 * MIB + 1, 3), noise(5 * MIB + 2, 4)
TREE = {"a": OLD, "b": NEW, "sub/c": b"c"}


@dataclass
class Change:
    before: dict
    act: Callable
    after: dict
    flags: tuple = ()
    kinds: tuple = ("flat", "hns", "rapid", "s3")
    unfinalized: bool = False
    # Other states that a refusal may leave, as when the close that follows it succeeds.
    halfway: tuple = ()
    settings: dict = field(default_factory=dict)
    write_back: bool = False
    # The writer exits with the file open, so no call of its own can fail for a refusal.
    unheard: bool = False


def under(prefix):
    return {prefix + name: data for name, data in TREE.items()}


def write(data):
    return lambda home: (home / "f").write_bytes(data)


def add(data):
    return lambda home: append(home / "f", data)


def exit_after(flags, data):
    return lambda home: write_and_exit(home / "f", flags, [(0, data)])


def remove(home):
    os.unlink(home / "f")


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
    "create-and-exit": Change({}, exit_after(os.O_CREAT, NEW), {"f": NEW}, kinds=("flat",),
                              unheard=True),
    "replace-and-exit": Change({"f": OLD}, exit_after(os.O_TRUNC, NEW_LARGE), {"f": NEW_LARGE},
                               kinds=("flat", "rapid"), unheard=True),
    "append-and-exit": Change({"f": OLD_LARGE}, exit_after(os.O_APPEND, NEW),
                              {"f": OLD_LARGE + NEW}, kinds=("flat",), unheard=True),
    "remove-later": Change({"f": OLD}, remove, {}, kinds=("flat",), write_back=True),
    "replace-later": Change({"f": OLD}, write(NEW), {"f": NEW}, kinds=("flat",), write_back=True),
    "rename-later": Change({"f": OLD, "g": NEW}, move("g", "f"), {"f": NEW},
                           kinds=("flat", "rapid"), write_back=True),
}
