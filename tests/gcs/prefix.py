"""One prefix of a bucket that belongs to somebody, reached through the JSON API."""

import json
import posixpath
import re
import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator, Mapping
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, Request, build_opener

from emulator.content import generate

REAL_SERVICE = "https://storage.googleapis.com"
OURS = re.compile(r"gcsfuse-c-check-[0-9a-f]{32}/(\d+/)?")
TOKEN_SECONDS = 120
PAUSES = (1, 2, 4, 8)
TRANSIENT = (408, 429, 500, 502, 503, 504)
AT_ONCE = 16

Resource = dict[str, Any]


class OutsidePrefix(Exception):
    """Something would have reached beyond the prefix, and was not done."""


class Service:
    """The real service with the user's default credentials, or else `endpoint` with none."""

    def __init__(self, endpoint: str | None) -> None:
        self.is_real = not endpoint
        self.url = (endpoint or REAL_SERVICE).rstrip("/")
        self._opener = build_opener(ProxyHandler(None if self.is_real else {}))
        self._token = ""
        self._token_expiry = 0.0

    def _authorization(self) -> dict[str, str]:
        if self.is_real and time.monotonic() > self._token_expiry:
            command = ["gcloud", "auth", "application-default", "print-access-token"]
            self._token = subprocess.check_output(command, text=True, timeout=60).strip()
            self._token_expiry = time.monotonic() + TOKEN_SECONDS
        return {"Authorization": f"Bearer {self._token}"} if self.is_real else {}

    def send(self, method: str, path: str, body: bytes | None = None,
             content_type: str = "application/json") -> bytes:
        # Without the second, the service would decompress an object that is stored gzipped.
        headers = {"Content-Type": content_type, "Accept-Encoding": "gzip"}
        request = Request(self.url + path, body, headers | self._authorization(), method=method)
        pauses = list(PAUSES)
        while True:
            try:
                with self._opener.open(request, timeout=60) as reply:
                    return bytes(reply.read())
            except HTTPError as error:
                if error.code not in TRANSIENT or not pauses:
                    raise
                time.sleep(pauses.pop(0))


def fresh_prefix() -> str:
    return f"gcsfuse-c-check-{secrets.token_hex(16)}/"


class Prefix:
    """Stands in for harness.bucket.Bucket. Names are relative to `prefix`."""

    def __init__(self, service: Service, name: str, prefix: str) -> None:
        if not OURS.fullmatch(prefix):
            raise OutsidePrefix(f"{prefix!r} is not a prefix that these tests make")
        self.service = service
        self.name = name
        self.prefix = prefix
        self._path = f"/storage/v1/b/{quote(name, safe='')}"
        layout = json.loads(service.send("GET", f"{self._path}/storageLayout?prefix={prefix}"))
        has_folders = layout.get("hierarchicalNamespace", {}).get("enabled")
        zonal = layout.get("locationType") == "zone"
        self.kind = "rapid" if zonal else "hns" if has_folders else "flat"

    def guard(self, full_name: str) -> str:
        """Every name passes through here, those from listings too. To the service `..` is only
        text, but something on the way might resolve it."""
        resolved = posixpath.normpath(full_name) + "/"
        if not (full_name.startswith(self.prefix) and resolved.startswith(self.prefix)):
            raise OutsidePrefix(f"{full_name!r} is outside {self.prefix}")
        return full_name

    def confine(self, *flags: object) -> list[str]:
        """The flags for a mount that sees only the prefix."""
        for flag in map(str, flags):
            if re.search(r"only[-_]dir|config[-_]file|endpoint", flag):
                raise OutsidePrefix(f"{flag} could lead a mount outside {self.prefix}")
        return [*map(str, flags), f"--only-dir={self.prefix}"]

    def _address(self, full_name: str, collection: str = "o") -> str:
        return f"{self._path}/{collection}/{quote(self.guard(full_name), safe='')}"

    def _list(self, collection: str) -> Iterator[str]:
        query = {"prefix": self.prefix}
        while True:
            url = f"{self._path}/{collection}?{urlencode(query)}"
            page = json.loads(self.service.send("GET", url))
            yield from (self.guard(item["name"]) for item in page.get("items", []))
            if not page.get("nextPageToken"):
                return
            query["pageToken"] = page["nextPageToken"]

    def put(self, name: str, data: bytes, metadata: Mapping[str, str] | None = None,
            **json_fields: Any) -> Resource:
        fields = json_fields | {"name": self.guard(self.prefix + name), "metadata": metadata or {}}
        boundary = secrets.token_hex(16)
        data_type = fields.get("contentType", "application/octet-stream")
        head = (f"--{boundary}\r\nContent-Type: application/json\r\n\r\n{json.dumps(fields)}\r\n"
                f"--{boundary}\r\nContent-Type: {data_type}\r\n\r\n")
        return dict(json.loads(self.service.send(
            "POST", f"/upload{self._path}/o?uploadType=multipart",
            head.encode() + data + f"\r\n--{boundary}--\r\n".encode(),
            f"multipart/related; boundary={boundary}")))

    def put_many(self, objects: Mapping[str, bytes]) -> None:
        with ThreadPoolExecutor(AT_ONCE) as threads:
            list(threads.map(self.put, objects.keys(), objects.values()))

    def put_generated(self, name: str, size: int, seed: int = 0) -> Resource:
        return self.put(name, b"".join(generate(size, seed)))

    def load(self, folder: str | Path, prefix: str = "") -> None:
        """Copies the files of a tree, or one file under its own name."""
        source = Path(folder)
        root = source if source.is_dir() else source.parent
        self.put_many({f"{prefix}{path.relative_to(root)}": path.read_bytes()
                       for path in [source, *source.rglob("*")] if path.is_file()})

    def get(self, name: str) -> bytes:
        return self.service.send("GET", self._address(self.prefix + name) + "?alt=media")

    def stat(self, name: str) -> Resource | None:
        try:
            return dict(json.loads(self.service.send("GET", self._address(self.prefix + name))))
        except HTTPError as error:
            if error.code != 404:
                raise
            return None

    def names(self) -> list[str]:
        return [name.removeprefix(self.prefix) for name in self._list("o")]

    def patch(self, name: str, **json_fields: Any) -> Resource:
        address, body = self._address(self.prefix + name), json.dumps(json_fields).encode()
        return dict(json.loads(self.service.send("PATCH", address, body)))

    def delete(self, name: str) -> None:
        self.service.send("DELETE", self._address(self.prefix + name))

    def clear(self) -> None:
        """Deletes the objects and folders under the prefix, and its own folder."""
        with ThreadPoolExecutor(AT_ONCE) as threads:
            list(threads.map(self.delete, self.names()))
        folders = [] if self.kind == "flat" else self._list("folders")
        for folder in sorted(folders, reverse=True):
            self.service.send("DELETE", self._address(folder, "folders"))
