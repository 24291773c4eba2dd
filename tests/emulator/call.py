"""A request of the JSON API, routed and decoded, and the reply to it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, AsyncIterator, Mapping
from urllib.parse import parse_qsl, unquote

from emulator.bucket import Source
from emulator.content import Content
from emulator.errors import Refusal, invalid
from emulator.objects import Conditions

_BUCKET = r"/storage/v1/b/(?P<bucket>[^/]+)"
_OBJECT = _BUCKET + r"/o/(?P<name>[^/]+)"
_FOLDER = _BUCKET + r"/folders/(?P<name>[^/]+)"
_TARGET = r"/o/(?P<target>[^/]+)"
_XML_OBJECT = r"/(?!(?:download/|upload/|batch/)?storage/v1\b)(?P<bucket>[^/]+)/(?P<name>.+)"
_ROUTES = [(methods.split(), re.compile(pattern), op) for methods, pattern, op in (
    ("GET HEAD", "/download" + _OBJECT, "read"),
    ("GET HEAD", _OBJECT, "stat"),
    ("GET", _BUCKET + "/o", "list"),
    ("POST PUT DELETE", "/upload" + _BUCKET + "/o", "upload"),
    ("PATCH", _OBJECT, "patch"),
    ("DELETE", _OBJECT, "delete"),
    ("POST", _OBJECT + "/compose", "compose"),
    ("POST", _OBJECT + "/restore", "restore"),
    ("POST", _OBJECT + "/moveTo" + _TARGET, "move"),
    ("POST", _OBJECT + "/rewriteTo/b/(?P<target_bucket>[^/]+)" + _TARGET, "rewrite"),
    ("POST", _OBJECT + "/copyTo/b/(?P<target_bucket>[^/]+)" + _TARGET, "rewrite"),
    ("GET", _BUCKET + "/storageLayout", "layout"),
    ("GET", _BUCKET + "/iam/testPermissions", "permissions"),
    ("GET", _BUCKET, "bucket"),
    ("GET", _BUCKET + "/folders", "folder_list"),
    ("POST", _BUCKET + "/folders", "folder_create"),
    ("GET", _FOLDER, "folder_get"),
    ("DELETE", _FOLDER, "folder_delete"),
    ("POST", _FOLDER + "/renameTo/folders/(?P<target>[^/]+)", "folder_rename"),
    ("GET", _BUCKET + "/operations/(?P<name>[^/]+)", "operation"),
    ("POST", "/batch/storage/v1", "batch"),
    ("GET HEAD", _XML_OBJECT, "xml_read"),
)]
WELL_ESCAPED = re.compile(r"(?:[!\"$&-~]++|%[0-9A-Fa-f]{2})*+")


@dataclass
class Call:
    """`name` is the object in the path (a source), the name uploaded, or the prefix listed."""

    method: str
    headers: Mapping[str, str]
    origin: str
    op: str = "unknown"
    path: str = ""
    query: dict[str, str] = field(default_factory=dict)
    permissions: list[str] = field(default_factory=list)  # the one parameter that repeats
    bucket: str = ""
    name: str = ""
    target_bucket: str = ""
    target: str = ""
    is_xml: bool = False
    refusal: Refusal | None = None
    body: bytes = b""
    data: Content = Content([])
    data_type: str | None = None
    keep: int | None = None

    def route(self, url: str) -> None:
        """Fills in what the URL says. A bad URL sets `refusal`, to be counted like any request."""
        self.path, _, query = url.partition("?")
        try:
            if not WELL_ESCAPED.fullmatch(url):
                raise ValueError
            self.query = dict(parse_qsl(query, keep_blank_values=True, errors="strict"))
            self.permissions = [value for key, value in parse_qsl(query) if key == "permissions"]
            for methods, pattern, op in _ROUTES:
                if self.method in methods and (match := pattern.fullmatch(self.path)):
                    for key, value in match.groupdict().items():
                        setattr(self, key, unquote(value, errors="strict"))
                    self._set_op(op)
                    return
            self.refusal = Refusal(404, "notFound", "Not Found")
        except ValueError:
            self.refusal = invalid("The URL is not percent-encoded UTF-8.")

    def _set_op(self, op: str) -> None:
        if op == "xml_read":
            op, self.is_xml = "read", True
        elif op in ("stat", "read"):
            op = "read" if self.query.get("alt") == "media" else "stat"
        elif op in ("list", "folder_list", "layout"):
            self.name = self.query.get("prefix", "")
        elif op == "upload":
            self.name = self.query.get("name", "")
            if "upload_id" in self.query:
                op = "resumable_chunk"
            elif self.method != "POST":
                self.refusal = Refusal(405, "methodNotAllowed", "An upload begins with a POST.")
            elif self.query.get("uploadType") == "resumable":
                op = "resumable_start"
        self.op = op

    @property
    def carries_data(self) -> bool:
        return self.op in ("upload", "resumable_chunk")

    def unwrap(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """The object data within the body of a call that carries some."""
        return body

    @property
    def user_project(self) -> str | None:
        return self.query.get("userProject") or self.headers.get("X-Goog-User-Project")

    def record(self) -> dict[str, Any]:
        """An entry for the log of requests."""
        return {"op": self.op, "method": self.method, "path": self.path, "bucket": self.bucket,
                "name": self.name, "query": self.query, "headers": self.headers, "status": None}

    def integer(self, key: str) -> int | None:
        return parse_integer(key, self.query.get(key))

    def boolean(self, key: str) -> bool:
        value = self.query.get(key, "false").lower()
        if value not in ("true", "false"):
            raise invalid(f"Invalid boolean value for {key}: {value!r}")
        return value == "true"

    def conditions(self, prefix: str = "if") -> Conditions:
        return Conditions(*(self.integer(prefix + key) for key in (
            "GenerationMatch", "MetagenerationMatch",
            "GenerationNotMatch", "MetagenerationNotMatch")))

    def subject(self) -> Source:
        """The object that a stat, read, patch or delete is about."""
        return Source(self.name, self.integer("generation"), self.conditions())

    def source(self) -> Source:
        """The object that a move or rewrite starts from."""
        return Source(self.name, self.integer("sourceGeneration"), self.conditions("ifSource"))

    def json(self) -> dict[str, Any]:
        if not self.body.strip():
            return {}
        content_type = self.headers.get("Content-Type", "").lower()
        if not content_type.startswith(("application/json", "multipart/related")):
            raise Refusal(400, "badContent", f"Unsupported content with type: {content_type}")
        try:
            document = json.loads(self.body.decode())
        except (ValueError, RecursionError):
            raise Refusal(400, "parseError", "Parse Error") from None
        return expect(dict, "the request body", document) or {}


def expect(kind: type, what: str, value: Any) -> Any:
    """Returns a JSON value that is null or of the right type."""
    if value is not None and not isinstance(value, kind):
        raise invalid(f"Invalid value for {what}: {value!r}")
    return value


def parse_integer(what: str, value: object) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,19}", str(value)) or int(str(value)) >= 2**63:
        raise invalid(f"Invalid long value for {what}: {value!r}")
    return int(str(value))


@dataclass
class Reply:
    """Carries `body`, or object data in `media`. `entries` is the length of a listing, and
    `folders` the number of folders in which it had to look for a placeholder."""

    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    media: Content | None = None
    chunked: bool = False
    entries: int = 0
    folders: int = 0

    @staticmethod
    def of_json(document: object, status: int = 200) -> "Reply":
        body = json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace")
        return Reply(status, {"Content-Type": "application/json; charset=UTF-8"}, body)

    @staticmethod
    def of_text(status: int, text: str) -> "Reply":
        return Reply(status, {"Content-Type": "text/plain; charset=utf-8"}, text.encode())

    @staticmethod
    def of_refusal(refusal: Refusal) -> "Reply":
        if refusal.status == 304:
            return Reply(304)
        detail = {"domain": "global", "reason": refusal.reason, "message": refusal.message}
        error = {"code": refusal.status, "message": refusal.message, "errors": [detail]}
        return Reply.of_json({"error": error}, refusal.status)
