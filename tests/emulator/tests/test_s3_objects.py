"""Single objects and listings on S3."""

import hashlib

import pytest

from emulator.tests.api import MIB
from emulator.tests.s3 import crc32c, md5, outcome, texts

FAILED = (412, "PreconditionFailed")


def test_an_object_reads_back_by_path_and_by_host(emu, api, s3):
    put = s3("PUT", "d/a b+c", b"hello", {"Content-Type": "text/x", "X-Amz-Meta-Mode": "644"})
    assert put.headers["ETag"] == f'"{hashlib.md5(b"hello").hexdigest()}"'
    read = api("GET", "/d/a+b%2Bc", None, {"Host": "s.localhost", "Range": "bytes=1-2"})
    assert (read.status, read.data, read.headers["Content-Range"]) == (206, b"el", "bytes 1-2/5")
    head = s3("HEAD", "d/a b+c").headers
    assert (head["Content-Length"], head["x-amz-meta-mode"]) == ("5", "644")
    stat = emu.stat("s", "d/a b+c")
    assert (stat["metadata"], stat["contentType"], stat["size"]) == ({"mode": "644"}, "text/x", "5")
    assert emu.counters().requests == {"upload": 1, "read": 1, "stat": 1}


def test_errors_have_amazons_codes(emu, api, s3):
    emu.put("s", "f", b"x")
    assert outcome(s3("GET", "none")) == (404, "NoSuchKey")
    assert outcome(api("GET", "/none/f")) == (404, "NoSuchBucket")
    assert outcome(s3("GET", "f", None, {"Range": "bytes=1-"})) == (416, "InvalidRange")
    assert outcome(s3("GET", "f", None, {"If-Match": '"0"'})) == FAILED
    assert outcome(s3("PUT", "f", b"<Tagging/>", tagging="")) == (501, "NotImplemented")
    assert outcome(s3("PUT", "k" * 1025, b"")) == (400, "KeyTooLongError")
    assert api("GET", "/storage/v1/b/s/o/f").status == 404


def test_metadata_is_limited_and_encoded(emu, s3):
    s3("PUT", "f", b"", {"x-amz-meta-a": "=?utf-8?Q?caf=C3=A9?=", "x-amz-meta-b": "é".encode()})
    assert emu.stat("s", "f")["metadata"] == {"a": "café", "b": "é"}
    assert s3("HEAD", "f").headers["x-amz-meta-a"] == "=?UTF-8?B?Y2Fmw6k=?="
    assert outcome(s3("PUT", "f", b"", {"x-amz-meta-a": "x" * 2047})) == 200
    assert outcome(s3("PUT", "f", b"", {"x-amz-meta-a": "x" * 2048})) == (400, "MetadataTooLarge")


@pytest.mark.parametrize("ignored, method, headers, refusal", [
    ("put_if_none_match", "PUT", {"If-None-Match": "*"}, FAILED),
    ("put_if_match", "PUT", {"If-Match": '"0"'}, FAILED),
    ("copy_conditions", "PUT", {"x-amz-copy-source": "s/other", "If-None-Match": "*"}, FAILED),
    ("delete_if_match", "DELETE", {"If-Match": '"0"'}, FAILED),
    ("checksums", "PUT", {"x-amz-checksum-crc32c": crc32c(b"other")}, (400, "BadDigest")),
])
def test_a_condition_holds_unless_ignored(emu, s3, ignored, method, headers, refusal):
    emu.put_many("s", {"f": b"old", "other": b"new"})
    assert outcome(s3(method, "f", None, headers)) == refusal
    assert emu.get("s", "f") == b"old"
    emu.configure(s3_ignores=[ignored])
    assert s3(method, "f", None, headers).status in (200, 204)
    assert s3("GET", "f").data != b"old"


def test_if_match_needs_the_object(emu, s3):
    etag = {"If-Match": emu.put("s", "f", b"x")["etag"]}
    assert [outcome(s3("DELETE", "f", None, etag)), outcome(s3("DELETE", "f"))] == [204, 204]
    assert outcome(s3("PUT", "f", b"x", etag)) == (404, "NoSuchKey")


def test_a_flipped_bit_fails_content_md5(emu, s3):
    emu.add_fault("flip", op="upload")
    assert outcome(s3("PUT", "f", b"data", {"Content-MD5": md5(b"data")})) == (400, "BadDigest")


def test_a_trailing_checksum_is_checked_and_kept(s3):
    def put(data, checksum, size):
        body = b"%x\r\n%s\r\n0\r\nx-amz-checksum-crc32c:%s\r\n\r\n" % (len(data), data, checksum)
        return outcome(s3("PUT", "f", body, {
            "Content-Encoding": "aws-chunked", "x-amz-trailer": "x-amz-checksum-crc32c",
            "x-amz-content-sha256": "STREAMING-UNSIGNED-PAYLOAD-TRAILER",
            "x-amz-decoded-content-length": size}))

    data = bytes(range(256)) * 8192
    assert put(data, crc32c(b"").encode(), len(data)) == (400, "BadDigest")
    assert put(data, crc32c(data).encode(), 1) == (400, "IncompleteBody")
    assert put(data, crc32c(data).encode(), len(data)) == 200
    mode = {"x-amz-checksum-mode": "ENABLED"}
    read = s3("GET", "f", None, mode)
    assert (read.data, read.headers["x-amz-checksum-crc32c"]) == (data, crc32c(data))
    assert "Content-Encoding" not in read.headers
    assert "x-amz-checksum-crc32c" not in s3("GET", "f", None, mode | {"Range": "bytes=1-"}).headers


def test_a_copy_keeps_or_replaces_metadata(emu, s3):
    etag = emu.put("s", "f", b"data", {"A": "1"})["etag"]
    assert texts(s3.copy("f", "g", {"x-amz-meta-b": "2"}), "ETag") == [f'"{etag}"']
    assert outcome(s3.copy("f", "f")) == (400, "InvalidRequest")
    s3.copy("f", "f", {"x-amz-metadata-directive": "REPLACE", "x-amz-meta-b": "2"})
    assert [emu.stat("s", name)["metadata"] for name in "gf"] == [{"a": "1"}, {"b": "2"}]
    assert outcome(s3.copy("f", "h", {"x-amz-copy-source-if-match": '"0"'})) == FAILED


def test_a_huge_object_is_never_hashed_and_too_big_to_copy(emu, s3):
    emu.put_generated("s", "huge", (5 << 30) + 1, period=4 * MIB)
    assert s3("HEAD", "huge").headers["ETag"].endswith('-1"')
    assert outcome(s3.copy("huge", "copy")) == (400, "InvalidRequest")
    emu.configure(s3_copy_limit=6 << 30)
    assert texts(s3.copy("huge", "copy"), "ETag")[0].endswith('-1"')


def test_each_key_of_a_bulk_delete_has_its_own_result(emu, s3):
    emu.put_many("s", dict.fromkeys("abc", b""))
    emu.add_fault("status", op="delete", name="c", status=500)
    result = s3.delete_many({"Key": "a"}, {"Key": "b", "ETag": "0"}, {"Key": "c"}, {"Key": "none"})
    assert texts(result, "Deleted/Key") == ["a", "none"]
    assert texts(result, "Error/Code") == ["PreconditionFailed", "InternalError"]
    assert emu.names("s") == ["b", "c"]
    assert outcome(s3("POST", "", "<Delete/>", delete="")) == (400, "InvalidRequest")


def listed(page):
    return sorted(texts(page, "Contents/Key") + texts(page, "CommonPrefixes/Prefix"))


def test_both_listings_page_through_keys_and_prefixes(emu, s3):
    emu.put_many("s", dict.fromkeys(["a", "b/1", "b/2", "c +\x01"], b""))
    emu.configure(page_size=2)
    query = {"delimiter": "/", "encoding_type": "url"}
    first = s3("GET", list_type=2, **query)
    token = texts(first, "NextContinuationToken")[0]
    second = s3("GET", list_type=2, continuation_token=token, **query)
    assert [listed(first), listed(second)] == [["a", "b/"], ["c+%2B%01"]]
    assert texts(first, "IsTruncated") + texts(second, "IsTruncated") == ["true", "false"]
    assert texts(s3("GET", **query), "NextMarker") == ["b/"]
    assert listed(s3("GET", marker="b/", **query)) == ["c+%2B%01"]
    assert listed(s3("GET", list_type=2, prefix="b/", start_after="b/1")) == ["b/2"]
    assert listed(s3("GET", list_type=2, max_keys=0)) == []
