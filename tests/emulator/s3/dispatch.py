"""Hands an S3 call to its handler, and gives replies and faults Amazon's form."""

import secrets
import time
from email.utils import formatdate
from typing import Callable

from emulator.call import Reply
from emulator.errors import Refusal
from emulator.faults import Fault
from emulator.s3 import bucket_api, delete_api, documents, multipart_api, read_api, write_api
from emulator.s3.admission import admit, region_of
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error, code_of_status, translate
from emulator.service import Service

_HANDLERS: dict[str, Callable[[Service, S3Bucket, S3Call], Reply]] = {
    "stat": read_api.read,
    "read": read_api.read,
    "list": bucket_api.list_objects,
    "bucket": bucket_api.describe,
    "upload": write_api.put,
    "rewrite": write_api.copy,
    "delete": delete_api.delete,
    "batch": delete_api.delete_many,
    "multipart_start": multipart_api.start,
    "multipart_part": multipart_api.put_part,
    "multipart_copy": multipart_api.copy_part,
    "multipart_complete": multipart_api.complete,
    "multipart_abort": multipart_api.abort,
    "multipart_list": multipart_api.list_pending,
}
_KEEP_ALIVE = " " * 16 + "\n"  # what Amazon sends while a long call works


def dispatch(service: Service, call: S3Call) -> Reply:
    try:
        if call.refusal:
            raise call.refusal
        bucket = admit(service, call)
        reply = _HANDLERS[call.op](service, bucket, call)
    except Refusal as refusal:
        reply = documents.error_reply(translate(refusal))
    return _finish(service, call, reply)


def fault_reply(service: Service, call: S3Call, fault: Fault) -> Reply:
    late = fault.kind == "error_in_200"
    code = fault.s3_code or code_of_status(500 if late else fault.status)
    error = S3Error(code, "Injected fault.", status=200 if late else fault.status)
    reply = documents.error_reply(error, _KEEP_ALIVE if late else "")
    if fault.body is not None:
        reply.body = fault.body.encode()
    if reply.status in (301, 307):
        reply.headers["x-amz-bucket-region"] = region_of(service, call.bucket)
    bucket = service.buckets.get(call.bucket)
    if (call.op, reply.status) == ("multipart_complete", 409) and isinstance(bucket, S3Bucket):
        bucket.uploads.pop(call.query["uploadId"], None)
    reply = _finish(service, call, reply)
    reply.headers.update(fault.headers)
    return reply


def _finish(service: Service, call: S3Call, reply: Reply) -> Reply:
    reply.headers["Date"] = formatdate(time.time() + service.settings.clock_skew, usegmt=True)
    reply.headers["x-amz-request-id"] = secrets.token_hex(8).upper()
    if call.method == "HEAD":
        reply.body = b""
    return reply
