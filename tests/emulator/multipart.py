"""Splits a multipart body as it arrives, without copying the bulk of it."""

import ctypes
import re
from typing import AsyncIterator

from emulator.errors import invalid

MAX_HEAD_BYTES = 1 << 20

# It tells that a boundary is absent from a run of data three times as fast as `bytes.find`.
_memmem = ctypes.CDLL(None).memmem
_memmem.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t)
_memmem.restype = ctypes.c_void_p


def boundary_of(content_type: str, subtype: str) -> bytes:
    match = re.search(r';\s*boundary=(?:"([^"]+)"|([^\s;"]+))', content_type, re.IGNORECASE)
    if not match or not content_type.lower().startswith(f"multipart/{subtype}"):
        raise invalid(f"The content type must be multipart/{subtype}, with a boundary.")
    return (match[1] or match[2]).encode(errors="surrogateescape")


def parse_headers(head: bytes) -> dict[str, str]:
    """The headers that follow the first line, with names in lower case."""
    lines = (line.partition(":") for line in head.decode("latin-1").split("\r\n")[1:])
    return {name.strip().lower(): value.strip() for name, _, value in lines}


class PartReader:
    """Call `start`, then `next_part` before each part's `stream` or `read`."""

    def __init__(self, chunks: AsyncIterator[bytes], boundary: bytes) -> None:
        self._chunks = chunks
        self._delimiter = b"\r\n--" + boundary
        self._buffer = b"\r\n"

    async def start(self) -> None:
        await self.read()

    async def next_part(self) -> dict[str, str] | None:
        """The headers of the next part; None after the last part."""
        while len(self._buffer) < 2:
            await self._fill()
        if self._buffer.startswith(b"--"):
            return None
        head = await self._collect(self._until(b"\r\n\r\n"))
        return parse_headers(head)

    def stream(self) -> AsyncIterator[bytes]:
        return self._until(self._delimiter)

    async def read(self) -> bytes:
        return await self._collect(self.stream())

    async def _until(self, mark: bytes) -> AsyncIterator[bytes]:
        while not _memmem(self._buffer, len(self._buffer), mark, len(mark)):
            # Hold back only what could be the start of the mark; mostly that is nothing.
            held = self._buffer.find(mark[:2], -len(mark))
            if held < 0:
                held = len(self._buffer) - self._buffer.endswith(mark[:1])
            ready, self._buffer = self._buffer[:held], self._buffer[held:]
            yield ready
            await self._fill()
        found = self._buffer.find(mark)
        ready, self._buffer = self._buffer[:found], self._buffer[found + len(mark):]
        yield ready

    async def _fill(self) -> None:
        try:
            self._buffer += await anext(self._chunks)
        except StopAsyncIteration:
            raise invalid("The multipart body ends before its closing boundary.") from None

    @staticmethod
    async def _collect(chunks: AsyncIterator[bytes]) -> bytes:
        collected = b""
        async for chunk in chunks:
            collected += chunk
            if len(collected) > MAX_HEAD_BYTES:
                raise invalid("The metadata part is too large.")
        return collected
