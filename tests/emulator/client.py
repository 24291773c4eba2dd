"""Starts the emulator as a child process, and drives it over its control API."""

import http.client
import json
import os
import select
import ssl
import subprocess
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Iterable, Mapping, Sequence
from urllib.parse import urlsplit

from multidict import CIMultiDict

START_SECONDS = 30
CALL_SECONDS = 300

Resource = dict[str, Any]


class EmulatorError(Exception):
    """The emulator did not start, or refused a control call."""


@dataclass(frozen=True)
class Counters:
    """Requests are counted by op as they arrive; bytes are object data that actually moved."""

    requests: Counter[str]
    peak_in_flight: Counter[str]
    in_flight: Counter[str]
    billed: Counter[str]  # admitted requests, by the project that they named or else "owner"
    bytes_down: int
    bytes_up: int
    ranges: int
    flushes: int
    redirects: int

    @property
    def total(self) -> int:
        return self.requests.total()


class Emulator:
    """A context manager. Its calls may come from any thread, and meet no faults or limits."""

    url: str
    grpc_url: str
    pid: int
    # For each that is running in this process, by its `url`.
    grpc_urls: ClassVar[dict[str, str]] = {}
    # The URL and the name of each bucket that was last created as one of S3.
    s3_buckets: ClassVar[set[tuple[str, str]]] = set()

    def __init__(self, buckets: Iterable[str] = (), model: str = "none",
                 tls: tuple[str | Path, str | Path] | None = None) -> None:
        self._command = [str(Path(__file__).with_name("run")), "--model", model, "--grpc-port=0"]
        for bucket in buckets:
            self._command += ["--bucket", bucket]
        if tls:
            self._command += ["--tls", *map(str, tls)]

    def __enter__(self) -> "Emulator":
        # In a session of its own, Ctrl-C leaves it serving while its mounts are taken down.
        self._process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, text=True,
                                         stdout=subprocess.PIPE, start_new_session=True)
        self.pid = self._process.pid
        assert self._process.stdout
        with self._process.stdout as output:
            ready = select.select([output], [], [], START_SECONDS)[0]
            self.url = output.readline().strip() if ready else ""
            self.grpc_url = output.readline().strip() if ready else ""
        self.grpc_urls[self.url] = self.grpc_url
        if not self.url:
            self.__exit__()
            raise EmulatorError("the emulator did not start; see its standard error")
        return self

    def __exit__(self, *exception: object) -> None:
        self.grpc_urls.pop(self.url, None)
        self._process.kill()
        self._process.wait()

    def _connect(self) -> http.client.HTTPConnection:
        url = urlsplit(self.url)
        if url.scheme == "http":
            return http.client.HTTPConnection(url.netloc, timeout=CALL_SECONDS)
        # The peer is our own child, and tests give it bad certificates on purpose.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return http.client.HTTPSConnection(url.netloc, timeout=CALL_SECONDS, context=context)

    def _post(self, verb: str, arguments: dict[str, Any], data: bytes = b"") -> bytes:
        with closing(self._connect()) as connection:
            body = json.dumps(arguments).encode() + b"\n" + data
            connection.request("POST", f"/_emulator/{verb}", body)
            response = connection.getresponse()
            if response.status != 200:
                raise EmulatorError(f"{verb}: {response.read().decode()}")
            return response.read()

    def _call(self, verb: str, data: bytes = b"", /, **arguments: Any) -> Any:
        return json.loads(self._post(verb, arguments, data))

    def reset(self) -> None:
        """Leaves no buckets, faults, counters, model or settings."""
        self._call("reset")

    def configure(self, **settings: Any) -> None:
        """Changes the settings named and keeps the rest; README.md lists them."""
        self._call("configure", **settings)

    def create_bucket(self, name: str, kind: str = "flat", **settings: Any) -> None:
        self._call("create_bucket", name=name, kind=kind, **settings)
        (self.s3_buckets.add if kind == "s3" else self.s3_buckets.discard)((self.url, name))

    def put(self, bucket: str, name: str, data: bytes, metadata: Mapping[str, str] | None = None,
            **json_fields: Any) -> Resource:
        fields = json_fields | {"metadata": metadata}
        return dict(self._call("put", data, bucket=bucket, name=name, fields=fields))

    def put_many(self, bucket: str, objects: Mapping[str, bytes]) -> None:
        names = sorted(objects)  # The server's index takes sorted names fastest.
        self._call("put_many", b"".join(objects[name] for name in names), bucket=bucket,
                   sizes={name: len(objects[name]) for name in names})

    def put_generated(self, bucket: str, name: str, size: int, seed: int = 0,
                      period: int | None = None) -> Resource:
        """The server makes the data: the chunks of `emulator.content.generate(size, seed)`.

        With a `period`, it makes and stores only that many bytes, and the object repeats them.
        """
        return dict(self._call("put_generated", bucket=bucket, name=name, size=size, seed=seed,
                               period=period))

    def reserve(self, size: int) -> None:
        """Sets memory aside until `reset`, so that the next `size` bytes of uploads are cheap."""
        self._call("reserve", size=size)

    def load(self, bucket: str, folder: str | Path, prefix: str = "") -> None:
        """Copies a tree's contents, or one file under its own name, into the directory `prefix`.

        Symlinks become symlink objects, and empty directories placeholders.
        """
        self._call("load", bucket=bucket, folder=os.path.abspath(folder), prefix=prefix)

    def get(self, bucket: str, name: str) -> bytes:
        return self._post("get", {"bucket": bucket, "name": name})

    def stat(self, bucket: str, name: str) -> Resource | None:
        """The size is the true one, even where clients are shown one that lags."""
        resource: Resource | None = self._call("stat", bucket=bucket, name=name)
        return resource

    def names(self, bucket: str) -> list[str]:
        return list(self._call("names", bucket=bucket))

    def versions(self, bucket: str, soft_deleted: bool = False) -> list[Resource]:
        """Every live and noncurrent generation, or else every soft-deleted one, as they list."""
        return list(self._call("versions", bucket=bucket, soft_deleted=soft_deleted))

    def patch(self, bucket: str, name: str, **json_fields: Any) -> Resource:
        return dict(self._call("patch", bucket=bucket, name=name, fields=json_fields))

    def delete(self, bucket: str, name: str) -> None:
        self._call("delete", bucket=bucket, name=name)

    def append(self, bucket: str, name: str, data: bytes) -> Resource:
        """Creates the object if need be. On a Rapid bucket this takes over from any writer, keeps
        the generation and leaves the object unfinalized; elsewhere it makes a new generation."""
        return dict(self._call("append", data, bucket=bucket, name=name))

    def age(self, bucket: str, seconds: float) -> None:
        """Makes every generation and unfinished multipart upload that much older."""
        self._call("age", bucket=bucket, seconds=seconds)

    def uploads(self, bucket: str) -> list[Resource]:
        """Unfinished multipart uploads, by name: name, id, initiated and parts (their sizes)."""
        return list(self._call("uploads", bucket=bucket))

    def finalize(self, bucket: str, name: str) -> Resource:
        """Leaves a finalized object as it is."""
        return dict(self._call("finalize", bucket=bucket, name=name))

    def folders(self, bucket: str) -> list[str]:
        """Their sorted names, each ending in a slash. A flat bucket has none."""
        return list(self._call("folders", bucket=bucket))

    def create_folder(self, bucket: str, name: str) -> None:
        """Also creates any missing parents."""
        self._call("create_folder", bucket=bucket, name=name)

    def delete_folder(self, bucket: str, name: str) -> None:
        self._call("delete_folder", bucket=bucket, name=name)

    def counters(self) -> Counters:
        return Counters(**{key: Counter(value) if isinstance(value, dict) else value
                           for key, value in self._call("counters").items()})

    def requests(self) -> list[dict[str, Any]]:
        """The latest requests in order of arrival: op, method, path, bucket, name, query,
        headers (looked up in any letter case) and status (None if unanswered)."""
        return [record | {"headers": CIMultiDict(record["headers"])}
                for record in self._call("requests")]

    def reset_counters(self) -> None:
        """Also empties the log of requests."""
        self._call("reset_counters")

    def add_fault(self, kind: str, op: str | Sequence[str] | None = None, name: str | None = None,
                  times: int | None = 1, skip: int = 0, probability: float | None = None,
                  **details: Any) -> None:
        """README.md describes the kinds and their details."""
        if isinstance(details.get("body"), bytes):
            details["body"] = details["body"].decode()
        self._call("add_fault", kind=kind, op=op, name=name, times=times, skip=skip,
                   probability=probability, **details)

    def clear_faults(self) -> None:
        self._call("clear_faults")
