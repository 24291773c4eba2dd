"""Reads of object data, in the JSON and XML forms."""

import gzip
import re
import zlib
from email.utils import formatdate
from html import escape
from urllib.parse import quote

from emulator import resources
from emulator.bucket import Bucket, Source
from emulator.call import Call, Reply, parse_integer
from emulator.content import Content
from emulator.errors import Refusal, invalid
from emulator.objects import Conditions, Object
from emulator.service import Service

_RANGE = re.compile(r"bytes=([0-9]{0,20})-([0-9]{0,20})")
_ATTRIBUTE_HEADERS = {
    "contentType": "Content-Type",
    "cacheControl": "Cache-Control",
    "contentDisposition": "Content-Disposition",
    "contentLanguage": "Content-Language",
    "contentEncoding": "Content-Encoding",
    "storageClass": "x-goog-storage-class",
}
_XML_CODES = {401: "AuthenticationRequired", 403: "AccessDenied", 404: "NoSuchKey",
              412: "PreconditionFailed", 416: "InvalidRange", 429: "SlowDown"}


def read(service: Service, bucket: Bucket, call: Call) -> Reply:
    if call.boolean("softDeleted"):
        raise invalid("A soft-deleted object cannot be read until it is restored.")
    obj = bucket.get(_xml_subject(call) if call.is_xml else call.subject())
    size = obj.content.size
    headers = _headers(obj, call.is_xml)
    if _is_transcoded(obj, call):
        del headers["Content-Encoding"]
        headers["Warning"] = "214 UploadServer gunzipped"
        headers["x-goog-hash"] = _hashes(obj)
        return Reply(200, headers, media=_gunzip(obj.content), chunked=True)
    span = parse_range(call.headers.get("Range", ""), size)
    start, end = span or (0, size)
    if span and start >= size:
        refusal = Refusal(416, "requestedRangeNotSatisfiable", "Request range not satisfiable")
        reply = refuse(call, refusal)
        reply.headers["Content-Range"] = f"bytes */{size}"
        return reply
    if end - start == size:
        headers["x-goog-hash"] = _hashes(obj)
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    return Reply(206 if span else 200, headers, media=obj.content.slice(start, end))


def refuse(call: Call, refusal: Refusal) -> Reply:
    """An error in the form that `call` expects."""
    if not call.is_xml or refusal.status == 304:
        return Reply.of_refusal(refusal)
    code = _XML_CODES.get(refusal.status, refusal.reason[0].upper() + refusal.reason[1:])
    body = (f"<?xml version='1.0' encoding='UTF-8'?><Error><Code>{code}</Code>"
            f"<Message>{escape(refusal.message)}</Message></Error>")
    return Reply(refusal.status, {"Content-Type": "application/xml; charset=UTF-8"}, body.encode())


def _xml_subject(call: Call) -> Source:
    generation, metageneration = (
        parse_integer(header, call.headers.get(header))
        for header in ("x-goog-if-generation-match", "x-goog-if-metageneration-match"))
    return Source(call.name, call.integer("generation"), Conditions(generation, metageneration))


def parse_range(header: str, size: int) -> tuple[int, int] | None:
    """As HTTP says, a Range header that is not understood is ignored: the reply is the whole."""
    match = _RANGE.fullmatch(header)
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return max(size - int(last), 0), size
    if not last:
        return int(first), size
    return (int(first), min(int(last) + 1, size)) if int(first) <= int(last) else None


def _headers(obj: Object, is_xml: bool) -> dict[str, str]:
    headers = {
        "Content-Type": "application/octet-stream",
        "Accept-Ranges": "bytes",
        "ETag": f'"{resources.etag(obj)}"',
        "Last-Modified": formatdate(obj.created, usegmt=True),
        "x-goog-generation": str(obj.generation),
        "x-goog-metageneration": str(obj.metageneration),
        "x-goog-stored-content-length": str(obj.content.size),
        "x-goog-stored-content-encoding": _one_line(
            obj.attributes.get("contentEncoding", "identity")),
    }
    for key, header in _ATTRIBUTE_HEADERS.items():
        if key in obj.attributes:
            headers[header] = _one_line(obj.attributes[key])
    if is_xml:
        for key, value in obj.attributes.get("metadata", {}).items():
            headers["x-goog-meta-" + quote(key, safe="")] = _one_line(value)
    return headers


def _one_line(text: str) -> str:
    return text if text.isprintable() else quote(text)


def _hashes(obj: Object) -> str:
    md5 = resources.base64(obj.md5())
    return f"crc32c={resources.crc32c(obj)}" + (f",md5={md5}" if md5 else "")


def _is_transcoded(obj: Object, call: Call) -> bool:
    if (obj.attributes.get("contentEncoding") != "gzip"
            or "no-transform" in obj.attributes.get("cacheControl", "")):
        return False
    return ("gzip" not in call.headers.get("Accept-Encoding", "")
            or obj.attributes.get("contentType") in ("application/gzip", "application/x-gzip"))


def _gunzip(content: Content) -> Content:
    try:
        return Content.of([gzip.decompress(b"".join(content.chunks()))])
    except (OSError, EOFError, zlib.error):
        raise invalid("The object's content encoding is gzip, but its data is not.") from None
