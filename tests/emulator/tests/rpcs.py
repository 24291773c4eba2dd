"""Plain gRPC calls, with no retries and no help, for tests of the emulator itself."""

import queue
from contextlib import contextmanager

import grpc
import pytest

from emulator import crc
from emulator.messages import pb

BUCKET = "projects/_/buckets/r"
STORAGE = "google.storage.v2.Storage"
CONTROL = "google.storage.control.v2.StorageControl"
OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


@contextmanager
def fails(code):
    with pytest.raises(grpc.RpcError) as failure:
        yield failure
    assert failure.value.code().value[0] == code, failure.value.details()


def detail(failure, kind):
    trailers = dict(failure.value.trailing_metadata())
    (packed,) = pb.Status.FromString(trailers["grpc-status-details-bin"]).details
    assert packed.type_url == f"type.googleapis.com/google.storage.v2.{kind}"
    return getattr(pb, kind).FromString(packed.value)


class Stream:
    def __init__(self, channel, method, metadata):
        self._request = getattr(pb, method + "Request")
        self._outgoing = queue.SimpleQueue()
        reply = getattr(pb, method + "Response")
        self.call = channel.stream_stream(f"/{STORAGE}/{method}", None, reply.FromString)(
            iter(self._outgoing.get, None), metadata=metadata, timeout=10)

    def send(self, **fields):
        self._outgoing.put(self._request(**fields).SerializeToString())
        return self

    def write(self, offset, data, **fields):
        checksummed = {"content": data, "crc32c": crc.extend(0, data)}
        return self.send(write_offset=offset, checksummed_data=checksummed, **fields)

    def sync(self):
        return self.send(flush=True, state_lookup=True).reply().persisted_size

    def ask(self, *spans):
        return self.send(read_ranges=[
            {"read_offset": offset, "read_length": length, "read_id": index}
            for index, (offset, length) in enumerate(spans)])

    def read(self, offset, length):
        self.ask((offset, length))
        pieces = []
        while not pieces or not pieces[-1].range_end:
            pieces += self.reply().object_data_ranges
        return b"".join(piece.checksummed_data.content for piece in pieces)

    def reply(self):
        return next(self.call)

    def half_close(self):
        self._outgoing.put(None)
        return self

    def close(self):
        """Returns the replies that remain."""
        return list(self.half_close().call)


class Rpcs:
    def __init__(self, channel):
        self.channel = channel
        self.params = f"bucket={BUCKET}"
        self.headers = []
        self.streams = []

    def _metadata(self):
        return [("x-goog-request-params", self.params), *self.headers]

    def __call__(self, method, reply="Object", api=STORAGE, **fields):
        request = getattr(pb, method + "Request")(**fields).SerializeToString()
        call = self.channel.unary_unary(f"/{api}/{method}", None, getattr(pb, reply).FromString)
        return call(request, metadata=self._metadata(), timeout=10)

    def _stream(self, method):
        self.streams.append(Stream(self.channel, method, self._metadata()))
        return self.streams[-1]

    def _opened(self, stream):
        stream.first = stream.reply()
        return stream

    def reader(self, name, **spec):
        return self._opened(self._stream("BidiReadObject").send(
            read_object_spec={"bucket": BUCKET, "object": name, **spec}))

    def create(self, name, metadata=(), **spec):
        resource = {"bucket": BUCKET, "name": name, "metadata": metadata}
        return self._opened(self._stream("BidiWriteObject").send(
            write_object_spec={"resource": resource, "appendable": True, **spec}))

    def append(self, name, generation, **spec):
        return self._opened(self._stream("BidiWriteObject").send(append_object_spec={
            "bucket": BUCKET, "object": name, "generation": int(generation), **spec}))
