"""HeadObject and GetObject, and the source of a copy."""

from email.utils import formatdate, mktime_tz, parsedate_tz

from emulator.call import Reply
from emulator.objects import Object
from emulator.read_api import parse_range
from emulator.s3 import attributes, checksums, etags, versions
from emulator.s3.admission import find_bucket
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error
from emulator.service import Service


def read(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    obj = bucket.find(call.key, call.query.get("versionId"))
    headers = {"ETag": etags.quoted(obj.etag),
               "Last-Modified": formatdate(obj.updated, usegmt=True), **versions.headers(obj)}
    if _is_unmodified(obj, call, ""):
        return Reply(304, headers)
    headers |= {"Accept-Ranges": "bytes", **attributes.to_headers(obj.attributes)}
    size = obj.content.size
    span = parse_range(call.headers.get("Range", ""), size)
    start, end = span or (0, size)
    if span and start >= size:
        raise S3Error("InvalidRange", "The requested range is not satisfiable.",
                      RangeRequested=call.headers["Range"], ActualObjectSize=size)
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    if (end - start == size and call.headers.get("x-amz-checksum-mode") == "ENABLED"
            and "checksums" not in service.settings.s3_ignores):
        headers |= checksums.headers(obj.checksum)
    return Reply(206 if span else 200, headers, media=obj.content.slice(start, end))


def copy_source(service: Service, call: S3Call) -> Object:
    bucket = find_bucket(service, call.source_bucket)
    bucket.require("objects.get", call.source_key)
    try:
        source = bucket.find(call.source_key, call.source_version)
    except S3Error as error:
        if error.reason == "MethodNotAllowed":
            raise S3Error("InvalidRequest", "A delete marker cannot be copied.") from None
        raise
    is_checked = "copy_source_conditions" not in service.settings.s3_ignores
    if is_checked and _is_unmodified(source, call, "x-amz-copy-source-"):
        raise etags.failed("x-amz-copy-source-If-None-Match")
    return source


def _is_unmodified(obj: Object, call: S3Call, prefix: str) -> bool:
    """Also refuses if a condition fails. As HTTP says, one on an ETag overrides one on a date."""
    match, none_match, unmodified_since, modified_since = (
        call.headers.get(f"{prefix}If-{name}")
        for name in ("Match", "None-Match", "Unmodified-Since", "Modified-Since"))
    if match is not None and not etags.matches(match, obj):
        raise etags.failed(f"{prefix}If-Match")
    if match is None and _is_newer(obj, unmodified_since):
        raise etags.failed(f"{prefix}If-Unmodified-Since")
    if none_match is not None:
        return etags.matches(none_match, obj)
    return _is_newer(obj, modified_since) is False


def _is_newer(obj: Object, date: str | None) -> bool | None:
    parsed = parsedate_tz(date)
    return int(obj.updated) > mktime_tz(parsed) if parsed else None
