"""Finds the bucket that a call may use. Roles are those of Cloud Storage."""

from emulator.s3 import signature
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error, wrong_endpoint
from emulator.service import Service

# A copy also needs to read its source, and a batch to delete each key.
_PERMISSION_OF_OP = {
    "delete": "objects.delete",
    **dict.fromkeys(("stat", "read"), "objects.get"),
    **dict.fromkeys(("list", "bucket", "multipart_list"), "objects.list"),
    **dict.fromkeys(("upload", "rewrite", "multipart_start", "multipart_part", "multipart_copy",
                     "multipart_complete", "multipart_abort"), "objects.create"),
}


def find_bucket(service: Service, name: str) -> S3Bucket:
    bucket = service.buckets.get(name)
    if not isinstance(bucket, S3Bucket):
        raise S3Error("NoSuchBucket", "The specified bucket does not exist.", BucketName=name)
    return bucket


def region_of(service: Service, name: str) -> str:
    bucket = service.buckets.get(name)
    return (bucket.region if isinstance(bucket, S3Bucket) else None) or service.settings.s3_region


def admit(service: Service, call: S3Call) -> S3Bucket:
    bucket = find_bucket(service, call.bucket)
    if service.settings.s3_addressing == "virtual" and not call.by_host:
        raise wrong_endpoint(region_of(service, call.bucket))
    signature.verify(service.settings, call, bucket.region)
    if bucket.requester_pays and call.user_project != "requester":
        raise S3Error("AccessDenied", "Access Denied")
    bucket.admit_op(call.op, call.user_project)
    if call.op in _PERMISSION_OF_OP:
        bucket.require(_PERMISSION_OF_OP[call.op], call.key or call.name)
    service.traffic.billed["requester" if bucket.requester_pays else "owner"] += 1
    return bucket
