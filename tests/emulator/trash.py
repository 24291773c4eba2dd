"""Soft-deleted objects, each kept until its time runs out."""

import secrets
import time
from collections import deque
from dataclasses import replace

from emulator.history import History
from emulator.objects import Object, SoftDeletion


class Trash(History):
    def __init__(self) -> None:
        super().__init__()
        self._oldest_first: deque[tuple[SoftDeletion, Object]] = deque()

    def add(self, obj: Object, now: float, seconds: float, with_token: bool) -> None:
        deletion = SoftDeletion(now, seconds, secrets.token_urlsafe() if with_token else None)
        self.put(replace(obj, deleted=obj.deleted or now, soft_deletion=deletion))
        self._oldest_first.append((deletion, obj))

    def expire(self) -> None:
        while self._oldest_first and self._oldest_first[0][0].ends <= time.time():
            self.drop(self._oldest_first.popleft()[1])
