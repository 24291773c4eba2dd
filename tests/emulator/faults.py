"""Faults to inject, and the choice of the requests they strike."""

import random
import re
from dataclasses import dataclass, field

OPS = ("permissions",
       "stat", "list", "read", "layout", "bucket", "upload", "resumable_start", "resumable_chunk",
       "compose", "rewrite", "move", "patch", "delete", "batch", "folder_get", "folder_list",
       "folder_create", "folder_delete", "folder_rename", "operation", "bidi_read", "bidi_write",
       "range", "flush", "multipart_start", "multipart_part", "multipart_copy",
       "multipart_complete", "multipart_abort", "multipart_list", "restore")
KINDS = ("status", "reset", "lose_reply", "cut", "stall", "delay", "flip", "keep", "redirect",
         "error_in_200")
_LATE_FAILING_OPS = ("rewrite", "multipart_copy", "multipart_complete")


@dataclass
class Fault:
    """README.md describes each kind and the details it uses."""

    kind: str
    op: str | list[str] | None = None
    name: str | None = None
    times: int | None = 1
    skip: int = 0
    probability: float | None = None
    status: int = 503
    code: int | None = None
    s3_code: str | None = None
    body: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    after: int | None = None
    ms: float = 0
    acted: bool = False

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"unknown fault {self.kind!r}; choose from {KINDS}")
        self._ops = [self.op] if isinstance(self.op, str) else self.op or []
        if not set(self._ops) <= set(OPS):
            raise ValueError(f"unknown op {self.op!r}; choose from {OPS}")
        if self.kind == "error_in_200":
            self._ops = self._ops or list(_LATE_FAILING_OPS)
            if not set(self._ops) <= set(_LATE_FAILING_OPS):
                raise ValueError(f"error_in_200 strikes only {_LATE_FAILING_OPS}")
        if self.code is not None and not 1 <= self.code <= 16:
            raise ValueError("a gRPC code is from 1 to 16")
        self._pattern = re.compile(self.name or "")

    @property
    def replaces_reply(self) -> bool:
        return self.kind in ("status", "error_in_200")

    def strikes(self, op: str, name: str, rng: random.Random) -> bool:
        if self.times == 0 or (self._ops and op not in self._ops) or not self._pattern.search(name):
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
