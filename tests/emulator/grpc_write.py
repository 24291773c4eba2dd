"""BidiWriteObject, for appendable objects."""

import asyncio
import time

from emulator import crc, messages
from emulator.bucket import Source
from emulator.errors import Refusal, failure, invalid
from emulator.messages import Message, optional, pb
from emulator.network import Pacer
from emulator.objects import Object, merge_attributes
from emulator.rapid import RapidBucket, Writer, rapid
from emulator.rpc import MAX_DATA_BYTES, Redirect, Rpc

# grpcio reports a broken stream as a half-close first, and cancels the handler within this time.
CANCEL_SECONDS = 0.02
# A stream that has waited this long for a message earns no speed by it.
PAUSE_SECONDS = 0.005


async def bidi_write(rpc: Rpc) -> None:
    request = await rpc.first()
    creates = request.HasField("write_object_spec")
    if creates == request.HasField("append_object_spec"):
        raise invalid("The first message needs a write_object_spec or an append_object_spec.")
    if creates:
        spec = request.write_object_spec
        bucket = rapid(rpc.admit(spec.resource.bucket, spec.resource.name))
    else:
        spec = request.append_object_spec
        bucket = rapid(rpc.admit(spec.bucket, spec.object))
    handle = optional(spec, "write_handle")
    generation = spec.generation if handle else None
    try:
        await rpc.route(bucket, spec, late=False)
        await rpc.before_acting(rpc.op)
        began = time.monotonic()
        try:
            writer = _create(bucket, spec) if creates else _reopen(rpc, bucket, spec)
        except Refusal:
            await rpc.wait(began, rpc.service.model.read_latency)
            raise
        generation = writer.opened.generation
        handle = rpc.new_handle(generation, writer.epoch)
        await rpc.route(bucket, spec, late=True)
        await rpc.wait(began, rpc.service.model.read_latency)
        await WriteStream(rpc, bucket, writer).serve(request)
    except Redirect:
        raise rpc.redirected(pb.BidiWriteObjectRedirectedError(
            routing_token=bucket.routing_token, write_handle=handle,
            generation=generation)) from None


def _create(bucket: RapidBucket, spec: Message) -> Writer:
    if not spec.appendable:
        raise invalid("A Rapid bucket takes only appendable objects.")
    attributes = merge_attributes({}, messages.json_fields(spec.resource))
    return bucket.create(spec.resource.name, attributes, messages.conditions(spec))


def _reopen(rpc: Rpc, bucket: RapidBucket, spec: Message) -> Writer:
    if not spec.generation:
        raise invalid("An append_object_spec needs a generation.")
    if not spec.HasField("write_handle"):
        return bucket.take_over(Source(spec.object, spec.generation, messages.conditions(spec)))
    generation, epoch = rpc.open_handle(spec.write_handle)
    if generation != spec.generation:
        raise invalid("The write handle is for another generation.")
    return bucket.resume(Source(spec.object, generation), epoch)


class WriteStream:
    def __init__(self, rpc: Rpc, bucket: RapidBucket, writer: Writer) -> None:
        self._rpc = rpc
        self._bucket = bucket
        self._writer = writer
        self._state = writer.state
        self._pacer = Pacer(rpc.service.model.up_speed)
        self._reported = writer.opened.content.size

    async def serve(self, first: Message) -> None:
        opened, spec = self._writer.opened, optional(first, "append_object_spec")
        await self._rpc.after_acting()
        if spec and (spec.HasField("write_handle")
                     or self._bucket.settings.takeover_reply == "persisted_size"):
            await self._report_size()
        else:
            await self._report_object(opened)
        request: Message | None = first
        while request is not None:
            await self._handle(request)
            if request.finish_write:
                return
            request = await self._next()
        await self._close()

    async def _next(self) -> Message | None:
        began = time.monotonic()
        request = await self._rpc.unless_idle(self._rpc.receive())
        if time.monotonic() > began + PAUSE_SECONDS:
            self._pacer = Pacer(self._rpc.service.model.up_speed)
        if request and (request.HasField("write_object_spec")
                        or request.HasField("append_object_spec")):
            raise invalid("Only the first message may have a spec.")
        return request

    async def _handle(self, request: Message) -> None:
        if request.HasField("checksummed_data"):
            await self._append(request.write_offset, request.checksummed_data)
        if request.finish_write:
            await self._finish(request)
        elif request.flush:
            await self._flush(request.state_lookup)
        elif request.state_lookup:
            self._bucket.check_writer(self._writer)
            await self._rpc.wait(time.monotonic(), self._rpc.service.model.range_latency)
            await self._report_size()

    async def _append(self, offset: int, checksummed: Message) -> None:
        sent, settings = checksummed.content, self._bucket.settings
        if len(sent) > MAX_DATA_BYTES or offset < 0:
            raise invalid(f"A message has at most {MAX_DATA_BYTES} bytes, at an offset from 0.")
        await self._pacer.carry(len(sent))
        data, broken = self._rpc.carry(sent)
        self._rpc.service.traffic.bytes_up += len(data)
        self._bucket.check_writer(self._writer)
        claimed = optional(checksummed, "crc32c")
        if claimed is not None and claimed != crc.extend(0, sent if broken else data):
            raise failure(settings.bad_crc_code, "The data does not match its CRC32C.")
        size = self._state.received.size
        if offset > size:
            raise failure(settings.gap_code, f"The write_offset {offset} is beyond {size}.")
        self._state.received.write(data[size - offset:], self._rpc.service.reserve)
        if broken:
            self._bucket.persist(self._writer)
            await self._rpc.break_off()

    async def _begin_flush(self) -> float:
        self._rpc.service.traffic.flushes += 1
        await self._rpc.before_acting("flush")
        self._bucket.check_writer(self._writer)
        return time.monotonic()

    async def _end_flush(self, began: float) -> None:
        await self._rpc.wait(began, self._rpc.service.model.flush_latency)
        await self._rpc.after_acting()

    async def _flush(self, state_lookup: bool) -> None:
        if state_lookup and self._bucket.settings.persisted_trails:
            await self._report_size()
        began = await self._begin_flush()
        self._bucket.persist(self._writer)
        reply = self._size_reply()
        await self._end_flush(began)
        if state_lookup:
            await self._send(reply)

    async def _finish(self, request: Message) -> None:
        began = await self._begin_flush()
        settings, received = self._bucket.settings, self._state.received
        claimed = optional(request.object_checksums, "crc32c")
        if settings.finalize_checks_crc and claimed not in (None, received.crc32c):
            raise failure(settings.bad_crc_code, "The object does not match its CRC32C.")
        final = self._bucket.finalize(self._writer)
        await self._end_flush(began)
        await self._report_object(final)

    async def _close(self) -> None:
        if self._state.received.size == self._reported:
            if self._writer.epoch == self._state.epoch and not self._state.finalized:
                self._bucket.persist(self._writer, closing=True)
            return
        await asyncio.sleep(CANCEL_SECONDS)
        self._bucket.check_writer(self._writer)
        self._bucket.persist(self._writer, closing=True)
        await self._report_size()

    def _size_reply(self) -> Message:
        persisted = self._state.persisted
        reply = pb.BidiWriteObjectResponse(persisted_size=persisted.size)
        if self._bucket.settings.persisted_checksums:
            reply.persisted_data_checksums.crc32c = persisted.crc32c()
        return reply

    async def _report_size(self) -> None:
        await self._send(self._size_reply())

    async def _report_object(self, obj: Object) -> None:
        resource = messages.of_opened_object(obj, self._bucket.settings.stale_crc)
        await self._send(pb.BidiWriteObjectResponse(resource=resource))

    async def _send(self, reply: Message) -> None:
        self._reported = reply.persisted_size or reply.resource.size
        if not reply.resource.HasField("finalize_time"):
            handle = self._rpc.new_handle(self._writer.opened.generation, self._writer.epoch)
            reply.write_handle.handle = handle["handle"]
        await self._rpc.send(reply.SerializeToString())
