"""What goes wrong around a daemon, and for how long."""

import random
from contextlib import ExitStack
from typing import Callable

from emulator.client import Emulator
from harness.disk import BreakableDisk, Disk, descriptors_limited

from model.weather import CHANGES, UPLOADS

MIB = 1 << 20
REFUSABLE = [op for op in CHANGES if op != "batch"]
# The daemon must get by without these, and no caller may notice.
HARMLESS = {"cache full", "cache frozen", "journal full"}
WEIGHTS = {"refusal": 3, "temp full": 2, "journal read-only": 3}


class Troubles:
    def __init__(self, emulator: Emulator, pid: int, disks: dict[str, Disk]) -> None:
        self._emulator = emulator
        self._pid = pid
        self._disks = disks
        self._lasting = ExitStack()
        self.seen: set[str] = set()
        self.current: set[str] = set()
        self._beginnings: dict[str, Callable[[str, random.Random], None]] = {
            "refusal": self._refuse,
            "descriptors": self._limit_descriptors,
            **{f"{name} full": self._fill for name in disks},
            **{f"{name} frozen": self._freeze for name in disks if name != "journal"},
            **{f"{name} read-only": self._break for name in disks if name == "journal"},
        }

    def choose(self, dice: random.Random) -> list[str]:
        """Few kinds at a time, since each excuses faults that another would show."""
        weighted = [name for name in self._beginnings for _ in range(WEIGHTS.get(name, 1))]
        return dice.sample(weighted, dice.choice((0, 1, 1, 1, 1, 1, 2, 2)))

    def begin(self, name: str, dice: random.Random) -> None:
        if name not in self.current and not self.is_read_only(name.split()[0]):
            self.seen.add(name)
            self.current.add(name)
            self._beginnings[name](name.split()[0], dice)

    def end(self) -> None:
        """A disk that has turned read-only stays so until `repair`."""
        self._lasting.close()
        self.current.clear()

    def repair(self) -> None:
        self.end()
        for name, disk in self._disks.items():
            if isinstance(disk, BreakableDisk) and self.is_read_only(name):
                disk.repair()

    def is_read_only(self, disk: str) -> bool:
        return f"{disk} read-only" in self.seen

    def may_fail_calls(self) -> bool:
        return bool(self.seen - HARMLESS)

    def _refuse(self, _: str, dice: random.Random) -> None:
        self._emulator.add_fault("status", status=403, times=None, skip=dice.choice((0, 0, 0, 2)),
                                 op=dice.choice((REFUSABLE, UPLOADS)))
        self._lasting.callback(self._emulator.clear_faults)

    def _limit_descriptors(self, _: str, dice: random.Random) -> None:
        self._lasting.enter_context(descriptors_limited(self._pid, dice.choice((0, 0, 1, 3))))

    def _fill(self, name: str, dice: random.Random) -> None:
        if f"{name} frozen" not in self.current:
            self._disks[name].fill(leave=dice.choice((0, 0, 100_000, 2 * MIB)))
            self._lasting.callback(self._free, name)

    def _free(self, name: str) -> None:
        if not self.is_read_only(name):
            self._disks[name].free()

    def _freeze(self, name: str, _: random.Random) -> None:
        self._disks[name].freeze()
        self._lasting.callback(self._disks[name].thaw)

    def _break(self, name: str, _: random.Random) -> None:
        disk = self._disks[name]
        assert isinstance(disk, BreakableDisk)
        disk.turn_read_only()
