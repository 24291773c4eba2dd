"""What a bucket says about itself, and both versions of ListObjects."""

from emulator.call import Reply
from emulator.listing import Page
from emulator.metadata_api import decode_page_token, encode_page_token
from emulator.objects import Object
from emulator.s3 import documents, etags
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
    return documents.reply("VersioningConfiguration", {})


def list_objects(service: Service, bucket: S3Bucket, call: S3Call) -> Reply:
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


def _summary(obj: Object) -> documents.Elements:
    return {"LastModified": documents.timestamp(obj.updated), "ETag": etags.quoted(obj.etag),
            "ChecksumAlgorithm": obj.checksum and obj.checksum.algorithm,
            "ChecksumType": obj.checksum and obj.checksum.type,
            "Size": obj.content.size, "StorageClass": obj.attributes["storageClass"]}
