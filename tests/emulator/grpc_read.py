"""BidiReadObject: many ranges of one object, interleaved on one stream."""

import asyncio
import time
from dataclasses import dataclass

from emulator import crc, messages
from emulator.bucket import Source
from emulator.content import Content
from emulator.errors import Code, Refusal, invalid, not_found
from emulator.messages import Message, optional, pb
from emulator.network import Pacer
from emulator.objects import Object
from emulator.rapid import RapidBucket, rapid
from emulator.rpc import MAX_DATA_BYTES, Detailed, Redirect, Rpc

MAX_RANGES = 100


@dataclass
class Range:
    content: Content
    offset: int
    end: int
    due: float


async def bidi_read(rpc: Rpc) -> None:
    request = await rpc.first()
    if (spec := optional(request, "read_object_spec")) is None:
        raise invalid("The first message needs a read_object_spec.")
    bucket = rapid(rpc.admit(spec.bucket, spec.object))
    handle = optional(spec, "read_handle")
    try:
        await rpc.route(bucket, spec, late=False)
        await rpc.before_acting(rpc.op)
        began = time.monotonic()
        try:
            obj = _open(rpc, bucket, spec)
            metadata = None if handle else messages.of_opened_object(obj, bucket.settings.stale_crc)
            handle = rpc.new_handle(obj.generation)
            await rpc.route(bucket, spec, late=True)
        except Refusal:
            await rpc.wait(began, rpc.service.model.read_latency)
            raise
        await rpc.wait(began, rpc.service.model.read_latency)
        await rpc.after_acting()
        opening = pb.BidiReadObjectResponse(metadata=metadata, read_handle=handle)
        await ReadStream(rpc, bucket, obj).serve(request, opening.SerializeToString())
    except Redirect:
        raise rpc.redirected(pb.BidiReadObjectRedirectedError(
            read_handle=handle, routing_token=bucket.routing_token)) from None


def _open(rpc: Rpc, bucket: RapidBucket, spec: Message) -> Object:
    if not spec.HasField("read_handle"):
        return bucket.get(Source(spec.object, spec.generation, messages.conditions(spec)))
    generation, _ = rpc.open_handle(spec.read_handle)
    if spec.generation not in (0, generation):
        raise invalid("The read handle is for another generation.")
    return bucket.reopen(spec.object, generation)


class ReadStream:
    def __init__(self, rpc: Rpc, bucket: RapidBucket, obj: Object) -> None:
        self._rpc = rpc
        self._bucket = bucket
        self._object = obj
        self._ranges: dict[int, Range] = {}  # by id, in the order of their next turn
        self._changed = asyncio.Event()

    async def serve(self, first: Message, opening: bytes) -> None:
        await self._accept(first, latency=0)
        await self._send_pieces(opening, Pacer(self._rpc.service.model.down_speed))
        listener = asyncio.create_task(self._listen())
        listener.add_done_callback(lambda _: self._changed.set())
        try:
            while self._ranges or not listener.done():
                pacer = Pacer(self._rpc.service.model.down_speed)
                while self._ranges:
                    if listener.done():
                        listener.result()
                    await self._rpc.wait(min(each.due for each in self._ranges.values()), 0)
                    await self._send_pieces(b"", pacer)
                if not listener.done():
                    self._changed.clear()
                    await self._rpc.unless_idle(self._changed.wait())
            listener.result()
        finally:
            listener.cancel()

    async def _listen(self) -> None:
        while (request := await self._rpc.receive()) is not None:
            if request.HasField("read_object_spec"):
                raise invalid("Only the first message may have a read_object_spec.")
            await self._accept(request, self._rpc.service.model.range_latency)
            self._changed.set()

    async def _accept(self, request: Message, latency: float) -> None:
        due = time.monotonic() + latency
        if len(request.read_ranges) > MAX_RANGES:
            raise invalid(f"A message may have {MAX_RANGES} ranges at most.")
        for wanted in request.read_ranges:
            self._rpc.service.traffic.ranges += 1
            await self._rpc.before_acting("range")
            await self._rpc.after_acting()
            if wanted.read_id in self._ranges:
                raise _bad_range(wanted, Code.INVALID_ARGUMENT, "The read_id is in use.")
            self._ranges[wanted.read_id] = self._resolve(wanted, due)

    def _resolve(self, wanted: Message, due: float) -> Range:
        obj, settings = self._object, self._bucket.settings
        if not settings.reads_after_move and not self._bucket.is_live(obj):
            raise not_found(f"No such object: {obj.bucket}/{obj.name}")
        content = obj.content
        if obj.appendable and settings.reads_see_growth:
            content = obj.appendable.persisted
        offset, size = wanted.read_offset, content.size
        if wanted.read_length < 0:
            raise _bad_range(wanted, Code.OUT_OF_RANGE, "The read_length is negative.")
        if offset > size or (offset == size and settings.read_at_end_fails):
            raise _bad_range(wanted, Code.OUT_OF_RANGE, "The read_offset is beyond the object.")
        if offset < 0:
            offset = max(size + offset, 0)
        return Range(content, offset, min(offset + (wanted.read_length or size), size), due)

    async def _send_pieces(self, opening: bytes, pacer: Pacer) -> None:
        """One message, with a piece of each range that is due, for as long as there is room."""
        parts, carried, broken, now = [opening], 0, False, time.monotonic()
        largest = self._bucket.settings.piece_bytes or MAX_DATA_BYTES
        for read_id, each in list(self._ranges.items()):
            if each.due > now:
                continue
            end = min(each.end, each.offset + min(largest, MAX_DATA_BYTES - carried))
            whole = b"".join(e.read() for e in each.content.extents(each.offset, end, largest))
            data, broken = self._rpc.carry(whole)
            is_last = end == each.end and not broken
            parts += _frame(read_id, each.offset, data, crc.extend(0, data if broken else whole),
                            is_last)
            carried += len(data)
            each.offset = end
            del self._ranges[read_id]
            if not is_last:
                self._ranges[read_id] = each
            if broken or carried == MAX_DATA_BYTES:
                break
        await pacer.carry(carried)
        if message := b"".join(parts):
            self._rpc.service.traffic.bytes_down += carried
            await self._rpc.send(message)
        if broken:
            await self._rpc.break_off()


def _bad_range(wanted: Message, code: int, message: str) -> Detailed:
    error = pb.ReadRangeError(read_id=wanted.read_id, status={"code": code, "message": message})
    return Detailed(code, message, pb.BidiReadObjectError(read_range_errors=[error]))


def _frame(read_id: int, offset: int, data: bytes, crc32c: int, is_last: bool) -> list[bytes]:
    """One of object_data_ranges, framed by hand because protobuf would copy the data twice more."""
    content = _field_head(1, len(data)) if data else b""
    checksum = pb.ChecksummedData(crc32c=crc32c).SerializeToString()
    place = pb.ReadRange(read_offset=offset, read_length=len(data), read_id=read_id)
    rest = pb.ObjectRangeData(read_range=place, range_end=is_last).SerializeToString()
    inner = len(content) + len(data) + len(checksum)
    checksummed = _field_head(1, inner)
    return [_field_head(6, len(checksummed) + inner + len(rest)), checksummed, content, data,
            checksum, rest]


def _field_head(number: int, size: int) -> bytes:
    head = [number << 3 | 2]
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size])
