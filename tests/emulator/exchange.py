"""The course of one HTTP request: count it, receive it, act, wait for the model, reply."""

import asyncio
import time

from aiohttp import web

from emulator import batch_api, upload_api
from emulator.call import Call, Reply
from emulator.dispatch import dispatch, fault_reply
from emulator.errors import Refusal
from emulator.faults import Fault
from emulator.network import sleep_until
from emulator.s3 import dispatch as s3
from emulator.s3 import routing
from emulator.s3.call import S3Call
from emulator.service import Service
from emulator.wire import Wire


async def serve(service: Service, request: web.BaseRequest) -> web.StreamResponse:
    call = _route(service, request)
    record = call.record()
    wire = Wire(service, request)
    service.begin(call.op, record)
    try:
        await _receive_head(wire, call)
        record["name"] = call.name
        reply = await _answer(service, wire, call)
        record["status"] = reply.status
        return await wire.send(reply)
    except ConnectionError:
        if request.transport:
            request.transport.close()
        return web.Response()  # Never sent: aiohttp finds the connection closed.
    finally:
        service.end(call.op)
        wire.close()


def _route(service: Service, request: web.BaseRequest) -> Call:
    origin = f"{request.scheme}://{request.host}"
    if s3_call := routing.route(service, request.method, request.raw_path, request.headers, origin):
        return s3_call
    call = Call(request.method, request.headers, origin)
    call.route(request.raw_path)
    return call


async def _receive_head(wire: Wire, call: Call) -> None:
    """Reads far enough to know the object's name, which faults are chosen by."""
    try:
        if (call.method in ("POST", "PUT") and "Content-Length" not in call.headers
                and "Transfer-Encoding" not in call.headers):
            raise Refusal(411, "lengthRequired", "POST and PUT need a Content-Length header.")
        await wire.receive_head(call)
        if call.op in ("upload", "resumable_start", "folder_create") and not call.name:
            call.name = str(call.json().get("name") or "")
    except Refusal as refusal:
        call.refusal = call.refusal or refusal


async def _answer(service: Service, wire: Wire, call: Call) -> Reply:
    fault = service.draw_fault(call.op, call.name)
    if fault:
        await _strike_early(wire, call, fault)
    if call.carries_data and not call.refusal:
        await _receive_data(service, wire, call)
    received = time.monotonic()
    if fault and fault.replaces_reply and not fault.acted:
        reply = _injected(service, call, fault)
    elif isinstance(call, S3Call):
        reply = s3.dispatch(service, call)
    elif call.op == "batch":
        reply = await batch_api.batch(service, call)
    else:
        reply = dispatch(service, call)
    model = service.model
    latency = model.read_latency if call.method in ("GET", "HEAD") else model.write_latency
    latency += reply.entries * model.entry_latency + reply.folders * model.folder_latency
    await sleep_until(received + latency)
    if fault:
        await _strike_late(wire, fault)
        if fault.replaces_reply and fault.acted:
            return _injected(service, call, fault)
    return reply


def _injected(service: Service, call: Call, fault: Fault) -> Reply:
    if isinstance(call, S3Call):
        return s3.fault_reply(service, call, fault)
    return fault_reply(call, fault)


async def _receive_data(service: Service, wire: Wire, call: Call) -> None:
    try:
        await wire.receive_data(call)
    except Refusal as refusal:
        call.refusal = refusal
    except (ConnectionError, asyncio.CancelledError):
        if call.op == "resumable_chunk":
            upload_api.keep_interrupted_chunk(service, call)
        raise


async def _strike_early(wire: Wire, call: Call, fault: Fault) -> None:
    if fault.kind == "reset":
        wire.reset()
    elif fault.kind == "delay" and not fault.acted:
        await asyncio.sleep(fault.ms / 1000)
    elif fault.kind == "stall" and fault.after is None:
        if not fault.acted:
            await wire.stall()
    elif fault.kind in ("cut", "stall", "flip"):
        wire.arm(fault)
    elif fault.kind == "keep":
        call.keep = fault.after or 0


async def _strike_late(wire: Wire, fault: Fault) -> None:
    if fault.kind == "lose_reply":
        wire.reset()
    elif fault.acted and fault.kind == "delay":
        await asyncio.sleep(fault.ms / 1000)
    elif fault.acted and fault.kind == "stall" and fault.after is None:
        await wire.stall()
