"""What a bucket says about itself, and the listings of its objects and versions."""

from emulator.call import Reply
from emulator.history import VersionPage
from emulator.listing import Page
from emulator.metadata_api import decode_page_token, encode_page_token
from emulator.objects import Object
from emulator.s3 import documents, etags, versions
from emulator.s3.admission import region_of
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error
from emulator.s3.paging import Listing
from emulator.service import Service


def describe(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    region = region_of(service, bucket.name)
    if call.method == "HEAD":
        return Reply(200, {"x-amz-bucket-region": region, **documents.CONTENT_TYPE})
    if "location" in call.query:
        return documents.reply("LocationConstraint", "" if region == "us-east-1" else region)
    return documents.reply("VersioningConfiguration",
                           {"Status": "Enabled" if bucket.versioning else None})


def list_objects(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
    if "versions" in call.query:
        return _list_versions(bucket, call)
    if call.query.get("list-type", "2") != "2":
        raise S3Error("InvalidArgument", "Invalid List Type specified in Request")
    listing = Listing(bucket, call, "max-keys")
    page, place = (_page_v2 if "list-type" in call.query else _page_v1)(bucket, call, listing)
    elements = {"Name": bucket.name, **place, "MaxKeys": listing.asked,
                "IsTruncated": page.resume_at is not None}
    entries: list[documents.Entry] = [
        ("Contents", {"Key": listing.encode(name), **_summary(bucket.objects[name])})
        for name in page.names]
    return listing.reply("ListBucketResult", elements, entries, page.prefixes)


def _page_v1(bucket: S3Bucket, call: S3Call, listing: Listing) -> tuple[Page, documents.Elements]:
    marker = call.query.get("marker", "")
    page = bucket.page(listing.after(marker), "", listing.limit) if listing.limit else Page()
    # Without a delimiter, the client is to go on from the last key.
    says_next = page.resume_at is not None and listing.selection.delimiter
    last = max(page.names + page.prefixes) if says_next else None
    return page, {"Marker": listing.encode(marker), "NextMarker": listing.encode(last)}


def _page_v2(bucket: S3Bucket, call: S3Call, listing: Listing) -> tuple[Page, documents.Elements]:
    token, start_after = call.query.get("continuation-token"), call.query.get("start-after")
    if token == "":
        raise S3Error("InvalidArgument", "The continuation token provided is incorrect")
    resume_at, empty_pages = decode_page_token(token)
    selection = listing.after(start_after or "")
    if not listing.limit:
        page = Page()
    elif empty_pages < bucket.settings.empty_pages:
        page, empty_pages = Page(resume_at=resume_at or selection.start_offset), empty_pages + 1
    else:
        page, empty_pages = bucket.page(selection, resume_at, listing.limit), 0
    return page, {"StartAfter": listing.encode(start_after), "ContinuationToken": token,
                  "NextContinuationToken": encode_page_token(page.resume_at, empty_pages),
                  "KeyCount": len(page.names) + len(page.prefixes)}


def _list_versions(bucket: S3Bucket, call: S3Call) -> Reply:
    listing = Listing(bucket, call, "max-keys")
    key, version = call.query.get("key-marker", ""), call.query.get("version-id-marker")
    if version == "" or (version and not key):
        raise S3Error("InvalidArgument", "A version-id-marker needs a value and a key-marker.")
    page = _version_page(bucket, listing, key, version) if listing.limit else VersionPage()
    elements = {"Name": bucket.name, "KeyMarker": listing.encode(key),
                "VersionIdMarker": version or "", "MaxKeys": listing.asked,
                "IsTruncated": page.resume_at is not None}
    if page.resume_at:
        ends = [(obj.name, obj.version_id or versions.NULL) for obj in page.objects[-1:]]
        last_key, last_version = max(ends + [(prefix, "") for prefix in page.prefixes])
        elements.update(NextKeyMarker=listing.encode(last_key),
                        NextVersionIdMarker=last_version or None)
    entries = [_version_entry(bucket, listing, obj) for obj in page.objects]
    return listing.reply("ListVersionsResult", elements, entries, page.prefixes)


def _version_page(bucket: S3Bucket, listing: Listing, key: str, version: str | None) -> VersionPage:
    generation = versions.generation_of(version or versions.NULL)
    if not bucket.versioning:
        page = bucket.page(listing.after(key), "", listing.limit)
        return VersionPage([bucket.objects[name] for name in page.names], page.prefixes,
                           (page.resume_at, 0) if page.resume_at else None)
    if generation:
        return bucket.versions.page(listing.selection, (key, generation + 1), listing.limit)
    return bucket.versions.page(listing.after(key), ("", 0), listing.limit)


def _version_entry(bucket: S3Bucket, listing: Listing, obj: Object) -> documents.Entry:
    elements: dict[str, object] = {
        "Key": listing.encode(obj.name), "VersionId": obj.version_id or versions.NULL,
        "IsLatest": not bucket.versioning or bucket.versions.first(obj.name) is obj}
    if obj.is_marker:
        return "DeleteMarker", elements | {"LastModified": documents.timestamp(obj.created)}
    return "Version", {**elements, **_summary(obj)}


def _summary(obj: Object) -> documents.Elements:
    return {"LastModified": documents.timestamp(obj.updated), "ETag": etags.quoted(obj.etag),
            "ChecksumAlgorithm": obj.checksum and obj.checksum.algorithm,
            "ChecksumType": obj.checksum and obj.checksum.type,
            "Size": obj.content.size, "StorageClass": obj.attributes["storageClass"]}
