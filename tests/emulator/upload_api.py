"""Media, multipart and resumable uploads, once their bodies have arrived."""

import re
import secrets
from base64 import b64decode
from urllib.parse import urlencode

from emulator.bucket import Bucket
from emulator.call import Call, Reply, expect, parse_integer
from emulator.content import Content
from emulator.errors import Refusal, invalid, not_found
from emulator.metadata_api import act, new_attributes
from emulator.objects import merge_attributes
from emulator.resumable import GRID, Hashes, Upload
from emulator.service import Service

_CONTENT_RANGE = re.compile(r"bytes (?:\*|([0-9]{1,19})-([0-9]{1,19}|\*))/([0-9]{1,19}|\*)")


def upload(service: Service, bucket: Bucket, call: Call) -> Reply:
    if call.query.get("uploadType") not in ("media", "multipart"):
        raise invalid("uploadType must be media, multipart or resumable.")
    pending = _begin(bucket, call, call.data_type)
    return act(service, call, lambda: pending.commit(call.data), idempotent=True)


def resumable_start(service: Service, bucket: Bucket, call: Call) -> Reply:
    pending = _begin(bucket, call, call.headers.get("X-Upload-Content-Type"))
    pending.total = parse_integer("the length", call.headers.get("X-Upload-Content-Length"))
    bucket.check_write(pending.name, pending.conditions)
    upload_id = secrets.token_urlsafe()
    service.uploads[upload_id] = pending
    query = urlencode(call.query | {"name": pending.name, "upload_id": upload_id})
    return Reply(200, {"Location": f"{call.origin}{call.path}?{query}",
                       "X-GUploader-UploadID": upload_id})


def resumable_chunk(service: Service, bucket: Bucket, call: Call) -> Reply:
    pending = service.uploads.get(call.query["upload_id"])
    if pending is None:
        raise not_found("No such upload session.")
    if pending.result is None:
        if call.method == "DELETE":
            pending.cancelled = True
            pending.parts.clear()
        if pending.cancelled:
            raise Refusal(499, "clientClosedRequest", "The upload was cancelled.")
        start, total = _position(call, pending)
        if start > pending.kept:
            return Reply.of_text(503, f"Invalid request. The upload offset is {start} byte(s), "
                                 f"which exceeds the uploaded size of {pending.kept} byte(s).")
        _append(pending, call, start, total)
        if pending.kept != total:
            return _incomplete(pending, call)
        _finish(service, pending, call)
    result = pending.result
    return act(service, call, lambda: result)


def keep_interrupted_chunk(service: Service, call: Call) -> None:
    """Keeps the whole grid steps of a chunk whose connection broke."""
    pending = service.uploads.get(call.query["upload_id"])
    match = _CONTENT_RANGE.fullmatch(call.headers.get("Content-Range", ""))
    if pending and not pending.result and not pending.cancelled and match and match[1]:
        if int(match[1]) <= pending.kept:
            pending.append(int(match[1]), call.data, is_last=False)


def _begin(bucket: Bucket, call: Call, content_type: str | None) -> Upload:
    resource = call.json()
    name = call.query.get("name") or expect(str, "name", resource.get("name")) or ""
    implied = {"contentType": content_type or "application/octet-stream",
               "contentEncoding": call.query.get("contentEncoding")}
    attributes = merge_attributes({}, implied) | new_attributes(call, resource)
    hashes = _header_hashes(call)
    for key, algorithm in (("crc32c", "crc32c"), ("md5Hash", "md5")):
        if resource.get(key):
            hashes.append((algorithm, _decode_hash(resource[key])))
    return Upload(bucket, name, attributes, call.conditions(), hashes)


def _header_hashes(call: Call) -> Hashes:
    hashes = []
    for header, value in call.headers.items():
        if header.lower() == "x-goog-hash":
            for claim in value.split(","):
                algorithm, _, digest = claim.strip().partition("=")
                if algorithm not in ("crc32c", "md5"):
                    raise invalid(f"Invalid X-Goog-Hash: {value!r}")
                hashes.append((algorithm, _decode_hash(digest)))
    return hashes


def _decode_hash(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except (ValueError, TypeError):
        raise invalid(f"A hash must be in base64: {text!r}") from None


def _position(call: Call, pending: Upload) -> tuple[int, int | None]:
    """Where the chunk starts, and the size of the object if that is known."""
    size = call.data.size
    header = call.headers.get("Content-Range")
    if header is None:
        return 0, size
    match = _CONTENT_RANGE.fullmatch(header)
    if not match:
        raise invalid("Failed to parse Content-Range header.")
    first, last, stated_total = match.groups()
    start = int(first) if first else pending.kept
    if (not first and size) or (first and last != "*" and int(last) + 1 != start + size):
        raise invalid(f"The body has {size} byte(s), which Content-Range does not describe.")
    total = pending.total if stated_total == "*" else int(stated_total)
    if last == "*" and total is None:
        total = start + size
    if pending.total not in (None, total):
        raise invalid(f"The upload's size was given as {pending.total} before.")
    if total is not None and total < max(start + size, pending.kept):
        raise invalid("More bytes were sent than the upload's size.")
    return start, total


def _append(pending: Upload, call: Call, start: int, total: int | None) -> None:
    chunk = call.data
    is_last = start + chunk.size == total
    if not is_last and 0 < chunk.size < GRID:
        raise invalid(f"A chunk that is not the last must have at least {GRID} bytes.")
    if call.keep is not None and call.keep < chunk.size:
        chunk, is_last = chunk.slice(0, call.keep), False
    pending.total = total
    pending.append(start, chunk, is_last)


def _incomplete(pending: Upload, call: Call) -> Reply:
    headers = {"Range": f"bytes=0-{pending.kept - 1}"} if pending.kept else {}
    if call.headers.get("X-GUploader-No-308") == "yes":  # Google's Go client asks for this.
        return Reply(200, headers | {"X-Http-Status-Code-Override": "308"})
    return Reply(308, headers)


def _finish(service: Service, pending: Upload, call: Call) -> None:
    metadata = {header.lower().removeprefix("x-goog-meta-"): value
                for header, value in call.headers.items()
                if header.lower().startswith("x-goog-meta-")}
    pending.attributes = merge_attributes(pending.attributes, {"metadata": metadata})
    pending.hashes += _header_hashes(call)
    try:
        pending.commit(Content.join(pending.parts))
    except Refusal as refusal:
        if refusal.status != 429:
            del service.uploads[call.query["upload_id"]]
        raise
