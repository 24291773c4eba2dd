"""Faults to inject, and the choice of the requests they strike."""

import random
import re
from dataclasses import dataclass, field

OPS = ("stat", "list", "read", "layout", "bucket", "upload", "resumable_start", "resumable_chunk",
       "compose", "rewrite", "move", "patch", "delete", "batch", "folder_get", "folder_list",
       "folder_create", "folder_delete", "folder_rename", "operation")
KINDS = ("status", "reset", "lose_reply", "cut", "stall", "delay", "flip", "keep")


@dataclass
class Fault:
    """README.md describes each kind and the details it uses."""

    kind: str
    op: str | None = None
    name: str | None = None
    times: int | None = 1
    skip: int = 0
    probability: float | None = None
    status: int = 503
    body: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    after: int | None = None
    ms: float = 0
    acted: bool = False

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"unknown fault {self.kind!r}; choose from {KINDS}")
        if self.op is not None and self.op not in OPS:
            raise ValueError(f"unknown op {self.op!r}; choose from {OPS}")
        self._pattern = re.compile(self.name or "")

    def strikes(self, op: str, name: str, rng: random.Random) -> bool:
        if self.times == 0 or self.op not in (None, op) or not self._pattern.search(name):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.probability is not None and rng.random() >= self.probability:
            return False
        if self.times is not None:
            self.times -= 1
        return True


def flip_bit(data: bytes, index: int) -> bytes:
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1:]
