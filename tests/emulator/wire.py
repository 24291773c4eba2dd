"""Moves the bytes of one HTTP exchange, at the model's speed and with its fault, if any."""

import asyncio
import os
import socket
import struct
from typing import AsyncIterator, Iterator, NoReturn

from aiohttp import web

from emulator.call import Call, Reply
from emulator.content import Content, DataFile, Extent, Spool
from emulator.errors import invalid
from emulator.faults import Fault, flip_bit
from emulator.multipart import PartReader, boundary_of
from emulator.network import Pacer
from emulator.service import Service

MAX_JSON_BYTES = 10_000_000
# A paced reply begins with a small slice, so that its first bytes are not held up by the rest.
FIRST_SLICE = 128 * 1024
SENDFILE_FROM = 64 * 1024
STALL_POLL_SECONDS = 0.05


class Wire:
    """Raises ConnectionError when the connection is gone, whichever end broke it."""

    def __init__(self, service: Service, request: web.BaseRequest) -> None:
        self._request = request
        self._model = service.model
        self._traffic = service.traffic
        self._reserve = service.reserve
        self._socket: int | None = None
        self._parts: PartReader | None = None
        self._fault: Fault | None = None
        self._fault_at = 0

    def close(self) -> None:
        if self._socket is not None:
            os.close(self._socket)

    @property
    def _transport(self) -> asyncio.Transport:
        transport = self._request.transport
        if transport is None or transport.is_closing():
            raise ConnectionResetError
        return transport

    def reset(self) -> NoReturn:
        self._transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._transport.abort()
        raise ConnectionResetError

    async def stall(self) -> NoReturn:
        """Waits for the client to give up."""
        while self._request.transport is not None:
            await self._request.release()  # The connection's end is behind any unread body.
            await asyncio.sleep(STALL_POLL_SECONDS)
        raise ConnectionResetError

    def arm(self, fault: Fault) -> None:
        """Sets a cut, stall or flip for the next bytes that move, in either direction."""
        self._fault, self._fault_at = fault, fault.after or 0

    def _pass(self, size: int) -> int | None:
        """Counts down to the fault. Returns its place if that is within the next `size` bytes."""
        if self._fault is None:
            return None
        place = self._fault_at
        self._fault_at -= size
        return place if 0 <= place < size else None

    def _flips(self) -> bool:
        return self._fault is not None and self._fault.kind == "flip"

    async def _break_off(self) -> NoReturn:
        if self._fault is not None and self._fault.kind == "stall":
            await self.stall()
        self._transport.close()
        raise ConnectionResetError

    async def _body(self) -> AsyncIterator[bytes]:
        if not self._request.body_exists:  # aiohttp's stand-in for no body yields for ever.
            return
        if self._request.headers.get("Expect", "").lower() == "100-continue":
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        pacer = Pacer(self._model.up_speed)
        async for chunk, _ in self._request.content.iter_chunks():
            await pacer.carry(len(chunk))
            yield chunk

    async def receive_head(self, call: Call) -> None:
        """Reads the JSON of a request, if it has any, and stops where object data begins."""
        if call.op == "upload" and call.query.get("uploadType") == "multipart":
            await self._receive_first_part(call)
        elif call.carries_data:
            call.data_type = call.headers.get("Content-Type")
        else:
            async for chunk in self._body():
                call.body += chunk
                if len(call.body) > MAX_JSON_BYTES:
                    raise invalid("The request body is too large.")

    async def _receive_first_part(self, call: Call) -> None:
        parts = PartReader(self._body(),
                           boundary_of(call.headers.get("Content-Type", ""), "related"))
        await parts.start()
        head = await parts.next_part()
        if head is None or not head.get("content-type", "").startswith("application/json"):
            raise invalid("The first part of a multipart upload must be application/json.")
        call.body = await parts.read()
        if (head := await parts.next_part()) is None:
            raise invalid("A multipart upload has two parts; this has one.")
        call.data_type = head.get("content-type")
        self._parts = parts

    async def receive_data(self, call: Call) -> None:
        await self._spool(self._parts.stream() if self._parts else call.unwrap(self._body()), call)
        if self._parts and await self._parts.next_part() is not None:
            raise invalid("A multipart upload has two parts; this has more.")

    async def _spool(self, chunks: AsyncIterator[bytes], call: Call) -> None:
        """Leaves in `call.data` whatever arrived, even if the connection breaks."""
        length = self._request.content_length or 0
        spool = Spool(self._reserve.take(length) if self._reserve else None)
        try:
            async for chunk in chunks:
                place = self._pass(len(chunk))
                if place is not None:
                    chunk = flip_bit(chunk, place) if self._flips() else chunk[:place]
                spool.write(chunk)
                self._traffic.bytes_up += len(chunk)
                if place is not None and not self._flips():
                    await self._break_off()
        finally:
            call.data = spool.finish()
            self._fault = None

    async def send(self, reply: Reply) -> web.StreamResponse:
        if reply.media is None and self._fault is None:
            return web.Response(status=reply.status, headers=reply.headers, body=reply.body)
        content = reply.media or Content([Extent(reply.body, 0, len(reply.body))])
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        if not reply.chunked:
            response.content_length = content.size
        await response.prepare(self._request)
        if self._request.method == "HEAD":
            return response
        may_sendfile = not reply.chunked and not self._request.secure
        pacer = Pacer(self._model.down_speed)
        for extent in self._slices(content):
            await pacer.carry(extent.size)
            place = self._pass(extent.size)
            if place is not None:
                data = flip_bit(extent.read(), place) if self._flips() else extent.read()[:place]
                extent = Extent(data, 0, len(data))
            if may_sendfile and isinstance(extent.source, DataFile) and extent.size > SENDFILE_FROM:
                await self._sendfile(extent.source, extent.offset, extent.offset + extent.size)
            else:
                await response.write(extent.read())
                self._traffic.bytes_down += extent.size if reply.media else 0
            if place is not None and not self._flips():
                await self._break_off()
        return response

    def _slices(self, content: Content) -> Iterator[Extent]:
        first = min(content.size, FIRST_SLICE) if self._model.down_speed else 0
        yield from content.extents(0, first)
        yield from content.extents(first, content.size)

    async def _sendfile(self, data: DataFile, offset: int, end: int) -> None:
        """uvloop has no sendfile, and lets nobody else poll a transport's own descriptor."""
        if self._socket is None:
            self._socket = os.dup(self._transport.get_extra_info("socket").fileno())
        while self._transport.get_write_buffer_size():
            await self._writable(self._socket)
        while offset < end:
            try:
                sent = os.sendfile(self._socket, data.file.fileno(), offset, end - offset)
            except BlockingIOError:
                sent = 0
            offset += sent
            self._traffic.bytes_down += sent
            if offset < end:
                await self._writable(self._socket)
        await asyncio.sleep(0)  # A fast reader must not keep the loop from the others.

    @staticmethod
    async def _writable(descriptor: int) -> None:
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        loop.add_writer(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_writer(descriptor)
