"""The aws-chunked encoding, which lets a checksum follow the data."""

import re
from typing import AsyncIterator

from emulator.s3.errors import S3Error

MIN_CHUNK_BYTES = 8192
_MAX_LINE_BYTES = 4096


class ChunkReader:
    def __init__(self, body: AsyncIterator[bytes]) -> None:
        self._body = body
        self._buffer = b""

    async def data(self) -> AsyncIterator[bytes]:
        previous = MIN_CHUNK_BYTES
        while size := await self._size():
            if previous < MIN_CHUNK_BYTES:
                raise S3Error("InvalidChunkSizeError", "Only the last chunk may be smaller than "
                              f"{MIN_CHUNK_BYTES} bytes.", status=403)
            previous = size
            while size:
                if not self._buffer:
                    await self._fill()
                piece, self._buffer = self._buffer[:size], self._buffer[size:]
                size -= len(piece)
                yield piece
            if await self._line():
                raise S3Error("IncompleteBody", "A chunk is longer than it was said to be.")

    async def trailers(self) -> dict[str, str]:
        trailers = {}
        while line := await self._line():
            name, _, value = line.partition(":")
            trailers[name.lower()] = value.strip()
        return trailers

    async def _size(self) -> int:
        line = await self._line()
        if not re.fullmatch(r"[0-9A-Fa-f]{1,16}", line):
            raise S3Error("IncompleteBody", "A chunk does not begin with its size.")
        return int(line, 16)

    async def _line(self) -> str:
        while b"\r\n" not in self._buffer:
            if len(self._buffer) > _MAX_LINE_BYTES:
                raise S3Error("IncompleteBody", "A line of the encoding has no end.")
            await self._fill()
        line, _, self._buffer = self._buffer.partition(b"\r\n")
        return line.decode("latin-1")

    async def _fill(self) -> None:
        more = await anext(self._body, None)
        if more is None:
            raise S3Error("IncompleteBody", "The body ended before its last chunk.")
        self._buffer += more
