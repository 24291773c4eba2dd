"""Object data: immutable, and shared between objects, so that no change of name copies it."""

import hashlib
import os
import random
import tempfile
from bisect import bisect_right
from itertools import accumulate
from typing import Iterable, Iterator, NamedTuple

from emulator import crc

MIB = 1 << 20
MEMORY_LIMIT = MIB


class DataFile:
    """A file with no name. It goes with its last reference or with the process, however killed."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()

    def __del__(self) -> None:
        self.file.close()


class Extent(NamedTuple):
    source: bytes | DataFile
    offset: int
    size: int

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[self.offset:self.offset + self.size]
        return os.pread(self.source.file.fileno(), self.size, self.offset)


class Content:
    """A run of extents. Hashes that are not known at the start are computed on first use."""

    __slots__ = ("size", "_extents", "_starts", "_crc32c", "_md5")

    def __init__(self, extents: Iterable[Extent], crc32c: int | None = None) -> None:
        self._extents = tuple(extent for extent in extents if extent.size)
        self._starts = tuple(accumulate((extent.size for extent in self._extents), initial=0))
        self.size = self._starts[-1]
        self._crc32c = crc32c
        self._md5: bytes | None = None

    @staticmethod
    def of(chunks: Iterable[bytes]) -> "Content":
        spool = Spool()
        for chunk in chunks:
            spool.write(chunk)
        return spool.finish()

    @staticmethod
    def join(parts: list["Content"]) -> "Content":
        joined = 0
        for part in parts:
            joined = crc.combine(joined, part.crc32c(), part.size)
        return Content((extent for part in parts for extent in part._extents), joined)

    def extents(self, start: int, end: int, largest: int = MIB) -> Iterator[Extent]:
        """Covers the bytes from `start` up to `end`, which lie within the content."""
        while start < end:
            index = bisect_right(self._starts, start) - 1
            source, offset, size = self._extents[index]
            skipped = start - self._starts[index]
            size = min(size - skipped, end - start, largest)
            yield Extent(source, offset + skipped, size)
            start += size

    def slice(self, start: int, end: int) -> "Content":
        if (start, end) == (0, self.size):
            return self
        return Content(self.extents(start, end, self.size))

    def chunks(self) -> Iterator[bytes]:
        return (extent.read() for extent in self.extents(0, self.size))

    def crc32c(self) -> int:
        if self._crc32c is None:
            self._crc32c = 0
            for chunk in self.chunks():
                self._crc32c = crc.extend(self._crc32c, chunk)
        return self._crc32c

    def md5(self) -> bytes:
        if self._md5 is None:
            digest = hashlib.md5()
            for chunk in self.chunks():
                digest.update(chunk)
            self._md5 = digest.digest()
        return self._md5

    def md5_is_cheap(self) -> bool:
        return self._md5 is not None or self.size <= MEMORY_LIMIT


class Spool:
    """Collects arriving bytes: in memory while they are few, then in a file."""

    def __init__(self) -> None:
        self._size = 0
        self._crc32c = 0
        self._chunks: list[bytes] = []
        self._data: DataFile | None = None

    def write(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._crc32c = crc.extend(self._crc32c, chunk)
        self._chunks.append(chunk)
        if self._size > MEMORY_LIMIT:
            self._data = self._data or DataFile()
            self._data.file.writelines(self._chunks)
            self._chunks.clear()

    def finish(self) -> Content:
        if self._data:
            self._data.file.flush()
        source = self._data or b"".join(self._chunks)
        return Content([Extent(source, 0, self._size)], self._crc32c)


def generate(size: int, seed: int = 0) -> Iterator[bytes]:
    """Random-looking bytes, made quickly: each MiB is a different window on one random pool."""
    rng = random.Random(seed)
    pool = rng.randbytes(2 * min(size, MIB))
    for start in range(0, size, MIB):
        length = min(MIB, size - start)
        window = rng.randrange(len(pool) // 2)
        yield (rng.randbytes(16) + pool[window:window + length])[:length]
