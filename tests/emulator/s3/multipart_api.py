"""The calls of a multipart upload."""

import re
from urllib.parse import quote

from emulator.call import Reply
from emulator.content import Content
from emulator.listing import Page, list_page
from emulator.s3 import attributes, checksums, documents, etags, versions
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error
from emulator.s3.paging import Listing
from emulator.s3.read_api import copy_source
from emulator.s3.uploads import MAX_PARTS, MultipartUpload, Piece
from emulator.s3.write_api import guard
from emulator.service import Service


def start(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    algorithm = checksums.asked_algorithm(service.settings, call)
    kind = _checksum_type(service, call, algorithm)
    upload = bucket.start_upload(call.key, attributes.from_headers(call.headers), algorithm, kind,
                                 service.settings.s3_plain_ids)
    headers = ({"x-amz-checksum-algorithm": algorithm, "x-amz-checksum-type": kind}
               if algorithm and kind else {})
    return documents.reply("InitiateMultipartUploadResult", _identity(bucket, upload), (), headers)


def _checksum_type(service: Service, call: S3Call, algorithm: str | None) -> str | None:
    kind = call.headers.get("x-amz-checksum-type")
    if kind is None or "checksums" in service.settings.s3_ignores:
        return "COMPOSITE" if algorithm else None
    if not algorithm or not (kind == "COMPOSITE" or (kind == "FULL_OBJECT" and "CRC" in algorithm)):
        raise S3Error("InvalidRequest", "The checksum type does not go with the algorithm.")
    return kind


def _identity(bucket: S3Bucket, upload: MultipartUpload) -> dict[str, object]:
    return {"Bucket": bucket.name, "Key": upload.key, "UploadId": upload.id}


def _upload(bucket: S3Bucket, call: S3Call) -> MultipartUpload:
    return bucket.upload(call.key, call.query["uploadId"])


def _part_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= MAX_PARTS:
        raise S3Error("InvalidArgument", f"A part number is from 1 to {MAX_PARTS}.")
    return int(text)


def put_part(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    upload, number = _upload(bucket, call), _part_number(call.query.get("partNumber", ""))
    checksum = checksums.verify_payload(service.settings, call)
    part = upload.add(number, call.data, checksum, bucket.now())
    return Reply(200, {"ETag": etags.quoted(part.etag),
                       **checksums.headers(part.checksum, with_type=False)})


def copy_part(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    upload, number = _upload(bucket, call), _part_number(call.query.get("partNumber", ""))
    source = copy_source(service, call)
    content = _copied_range(source.content, call.headers.get("x-amz-copy-source-range"))
    checksum = checksums.of_content(upload.algorithm, content) if upload.algorithm else None
    upload.add(number, content, checksum, bucket.now())
    return documents.reply("CopyPartResult", _part_elements(upload, number), (),
                           versions.headers(source, versions.SOURCE_HEADER))


def _copied_range(content: Content, header: str | None) -> Content:
    if header is None:
        return content
    match = re.fullmatch(r"bytes=([0-9]{1,19})-([0-9]{1,19})", header)
    if not match or not int(match[1]) <= int(match[2]) < content.size:
        raise S3Error("InvalidArgument", "The range must be bytes=FIRST-LAST, within the source's "
                      f"{content.size} bytes.")
    return content.slice(int(match[1]), int(match[2]) + 1)


def _part_elements(upload: MultipartUpload, number: int) -> documents.Elements:
    part = upload.parts[number]
    return {"LastModified": documents.timestamp(upload.arrived[number]),
            "ETag": etags.quoted(part.etag), **checksums.elements(part.checksum, with_type=False)}


def complete(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    upload = _upload(bucket, call)
    document = documents.parse(call.body, "CompleteMultipartUpload")
    listed = [(_part_number(part["PartNumber"]), part)
              for part in documents.records(document, "Part", "PartNumber", "ETag")]
    if "checksums" in service.settings.s3_ignores:
        listed = [(number, {"ETag": part["ETag"]}) for number, part in listed]
    whole = upload.join(listed, service.settings.s3_equal_parts)
    _check_claims(service, call, whole)
    made = bucket.put(call.key, whole, upload.attributes,
                      guard(service, call, "complete_conditions", "complete_conditions"))
    del bucket.uploads[upload.id]
    return documents.reply("CompleteMultipartUploadResult", {
        "Location": call.origin + quote(call.path, safe="/%"), "Bucket": bucket.name,
        "Key": call.key, "ETag": etags.quoted(made.etag), **checksums.elements(made.checksum),
    }, (), versions.headers(made))


def _check_claims(service: Service, call: S3Call, whole: Piece) -> None:
    size, actual = str(whole.content.size), whole.checksum
    if call.headers.get("x-amz-mp-object-size", size) != size:
        raise S3Error("InvalidRequest", f"x-amz-mp-object-size is not the {size} bytes uploaded.")
    if actual and call.headers.get("x-amz-checksum-type", actual.type) != actual.type:
        raise S3Error("BadDigest", f"The upload began with the checksum type {actual.type}.")
    if claim := checksums.claimed(service.settings, call):
        if not actual or actual.algorithm != claim.algorithm:
            raise S3Error("InvalidRequest", f"The upload did not begin with {claim.algorithm}.")
        if claim.value not in (actual.value, actual.value.partition("-")[0]):
            raise checksums.mismatch(claim)


def abort(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    del bucket.uploads[_upload(bucket, call).id]
    return Reply(204)


def list_pending(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    return (_list_parts if call.key else _list_uploads)(bucket, call)


def _list_parts(bucket: S3Bucket, call: S3Call) -> Reply:
    upload, listing = _upload(bucket, call), Listing(bucket, call, "max-parts")
    marker = call.integer("part-number-marker") or 0
    numbers = sorted(number for number in upload.parts if number > marker)
    shown = numbers[:listing.limit]
    entries = [("Part", dict(_part_elements(upload, number), PartNumber=number,
                             Size=upload.parts[number].content.size)) for number in shown]
    return documents.reply("ListPartsResult", _identity(bucket, upload) | {
        "PartNumberMarker": marker, "NextPartNumberMarker": max(shown, default=marker),
        "MaxParts": listing.asked, "IsTruncated": len(shown) < len(numbers),
        "ChecksumAlgorithm": upload.algorithm, "ChecksumType": upload.checksum_type}, entries)


def _list_uploads(bucket: S3Bucket, call: S3Call) -> Reply:
    listing = Listing(bucket, call, "max-uploads")
    key, upload_id = call.query.get("key-marker", ""), call.query.get("upload-id-marker", "")
    start = listing.after(key).start_offset
    uploads = [upload for upload in bucket.sorted_uploads() if upload.key >= start
               or (upload_id and upload.key == key and upload.id > upload_id)]
    keys = [upload.key for upload in uploads]  # A key appears once for each of its uploads.
    page = list_page(keys, listing.selection, "", listing.limit) if listing.limit else Page()
    names, last = set(page.names), max(page.names + page.prefixes, default="")
    shown = [upload for upload in uploads if upload.key in names][:len(page.names)]
    return listing.reply("ListMultipartUploadsResult", {
        "Bucket": bucket.name, "KeyMarker": listing.encode(key), "UploadIdMarker": upload_id,
        "NextKeyMarker": listing.encode(last),
        "NextUploadIdMarker": shown[-1].id if last in names else "",
        "MaxUploads": listing.asked, "IsTruncated": page.resume_at is not None,
    }, [("Upload", {"Key": listing.encode(upload.key), "UploadId": upload.id,
                    "Initiated": documents.timestamp(upload.initiated)}) for upload in shown],
        page.prefixes)
