"""Finds the local copies that a daemon leaves of what it could not upload."""

from pathlib import Path
from typing import Iterable

from emulator.client import Emulator

PATTERNS = ("gcsfuse-unsaved-*", "kept-*")


def has_copy(content: bytes, places: Iterable[Path], emulator: Emulator) -> bool:
    """Whether a user can get `content` back from one of these temp or journal directories."""
    copies = [path for place in places for pattern in PATTERNS for path in place.glob(pattern)]
    return any(path.stat().st_size == len(content) and path.read_bytes() == content
               for path in copies)
