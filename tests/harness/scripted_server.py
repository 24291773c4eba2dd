"""A local HTTP server that gives set replies and records what it is sent. It forwards nothing."""

import json
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any


@dataclass
class Request:
    line: str  # such as "GET /path"
    headers: Message
    body: str


class ScriptedServer(ThreadingTCPServer):
    """A context manager. A request whose line is not in `replies` gets 403."""

    daemon_threads = True

    def __init__(self, unix_socket: Path | None = None) -> None:
        self.address_family = socket.AF_UNIX if unix_socket else socket.AF_INET
        address: Any = str(unix_socket) if unix_socket else ("127.0.0.1", 0)
        super().__init__(address, _Handler)
        self.url = f"unix://{address}" if unix_socket else f"http://127.0.0.1:{self._port()}"
        self.replies: dict[str, object] = {}  # text as it is, anything else as JSON
        self.requests: list[Request] = []

    def __enter__(self) -> "ScriptedServer":
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def _port(self) -> int:
        return int(self.socket.getsockname()[1])


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedServer

    def do_GET(self) -> None:
        line = f"{self.command} {self.path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(Request(line, self.headers, body))
        reply = self.server.replies.get(line, "")
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(200 if line in self.server.replies else 403)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_CONNECT = do_GET

    def log_message(self, *_: object) -> None:
        pass
