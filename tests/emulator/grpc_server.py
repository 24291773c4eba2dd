"""The gRPC port, and the course of one call on it."""

import time
from pathlib import Path
from typing import Any, Awaitable, Callable

import grpc

from emulator import grpc_unary
from emulator.errors import Code, Refusal, code_of_status
from emulator.grpc_read import bidi_read
from emulator.grpc_write import bidi_write
from emulator.messages import Message, pb
from emulator.rpc import Detailed, Rpc
from emulator.service import Service

Handler = Callable[[Rpc], Awaitable[None]]

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_OPTIONS = (
    ("grpc.so_reuseport", 0),
    ("grpc.max_concurrent_streams", 100),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.max_metadata_size", 32 * 1024),
)


def _unary(prepare: Callable[[Rpc, Message], grpc_unary.Action], changes: bool) -> Handler:
    async def handle(rpc: Rpc) -> None:
        request = await rpc.first()
        rpc.record["request_id"] = getattr(request, "request_id", "")
        action = prepare(rpc, request)
        await rpc.before_acting(rpc.op)
        began, model = time.monotonic(), rpc.service.model
        try:
            reply = action()
        finally:
            await rpc.wait(began, model.write_latency if changes else model.read_latency)
            await rpc.after_acting()
        await rpc.send(b"" if reply is None else reply.SerializeToString())

    return handle


_METHODS: dict[str, dict[str, tuple[str, Handler]]] = {
    "google.storage.v2.Storage": {
        "BidiReadObject": ("bidi_read", bidi_read),
        "BidiWriteObject": ("bidi_write", bidi_write),
        "GetObject": ("stat", _unary(grpc_unary.get_object, False)),
        "UpdateObject": ("patch", _unary(grpc_unary.update_object, True)),
        "MoveObject": ("move", _unary(grpc_unary.move_object, True)),
    },
    "google.storage.control.v2.StorageControl": {
        "GetStorageLayout": ("layout", _unary(grpc_unary.get_layout, False)),
        "GetFolder": ("folder_get", _unary(grpc_unary.get_folder, False)),
        "ListFolders": ("folder_list", _unary(grpc_unary.list_folders, False)),
        "CreateFolder": ("folder_create", _unary(grpc_unary.create_folder, True)),
        "DeleteFolder": ("folder_delete", _unary(grpc_unary.delete_folder, True)),
        "RenameFolder": ("folder_rename", _unary(grpc_unary.rename_folder, True)),
    },
    "google.longrunning.Operations": {
        "GetOperation": ("operation", _unary(grpc_unary.get_operation, False)),
    },
}


def _method(service: Service, api: str, method: str) -> grpc.RpcMethodHandler:
    op, handle = _METHODS[api][method]

    async def serve(_: object, context: Any) -> None:
        rpc = Rpc(service, context, op, f"/{api}/{method}", getattr(pb, method + "Request"))
        service.begin(op, rpc.record)
        try:
            await handle(rpc)
            rpc.record["status"] = 0
        except Refusal as refusal:
            rpc.record["status"] = code = refusal.code or code_of_status(refusal.status)
            details = [refusal.detail] if isinstance(refusal, Detailed) else []
            status = pb.Status(code=code, message=refusal.message, details=details)
            trailers = [("grpc-status-details-bin", status.SerializeToString())] if details else []
            context.set_trailing_metadata(trailers)
            context.set_code(_CODES[code])
            context.set_details(refusal.message)
        except (ConnectionError, grpc.aio.InternalError):
            context.set_code(_CODES[Code.UNAVAILABLE])
        finally:
            service.end(op)

    # On the wire, a unary call is a stream of one message each way.
    return grpc.stream_stream_rpc_method_handler(serve)


async def start(service: Service, port: int, tls: list[str] | None) -> grpc.aio.Server:
    """Sets `service.grpc_port`. The server stops once nothing refers to it."""
    server = grpc.aio.server(options=_OPTIONS, handlers=[
        grpc.method_handlers_generic_handler(
            api, {method: _method(service, api, method) for method in methods})
        for api, methods in _METHODS.items()])
    address = f"127.0.0.1:{port}"
    try:
        if tls:
            certificate, key = (Path(path).read_bytes() for path in tls)
            credentials = grpc.ssl_server_credentials([(key, certificate)])
            service.grpc_port = server.add_secure_port(address, credentials)
        else:
            service.grpc_port = server.add_insecure_port(address)
    except RuntimeError:
        raise OSError(f"cannot serve gRPC on {address}") from None
    await server.start()
    return server
