"""PutObject and CopyObject."""

from emulator.call import Reply
from emulator.objects import Attributes, Checksum, Object
from emulator.s3 import attributes, checksums, documents, etags, versions
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error
from emulator.s3.etags import Guard
from emulator.s3.read_api import copy_source
from emulator.s3.uploads import Piece, check_size
from emulator.service import Service


def guard(service: Service, call: S3Call, match: str, none_match: str) -> Guard:
    """`match` and `none_match` are the entries of `s3_ignores` that disable each condition."""
    ignores = service.settings.s3_ignores
    return Guard(None if match in ignores else call.headers.get("If-Match"),
                 None if none_match in ignores else call.headers.get("If-None-Match"))


def put(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    check_size(call.data.size)
    checksum = checksums.verify_payload(service.settings, call)
    made = bucket.put(call.key, Piece(call.data, call.data.md5().hex(), checksum),
                      attributes.from_headers(call.headers),
                      guard(service, call, "put_if_match", "put_if_none_match"))
    return Reply(200, {"ETag": etags.quoted(made.etag), **checksums.headers(checksum),
                       **versions.headers(made)})


def copy(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    source = copy_source(service, call)
    if source.content.size > service.settings.s3_copy_limit:
        raise S3Error("InvalidRequest", "The copy source is larger than the maximum allowable "
                      f"size for a copy source: {service.settings.s3_copy_limit}")
    piece = Piece(source.content, etags.without_hashing(source.content),
                  _copied_checksum(source, checksums.asked_algorithm(service.settings, call)))
    made = bucket.put(call.key, piece, _copied_attributes(source, call),
                      guard(service, call, "copy_conditions", "copy_conditions"))
    headers = versions.headers(made) | versions.headers(source, versions.SOURCE_HEADER)
    return documents.reply("CopyObjectResult", {
        "LastModified": documents.timestamp(made.created), "ETag": etags.quoted(made.etag),
        **checksums.elements(made.checksum)}, (), headers)


def _copied_checksum(source: Object, asked: str | None) -> Checksum | None:
    """A copy is one piece, whatever its source was made of."""
    old = source.checksum
    if old and old.type == "FULL_OBJECT" and asked in (None, old.algorithm):
        return old
    algorithm = asked or (old.algorithm if old else None)
    return checksums.of_content(algorithm, source.content) if algorithm else None


def _copied_attributes(source: Object, call: S3Call) -> Attributes:
    given = attributes.from_headers(call.headers)
    directive = call.headers.get("x-amz-metadata-directive", "COPY")
    if directive == "REPLACE":
        return given
    if directive != "COPY":
        raise S3Error("InvalidArgument", "Unknown metadata directive.")
    if ((source.bucket, source.name) == (call.bucket, call.key)
            and "storageClass" not in given and not call.source_version):
        raise S3Error("InvalidRequest", "A copy of an object to itself must change something.")
    return source.attributes | {"storageClass": given.get("storageClass", "STANDARD")}
