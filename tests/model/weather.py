"""Seeded faults, every one of which the daemon must outlast without a caller noticing."""

import os
import threading
from typing import Any

from emulator.client import Emulator
from harness.credentials import TOKENS, TokenServer

# Flipped bits in a download are repaired only for small files, which live under this prefix.
SMALL = "small-"
OUTAGE_SECONDS = int(os.environ.get("OUTAGE_SECONDS", 60))
HTML = {"body": "<html><h1>Bad gateway</h1></html>", "headers": {"Content-Type": "text/html"}}
CHANGES = ["upload", "resumable_start", "resumable_chunk", "compose", "rewrite", "move", "patch",
           "delete", "batch", "folder_create", "folder_delete", "folder_rename", "bidi_write",
           "flush", "multipart_part", "multipart_copy", "multipart_complete", "multipart_abort"]
UPLOADS = ["upload", "resumable_chunk", "bidi_write", "multipart_part"]
DOWNLOADS = ["read", "bidi_read", "range"]

# The kind, the share of matching requests that it strikes, and its details.
FAULTS: list[tuple[str, float, dict[str, Any]]] = [
    *[("status", 0.004, {"status": status}) for status in (408, 429, 500, 503, 504)],
    ("status", 0.004, {"status": 502, **HTML}),
    ("status", 0.004, {"status": 503, "body": '{"error": {"co'}),
    ("status", 0.02, {"op": CHANGES, "acted": True}),
    ("status", 0.1, {"op": "resumable_chunk", "status": 410}),
    ("error_in_200", 0.05, {"op": ["multipart_copy", "multipart_complete"]}),
    ("reset", 0.004, {}),
    ("lose_reply", 0.03, {"op": CHANGES}),
    ("cut", 0.005, {"after": 20}),
    ("cut", 0.05, {"op": UPLOADS + DOWNLOADS, "after": 70_000}),
    ("keep", 0.1, {"op": "resumable_chunk", "after": 300_000}),
    ("stall", 0.004, {"op": UPLOADS + DOWNLOADS, "after": 2}),
    ("stall", 0.0005, {}),
    ("delay", 0.01, {"ms": 20, "acted": True}),
    ("flip", 0.02, {"op": UPLOADS, "after": 2}),
    ("flip", 0.02, {"op": DOWNLOADS, "name": f"^{SMALL}", "after": 2}),
]
# Short pauses and time limits, so that a run meets many faults.
FLAGS = ["--max-retry-sleep=50ms", "--chunk-transfer-timeout-secs=1", "--http-client-timeout=2s"]


class Weather:
    def __init__(self, emulator: Emulator, tokens: TokenServer, seed: int) -> None:
        self._emulator = emulator
        self._tokens = tokens
        self._outage: threading.Timer | None = None
        # A server that remembers requests would hide most lost replies from the daemon.
        emulator.configure(seed=seed, tokens=TOKENS, idempotency=seed % 5 == 0)

    def start(self) -> None:
        self._emulator.clear_faults()
        for kind, probability, details in FAULTS:
            self._emulator.add_fault(kind, times=None, probability=probability, **details)

    def stop(self) -> None:
        if self._outage:
            self._outage.cancel()
        self._emulator.clear_faults()

    def expire_tokens(self) -> None:
        """Refuses every token that has been handed out so far, while there are plenty more."""
        issued = len(self._tokens.requests)
        if issued < len(TOKENS) // 2:
            self._emulator.configure(tokens=TOKENS[issued:])

    def begin_outage(self) -> None:
        # Another fault would take precedence, and let through only the requests that it damages.
        self._emulator.clear_faults()
        self._emulator.add_fault("reset", times=None)
        self._outage = threading.Timer(OUTAGE_SECONDS, self.start)
        self._outage.start()

    def failed_requests(self) -> int:
        """Among the latest, those with no answer or one that asks for another try."""
        statuses = [request["status"] for request in self._emulator.requests()]
        return sum(status is None or status in (408, 429) or status >= 500 for status in statuses)
