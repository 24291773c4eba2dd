"""Stands between a client and a server on loopback, to do to connections what networks do."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from typing import Iterator
from urllib.parse import urlsplit

FRAME_HEADER = 9
GOAWAY = 7
EVERY_STREAM = 2**31 - 1


class Relay(socketserver.ThreadingTCPServer):
    """A context manager. It passes on cleartext HTTP/2 to the server at `url`. As a `proxy` it
    answers CONNECT and passes on any bytes, to that same server whichever was asked for.
    Without `framed` it passes on any bytes too."""

    daemon_threads = True

    def __init__(self, url: str, proxy: bool = False, framed: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.target = ("127.0.0.1", urlsplit(url).port or 80)
        self.proxy = proxy
        self.framed = framed and not proxy
        self.is_cut_off = False
        self.tunnels: list[str] = []
        self.connections: list[_Connection] = []
        # Bytes from the server after which a connection is cut; None never cuts.
        self.cut_after: int | None = None

    def __enter__(self) -> "Relay":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self) -> None:
        for connection in self.connections:
            connection.cut()

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        self.is_cut_off = True
        self.cut()
        try:
            yield
        finally:
            self.is_cut_off = False

    def go_away(self, last_stream: int = EVERY_STREAM) -> None:
        """Sends GOAWAY on every connection, in the server's name."""
        for connection in self.connections:
            connection.send(struct.pack(">xHBxIII", 8, GOAWAY, 0, last_stream, 0))


class _Connection(socketserver.StreamRequestHandler):
    server: Relay
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self._sending = threading.Lock()
        if self.server.proxy:
            self.server.tunnels.append(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            self.send(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.connections.append(self)
        if self.server.is_cut_off:
            return
        with socket.create_connection(self.server.target) as upstream, suppress(OSError):
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_down, args=(upstream,), daemon=True).start()
            try:
                while data := self.connection.recv(1 << 18):
                    upstream.sendall(data)
            finally:
                upstream.shutdown(socket.SHUT_RDWR)

    def _pass_down(self, upstream: socket.socket) -> None:
        """Goes by whole frames, so that one of ours can come between them."""
        passed = 0
        with suppress(OSError), upstream.makefile("rb") as source:
            while data := source.read(FRAME_HEADER) if self.server.framed else source.read1():
                if self.server.framed:
                    data += source.read(int.from_bytes(data[:3], "big"))
                passed += len(data)
                if self.server.cut_after is not None and passed > self.server.cut_after:
                    break
                self.send(data)
        self.cut()

    def send(self, data: bytes) -> None:
        with self._sending, suppress(OSError):
            self.connection.sendall(data)

    def cut(self) -> None:
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
