"""Admits a call and hands it to its handler."""

from typing import Callable

from emulator import folder_api, iam_api, metadata_api, read_api, upload_api
from emulator.bucket import Bucket
from emulator.call import Call, Reply
from emulator.errors import Refusal
from emulator.faults import Fault
from emulator.service import Service

_HANDLERS: dict[str, Callable[[Service, Bucket, Call], Reply]] = {
    "stat": metadata_api.stat,
    "list": metadata_api.list_objects,
    "layout": metadata_api.get_layout,
    "bucket": metadata_api.get_bucket,
    "permissions": iam_api.held_permissions,
    "folder_get": folder_api.get,
    "folder_list": folder_api.list_folders,
    "folder_create": folder_api.create,
    "folder_delete": folder_api.delete,
    "folder_rename": folder_api.rename,
    "operation": folder_api.get_operation,
    "patch": metadata_api.patch,
    "delete": metadata_api.delete,
    "move": metadata_api.move,
    "restore": metadata_api.restore,
    "compose": metadata_api.compose,
    "rewrite": metadata_api.rewrite,
    "read": read_api.read,
    "upload": upload_api.upload,
    "resumable_start": upload_api.resumable_start,
    "resumable_chunk": upload_api.resumable_chunk,
}
_FAULT_REASONS = {401: "authError", 403: "forbidden", 404: "notFound", 409: "conflict",
                  412: "conditionNotMet", 429: "rateLimitExceeded"}


def dispatch(service: Service, call: Call) -> Reply:
    try:
        if call.refusal:
            raise call.refusal
        if call.op == "resumable_chunk":  # The session's URI is its credential.
            bucket = service.bucket(call.bucket)
            bucket.admit_op(call.op, None)
        else:
            service.authenticate(call.headers.get("Authorization"))
            bucket = service.admit(call.op, call.bucket, call.name, call.user_project)
        bucket.admit_json(call.op, call.name)
        return _HANDLERS[call.op](service, bucket, call)
    except Refusal as refusal:
        return read_api.refuse(call, refusal)


def fault_reply(call: Call, fault: Fault) -> Reply:
    if fault.body is None:
        reason = _FAULT_REASONS.get(fault.status, "backendError")
        reply = read_api.refuse(call, Refusal(fault.status, reason, "Injected fault."))
    else:
        reply = Reply.of_text(fault.status, fault.body)
    reply.headers.update(fault.headers)
    return reply
