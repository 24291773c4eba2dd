"""One gRPC call: its admission, its messages, its redirects and its faults."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from typing import Any, Awaitable, NoReturn
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError

from emulator.bucket import Bucket
from emulator.errors import Code, Refusal, code_of_status, failure, invalid
from emulator.faults import Fault, flip_bit
from emulator.messages import BUCKETS, Message, optional, pack, split_path
from emulator.network import sleep_exactly_until
from emulator.rapid import RapidBucket, new_routing_token
from emulator.service import Service

MAX_DATA_BYTES = 2 << 20
_BREAKS = ("status", "cut", "stall", "redirect")


class Detailed(Refusal):
    """A refusal whose status carries a message."""

    def __init__(self, code: int, message: str, detail: Message) -> None:
        super().__init__(400, "invalid", message, code)
        self.detail = pack(detail)


class Redirect(Exception):
    """Sends the client elsewhere. The stream's handler adds what the client needs to go on."""


class Rpc:
    def __init__(self, service: Service, context: Any, op: str, path: str, request: Any) -> None:
        self.service = service
        self.op = op
        self._context = context
        self._request_class = request
        self._headers = {key: value for key, value in context.invocation_metadata()
                         if isinstance(value, str)}
        pairs = (pair.partition("=")
                 for pair in self._headers.get("x-goog-request-params", "").split("&"))
        self._params = {key: value for key, _, value in pairs}
        self._fault: Fault | None = None
        self._armed: Fault | None = None
        self._bytes_to_fault = 0
        self.record: dict[str, Any] = {
            "op": op, "method": "gRPC", "path": path, "bucket": "", "name": "",
            "query": self._params, "headers": self._headers, "status": None}

    async def receive(self) -> Message | None:
        """None once the client has closed its side."""
        data = await self._context.read()
        try:
            return None if data is grpc.aio.EOF else self._request_class.FromString(data)
        except DecodeError:
            raise failure(Code.INTERNAL, "The request could not be parsed.") from None

    async def first(self) -> Message:
        if (request := await self.receive()) is None:
            raise invalid("The call has no request.")
        return request

    async def send(self, data: bytes) -> None:
        await self._context.write(data)

    def admit(self, bucket_path: str, name: str) -> Bucket:
        bucket_name, rest = split_path(bucket_path)
        self.record.update(bucket=bucket_name, name=name)
        self.service.authenticate(self._headers.get("authorization"))
        routed = unquote(self._params.get("bucket", "")) == BUCKETS + bucket_name
        if rest or not (routed or self.op == "operation"):
            raise invalid(f"x-goog-request-params must have bucket={BUCKETS}{bucket_name}.")
        return self.service.admit(self.op, bucket_name, name,
                                  self._headers.get("x-goog-user-project"))

    async def route(self, bucket: RapidBucket, spec: Message, late: bool) -> None:
        """Called before a stream's object is opened, and with `late` after that."""
        token = self._params.get("routing_token")
        if optional(spec, "routing_token") not in (None, "", token):
            raise invalid("The routing token must also be in x-goog-request-params, unescaped.")
        mode = bucket.settings.redirects
        if mode == "always" or (token != bucket.routing_token
                                and mode == ("late" if late else "first")):
            await self.wait(time.monotonic(), self.service.model.range_latency)
            raise Redirect

    def redirected(self, detail: Message) -> Refusal:
        self.service.traffic.redirects += 1
        return Detailed(Code.ABORTED, "The object is served elsewhere.", detail)

    @staticmethod
    async def wait(since: float, latency: float) -> None:
        await sleep_exactly_until(since + latency)

    async def unless_idle(self, event: Awaitable[Any]) -> Any:
        try:
            return await asyncio.wait_for(event, self.service.settings.idle_seconds)
        except TimeoutError:
            raise failure(Code.UNAVAILABLE, "The stream was idle for too long.") from None

    def new_handle(self, generation: int, epoch: int = 0) -> dict[str, bytes]:
        return {"handle": b"\0\xff" + f"{self.op} {generation} {epoch} {time.time()}".encode()}

    def open_handle(self, handle: Message) -> tuple[int, int]:
        """The generation and the writer's epoch."""
        try:
            op, generation, epoch, issued = handle.handle.removeprefix(b"\0\xff").decode().split()
            lifetime = self.service.settings.handle_seconds
            if op == self.op and (lifetime is None or time.time() < float(issued) + lifetime):
                return int(generation), int(epoch)
        except ValueError:
            pass
        raise invalid("The handle is not valid, or has expired.")

    async def before_acting(self, op: str) -> None:
        """Draws a fault for the call, or for one of its messages."""
        fault = self.service.draw_fault(op, self.record["name"])
        if fault is None:
            return
        has_data = self.op.startswith("bidi_")
        if has_data and (fault.kind in ("cut", "flip")
                         or (fault.kind in _BREAKS and fault.after is not None)):
            self._armed, self._bytes_to_fault = fault, fault.after or 0
        elif fault.acted or fault.kind in ("lose_reply", "cut"):
            self._fault = fault
        else:
            await self._strike(fault)

    async def after_acting(self) -> None:
        fault, self._fault = self._fault, None
        if fault:
            await self._strike(fault)

    def carry(self, data: bytes) -> tuple[bytes, bool]:
        """What is left of object data on the way, and whether `break_off` is then due."""
        place = self._bytes_to_fault
        self._bytes_to_fault -= len(data)
        if self._armed is None or not 0 <= place < len(data):
            return data, False
        if self._armed.kind == "flip":
            return flip_bit(data, place), False
        return data[:place], True

    async def break_off(self) -> None:
        assert self._armed
        await self._strike(self._armed)

    async def _strike(self, fault: Fault) -> None:
        if fault.kind == "delay":
            await asyncio.sleep(fault.ms / 1000)
        elif fault.kind == "status":
            raise failure(fault.code or code_of_status(fault.status), "Injected fault.")
        elif fault.kind == "stall":
            await asyncio.Event().wait()
        elif fault.kind in ("reset", "cut", "lose_reply"):
            self._close_connection()
        elif fault.kind == "redirect" and self.op.startswith("bidi_"):
            bucket = self.service.bucket(self.record["bucket"])
            assert isinstance(bucket, RapidBucket)
            bucket.routing_token = new_routing_token()
            raise Redirect

    def _close_connection(self) -> NoReturn:
        """grpcio does not give out its sockets, so this finds ours by the address of its peer."""
        port = int(self._context.peer().rpartition(":")[2])
        for descriptor in os.listdir("/proc/self/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:"):
                    with socket.socket(fileno=os.dup(int(descriptor))) as candidate:
                        if (candidate.family != socket.AF_UNIX
                                and candidate.getpeername()[1] == port
                                and candidate.getsockname()[1] == self.service.grpc_port):
                            candidate.shutdown(socket.SHUT_RDWR)
        raise ConnectionResetError
