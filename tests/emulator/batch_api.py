"""Batches: up to a hundred calls in one request. Each is also counted under its own op."""

import re
import secrets
from http.client import responses
from typing import AsyncIterator

from multidict import CIMultiDict

from emulator.call import Call, Reply
from emulator.dispatch import dispatch, fault_reply
from emulator.errors import Refusal, invalid
from emulator.multipart import PartReader, boundary_of, parse_headers
from emulator.service import Service

MAX_CALLS = 100
_UNBATCHED_OPS = ("read", "upload", "resumable_start", "resumable_chunk", "batch")


async def batch(service: Service, call: Call) -> Reply:
    try:
        if call.refusal:
            raise call.refusal
        parts = await _split(call)
    except Refusal as refusal:
        return Reply.of_refusal(refusal)
    # The service runs them in any order; backwards exposes a client that counts on one.
    answers = [_encode(content_id, _run(service, inner)) for content_id, inner in reversed(parts)]
    boundary = f"batch_{secrets.token_hex()}"
    body = b"".join(f"--{boundary}\r\n".encode() + answer for answer in reversed(answers))
    return Reply(200, {"Content-Type": f"multipart/mixed; boundary={boundary}"},
                 body + f"--{boundary}--\r\n".encode())


async def _split(call: Call) -> list[tuple[str, Call]]:
    async def body() -> AsyncIterator[bytes]:
        yield call.body

    reader = PartReader(body(), boundary_of(call.headers.get("Content-Type", ""), "mixed"))
    await reader.start()
    parts: list[tuple[str, Call]] = []
    while (head := await reader.next_part()) is not None:
        if len(parts) == MAX_CALLS:
            raise invalid(f"A batch is limited to {MAX_CALLS} calls.")
        if not head.get("content-type", "").startswith("application/http"):
            raise invalid("Each part of a batch must be application/http.")
        parts.append((head.get("content-id", ""), _decode(call, await reader.read())))
    if not parts:
        raise invalid("The batch is empty.")
    return parts


def _decode(outer: Call, request: bytes) -> Call:
    head, _, body = request.partition(b"\r\n\r\n")
    line = re.match(r"([A-Z]+) (/\S*)", head.decode("latin-1"))
    if not line:
        raise invalid("Each part of a batch must begin with a method and a path.")
    headers = CIMultiDict([(name, value) for name, value in outer.headers.items()
                           if not name.lower().startswith("content-")])
    headers.update(parse_headers(head))
    call = Call(line[1], headers, outer.origin, body=body)
    call.route(line[2])
    call.query = outer.query | call.query
    if call.op in _UNBATCHED_OPS:
        call.refusal = invalid("A batch cannot hold uploads, downloads or batches.")
    return call


def _run(service: Service, call: Call) -> Reply:
    record = call.record()
    service.begin(call.op, record)
    fault = service.draw_fault(call.op, call.name, only="status")
    if fault and fault.acted:
        dispatch(service, call)
    reply = fault_reply(call, fault) if fault else dispatch(service, call)
    record["status"] = reply.status
    service.end(call.op)
    return reply


def _encode(content_id: str, reply: Reply) -> bytes:
    lines = ["Content-Type: application/http"]
    if content_id:
        lines.append(f"Content-ID: <response-{content_id.strip('<>')}>")
    lines += ["", f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Unknown')}",
              *(f"{name}: {value}" for name, value in reply.headers.items()),
              f"Content-Length: {len(reply.body)}", "", ""]
    return "\r\n".join(lines).encode("latin-1") + reply.body + b"\r\n"
