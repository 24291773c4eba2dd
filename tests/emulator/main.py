"""The command line, the listening socket and the life of the process."""

import argparse
import asyncio
import ctypes
import gc
import os
import resource
import signal
import socket
import ssl
import sys

import uvloop
from aiohttp import web

from emulator import control, exchange
from emulator.errors import Refusal
from emulator.network import MODELS
from emulator.service import Service
from emulator.settings import ROLES, Settings

BACKLOG = 4096
MAX_LINE_BYTES = 32 * 1024
READ_BUFFER_BYTES = 512 * 1024
M_TOP_PAD = -2  # from <malloc.h>
SPARE_HEAP_BYTES = 64 << 20


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Serve emulated Cloud Storage buckets on 127.0.0.1, and print the URL.")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--grpc-port", type=int,
                        help="also serve gRPC, and print its URL; 0 is any free port")
    parser.add_argument("--bucket", action="append", default=[], metavar="NAME[:KIND]",
                        help="create a bucket (repeatable): flat (default), hns, rapid or s3")
    parser.add_argument("--load", action="append", default=[], nargs=2, metavar=("BUCKET", "PATH"),
                        help="fill a bucket from a local folder or file (repeatable)")
    parser.add_argument("--model", choices=MODELS, default="none", help="the network model")
    parser.add_argument("--identity", choices=ROLES, default=Settings.identity,
                        help="the caller's role; default: %(default)s")
    parser.add_argument("--tls", nargs=2, metavar=("CERT", "KEY"), help="serve over TLS")
    return parser.parse_args()


def _make_service(arguments: argparse.Namespace) -> Service:
    service = Service()
    service.configure(model=arguments.model, identity=arguments.identity)
    for bucket in arguments.bucket:
        name, _, kind = bucket.partition(":")
        service.create_bucket(name, kind or "flat")
    for bucket, path in arguments.load:
        control.Verbs(service, "", b"").do_load(bucket, path)
    return service


async def _serve(arguments: argparse.Namespace) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    if os.getppid():
        loop.add_reader(os.pidfd_open(os.getppid()), stop.set)
    service = _make_service(arguments)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        api = control.serve if request.raw_path.startswith(control.PREFIX) else exchange.serve
        return await api(service, request)

    tls = None
    if arguments.tls:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*arguments.tls)
    # aiohttp turns on TCP_NODELAY for each connection.
    server = web.Server(handle, access_log=None, auto_decompress=False, keepalive_timeout=600,
                        max_line_size=MAX_LINE_BYTES, max_field_size=MAX_LINE_BYTES,
                        read_bufsize=READ_BUFFER_BYTES)
    listener = socket.create_server(("127.0.0.1", arguments.port))
    # The model paces a reply. A machine whose default is BBR would pace it again, with a timer
    # for each packet, on the cores that the client needs. Every kernel has Reno.
    option = socket.TCP_CONGESTION  # type: ignore[attr-defined]
    listener.setsockopt(socket.IPPROTO_TCP, option, b"reno")
    await loop.create_server(server, sock=listener, ssl=tls, backlog=BACKLOG)
    ports, waits = [listener.getsockname()[1]], [asyncio.create_task(stop.wait())]
    if arguments.grpc_port is not None:
        from emulator import grpc_server  # Slow to load, so only on demand.
        rpc_server = await grpc_server.start(service, arguments.grpc_port, arguments.tls)
        ports.append(service.grpc_port)
        waits.append(asyncio.create_task(rpc_server.wait_for_termination()))
    scheme = "https" if tls else "http"
    print("\n".join(f"{scheme}://127.0.0.1:{port}" for port in ports), flush=True)
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    os._exit(0)  # Nothing needs tidying, and freeing a million objects one by one takes seconds.


def main() -> None:
    arguments = _parse_arguments()
    # Each big object holds a descriptor.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # A full collection walks every object in every bucket, and would show as latency.
    gc.set_threshold(10_000, 10, 1000)
    # Otherwise the buffers of an upload go back to the kernel, only to be faulted in again.
    ctypes.CDLL(None).mallopt(M_TOP_PAD, SPARE_HEAP_BYTES)
    try:
        uvloop.new_event_loop().run_until_complete(_serve(arguments))
    except (OSError, OverflowError, Refusal, ValueError) as error:
        sys.exit(f"emulator: {error}")
