"""DeleteObject and DeleteObjects."""

from emulator.call import Reply
from emulator.errors import Refusal
from emulator.objects import Object
from emulator.s3 import checksums, documents, versions
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error, code_of_status, translate
from emulator.s3.etags import Guard
from emulator.service import Service

MAX_KEYS = 1000


def delete(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    erased = _erase(bucket, call.key, call.query.get("versionId"), call.headers.get("If-Match"))
    return Reply(204, versions.headers(erased))


def delete_many(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    if not checksums.verify_payload(service.settings, call) and "Content-MD5" not in call.headers:
        raise S3Error("InvalidRequest", "Missing required header for this request: Content-MD5")
    document = documents.parse(call.body, "Delete")
    listed = documents.records(document, "Object", "Key")
    if len(listed) > MAX_KEYS:
        raise documents.malformed()
    results = [_delete_listed(service, bucket, call, entry) for entry in listed]
    if document.findtext("Quiet") == "true":
        results = [result for result in results if result[0] == "Error"]
    return documents.reply("DeleteResult", {}, results)


def _erase(bucket: S3Bucket, key: str, version: str | None, etag: str | None) -> Object | None:
    ignored = "delete_if_match" in bucket.settings.s3_ignores
    return bucket.erase(key, version, Guard(None if ignored else etag))


def _delete_listed(service: Service, bucket: S3Bucket, call: S3Call,
                   entry: dict[str, str]) -> documents.Entry:
    """Like a call in a JSON batch, each key is counted, logged and open to `status` faults."""
    key, version = entry["Key"], entry.get("VersionId")
    record = call.record() | {"op": "delete", "name": key, "status": 204}
    service.begin("delete", record)
    try:
        erased = _attempt(service, bucket, call, entry)
        marker = erased.version_id if erased and erased.is_marker else None
        return "Deleted", {"Key": key, "VersionId": version, "DeleteMarker": marker and True,
                           "DeleteMarkerVersionId": marker}
    except Refusal as refusal:
        error = translate(refusal)
        record["status"] = error.status
        return "Error", {"Key": key, "VersionId": version, "Code": error.reason,
                         "Message": error.message}
    finally:
        service.end("delete")


def _attempt(service: Service, bucket: S3Bucket, call: S3Call,
             entry: dict[str, str]) -> Object | None:
    fault, erased = service.draw_fault("delete", entry["Key"], only="status"), None
    if not fault or fault.acted:
        bucket.admit_op("delete", call.user_project)
        bucket.require("objects.delete", entry["Key"])
        erased = _erase(bucket, entry["Key"], entry.get("VersionId"), entry.get("ETag"))
    if fault:
        raise S3Error(fault.s3_code or code_of_status(fault.status), "Injected fault.",
                      status=fault.status)
    return erased
