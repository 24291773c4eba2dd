"""Object data: immutable, and shared between objects, so that no change of name copies it."""

import hashlib
import os
import random
import tempfile
from bisect import bisect_right
from itertools import accumulate
from typing import IO, Iterable, Iterator, NamedTuple

from emulator import crc

MIB = 1 << 20
MEMORY_LIMIT = MIB


class DataFile:
    """A file with no name. It goes with its last reference or with the process, however killed."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self.file = file or tempfile.TemporaryFile()

    def __del__(self) -> None:
        self.file.close()

    def write(self, data: bytes, offset: int) -> None:
        while data:
            written = os.pwrite(self.file.fileno(), data, offset)
            data, offset = data[written:], offset + written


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

    def repeat_to(self, size: int) -> "Content":
        """These bytes over and over, which takes no more room than one copy."""
        times, rest = divmod(size, self.size)
        return Content.join([self] * times + [self.slice(0, rest)])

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


class Reserve:
    """Memory that is already the process's, for uploads to come. No part is used twice.

    In a virtual machine, the first touch of a page can cost ten times as much as copying into it.
    """

    def __init__(self, size: int) -> None:
        self._data = DataFile(open(os.memfd_create("reserve"), "wb"))
        self._size = size
        self._taken = 0
        zeros = bytes(MIB)
        for start in range(0, size, MIB):
            self._data.write(zeros, start)

    def take(self, size: int) -> Extent | None:
        """Room for a whole upload, unless that is small enough for the heap."""
        return self.take_any(size) if size > MEMORY_LIMIT else None

    def take_any(self, size: int) -> Extent | None:
        if size > self._size - self._taken:
            return None
        self._taken += size
        return Extent(self._data, self._taken - size, size)


class Spool:
    """Collects arriving bytes: in memory while they are few, then in a file.

    `room` is a part of a file that is known to be big enough for them all.
    """

    def __init__(self, room: Extent | None = None) -> None:
        self._size = 0
        self._crc32c = 0
        self._chunks: list[bytes] = []
        self._data = room.source if room and isinstance(room.source, DataFile) else None
        self._offset = room.offset if room else 0

    def write(self, chunk: bytes) -> None:
        self._crc32c = crc.extend(self._crc32c, chunk)
        if self._data is None and self._size + len(chunk) > MEMORY_LIMIT:
            self._data = DataFile()
            self._data.write(b"".join(self._chunks), 0)
            self._chunks.clear()
        if self._data:
            self._data.write(chunk, self._offset + self._size)
        else:
            self._chunks.append(chunk)
        self._size += len(chunk)

    def finish(self) -> Content:
        source = self._data or b"".join(self._chunks)
        return Content([Extent(source, self._offset, self._size)], self._crc32c)


class Growing:
    """The bytes of an appendable object. A snapshot of them stays as it is, whatever follows."""

    def __init__(self) -> None:
        self.size = 0
        self.crc32c = 0
        self._extents: list[Extent] = []
        self._data: DataFile | None = None
        self._data_size = 0

    def restart(self, content: Content) -> None:
        self.size, self.crc32c = content.size, content.crc32c()
        self._extents = list(content.extents(0, content.size, content.size))

    def write(self, chunk: bytes, reserve: Reserve | None = None) -> None:
        self.crc32c = crc.extend(self.crc32c, chunk)
        self.size += len(chunk)
        if self.size <= MEMORY_LIMIT:
            whole = b"".join([*(extent.read() for extent in self._extents), chunk])
            self._extents = [Extent(whole, 0, self.size)]
            return
        room = (reserve and reserve.take_any(len(chunk))) or self._take(len(chunk))
        assert isinstance(room.source, DataFile)
        room.source.write(chunk, room.offset)
        last = self._extents[-1] if self._extents else None
        if last and last.source is room.source and last.offset + last.size == room.offset:
            self._extents[-1] = last._replace(size=last.size + room.size)
        else:
            self._extents.append(room)

    def snapshot(self) -> Content:
        return Content(self._extents, self.crc32c)

    def _take(self, size: int) -> Extent:
        self._data = self._data or DataFile()
        self._data_size += size
        return Extent(self._data, self._data_size - size, size)


def generate(size: int, seed: int = 0) -> Iterator[bytes]:
    """Random-looking bytes, made quickly: each MiB is a different window on one random pool."""
    rng = random.Random(seed)
    pool = rng.randbytes(2 * min(size, MIB))
    for start in range(0, size, MIB):
        length = min(MIB, size - start)
        window = rng.randrange(len(pool) // 2)
        yield (rng.randbytes(16) + pool[window:window + length])[:length]
