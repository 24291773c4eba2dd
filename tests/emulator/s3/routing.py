"""Tells S3 requests from the others on the port, and finds their bucket, key and op."""

import re
from typing import Mapping
from urllib.parse import parse_qsl, unquote

from emulator.call import WELL_ESCAPED
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error
from emulator.service import Service

_JSON_PATH = re.compile(r"/(?:download/|upload/|batch/)?storage/v1\b")
# A method, a parameter that must be present, and the op. The first that fits wins.
_BUCKET_ROUTES = (
    ("HEAD", "", "bucket"),
    ("GET", "location", "bucket"),
    ("GET", "versioning", "bucket"),
    ("GET", "uploads", "multipart_list"),
    ("GET", "", "list"),
    ("POST", "delete", "batch"),
)
_OBJECT_ROUTES = (
    ("POST", "uploads", "multipart_start"),
    ("PUT", "uploadId", "multipart_part"),
    ("POST", "uploadId", "multipart_complete"),
    ("DELETE", "uploadId", "multipart_abort"),
    ("GET", "uploadId", "multipart_list"),
    ("HEAD", "", "stat"),
    ("GET", "", "read"),
    ("PUT", "", "upload"),
    ("DELETE", "", "delete"),
)
_COPYING_OPS = {"upload": "rewrite", "multipart_part": "multipart_copy"}
# Taken for plain reads and writes, these would answer wrongly or destroy data.
_UNSUPPORTED = {"acl", "attributes", "cors", "encryption", "legal-hold", "lifecycle", "object-lock",
                "policy", "renameObject", "restore", "retention", "session", "tagging"}


def route(service: Service, method: str, url: str, headers: Mapping[str, str],
          origin: str) -> S3Call | None:
    """None if the request is for Cloud Storage. A bad one has `refusal` set, to be counted."""
    path, _, query = url.partition("?")
    hosted = _bucket_of_host(service, headers.get("Host", ""))
    if not hosted and not _is_s3_path(service, path, headers):
        return None
    call = S3Call(method, headers, origin, path=path, raw_query=query, by_host=bool(hosted))
    try:
        _locate(call, hosted)
        _choose_op(call)
    except S3Error as error:
        call.refusal = error
    except ValueError:
        call.refusal = S3Error("InvalidURI", "The URL is not percent-encoded UTF-8.")
    return call


def _bucket_of_host(service: Service, host: str) -> str | None:
    if service.settings.s3_addressing == "path" or re.fullmatch(r"[0-9.:]*", host):
        return None
    while "." in host:  # A bucket's name may have dots of its own.
        host = host.rpartition(".")[0]
        if isinstance(service.buckets.get(host), S3Bucket):
            return host
    return None


def _is_s3_path(service: Service, path: str, headers: Mapping[str, str]) -> bool:
    if _JSON_PATH.match(path):
        return False
    if "x-amz-content-sha256" in headers or headers.get("Authorization", "").startswith("AWS"):
        return True
    named = service.buckets.get(path[1:].partition("/")[0])
    # An anonymous request for a missing bucket could be of either API.
    return any(isinstance(bucket, S3Bucket)
               for bucket in ([named] if named else service.buckets.values()))


def _locate(call: S3Call, hosted: str | None) -> None:
    if not WELL_ESCAPED.fullmatch(call.path + call.raw_query):
        raise ValueError
    call.query = dict(parse_qsl(call.raw_query, keep_blank_values=True, errors="strict"))
    call.bucket, _, key = ((hosted + call.path) if hosted else call.path[1:]).partition("/")
    call.key = _decode_key(key)
    call.name = call.key or call.query.get("prefix", "")


def _decode_key(text: str) -> str:
    """Amazon reads a bare plus sign as a space, in a path too."""
    return unquote(text.replace("+", " "), errors="strict")


def _choose_op(call: S3Call) -> None:
    ops = [op for method, parameter, op in (_OBJECT_ROUTES if call.key else _BUCKET_ROUTES)
           if method == call.method and (not parameter or parameter in call.query)]
    if (not ops or _UNSUPPORTED & call.query.keys()
            or ("partNumber" in call.query and ops[0] != "multipart_part")):
        raise S3Error("NotImplemented", "The emulator does not have this operation.")
    call.op = ops[0]
    if call.op in _COPYING_OPS and "x-amz-copy-source" in call.headers:
        call.op = _COPYING_OPS[call.op]
        _locate_source(call, call.headers["x-amz-copy-source"])


def _locate_source(call: S3Call, source: str) -> None:
    path, _, query = source.partition("?")
    if WELL_ESCAPED.fullmatch(source):
        call.source_bucket, _, call.source_key = _decode_key(path).removeprefix("/").partition("/")
    if not call.source_key:
        raise S3Error("InvalidArgument", "The copy source must be BUCKET/KEY, percent-encoded.")
    call.source_version = dict(parse_qsl(query)).get("versionId")
    if call.op == "rewrite":
        call.name = call.source_key
