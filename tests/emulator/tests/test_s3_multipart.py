"""Multipart uploads on S3."""

import time
from base64 import b64decode

import pytest

from emulator.tests.api import MIB
from emulator.tests.s3 import crc32c, outcome, texts

BIG = bytes(range(256)) * (5 * MIB // 256)
CRC = "x-amz-checksum-crc32c"


def test_sent_and_copied_parts_join(emu, s3):
    emu.put("s", "source", b"0123456789")
    upload = s3.start("f", {"x-amz-meta-a": "1"})
    parts = s3.parts("f", upload, BIG)
    copied = s3.copy("source", "f", {"x-amz-copy-source-range": "bytes=2-4"},
                     uploadId=upload, partNumber=7)
    parts.append({"PartNumber": 7, "ETag": texts(copied, "ETag")[0]})
    assert texts(s3("GET", "f", uploadId=upload), "Part/Size") == [str(len(BIG)), "3"]
    assert texts(s3.complete("f", upload, parts), "ETag")[0].endswith('-2"')
    assert (emu.get("s", "f"), emu.stat("s", "f")["metadata"]) == (BIG + b"234", {"a": "1"})
    assert outcome(s3.complete("f", upload, parts)) == (404, "NoSuchUpload")


def test_bad_lists_of_parts_are_refused(emu, s3):
    upload = s3.start("f")
    small, big, bigger = s3.parts("f", upload, b"x", BIG, BIG + b"x")
    assert outcome(s3.part("f", upload, 10_001, b"")) == (400, "InvalidArgument")
    emu.configure(s3_equal_parts=True)
    for parts, code in (([small, big], "EntityTooSmall"), ([bigger, big], "InvalidPartOrder"),
                        ([big | {"ETag": "0"}], "InvalidPart"), ([big, bigger], "InvalidPart"),
                        ([], "MalformedXML")):
        assert outcome(s3.complete("f", upload, parts)) == (400, code)
    emu.configure(s3_equal_parts=False)
    assert outcome(s3.complete("f", upload, [big, bigger])) == 200


def test_completion_is_conditional(emu, s3):
    emu.put("s", "f", b"old")
    upload = s3.start("f")
    parts, new = s3.parts("f", upload, b"new"), {"If-None-Match": "*"}
    assert outcome(s3.complete("f", upload, parts, new)) == (412, "PreconditionFailed")
    emu.configure(s3_ignores=["complete_conditions"])
    assert outcome(s3.complete("f", upload, parts, new)) == 200


def test_a_full_object_checksum_covers_all_parts(s3):
    upload = s3.start("f", {"x-amz-checksum-algorithm": "CRC32C",
                            "x-amz-checksum-type": "FULL_OBJECT"})
    parts = s3.parts("f", upload, BIG, b"end")
    assert outcome(s3.complete("f", upload, parts, {CRC: crc32c(BIG)})) == (400, "BadDigest")
    assert outcome(s3.complete("f", upload, parts, {CRC: crc32c(BIG + b"end")})) == 200


def test_a_composite_checksum_is_made_of_the_parts_own(s3):
    upload = s3.start("f", {"x-amz-checksum-algorithm": "CRC32C"})
    assert outcome(s3.part("f", upload, 1, b"x")) == (400, "InvalidRequest")
    etag = s3.part("f", upload, 1, b"x", {CRC: crc32c(b"x")}).headers["ETag"]
    part = {"PartNumber": 1, "ETag": etag}
    assert outcome(s3.complete("f", upload, [part])) == (400, "InvalidRequest")
    done = s3.complete("f", upload, [part | {"ChecksumCRC32C": crc32c(b"x")}])
    assert texts(done, "ChecksumCRC32C") == [crc32c(b64decode(crc32c(b"x"))) + "-1"]


def test_unfinished_uploads_are_listed_aged_and_aborted(emu, s3):
    ids = [s3.start(key) for key in ("a", "a", "d/x")]
    first = s3("GET", uploads="", max_uploads=1)
    rest = s3("GET", uploads="", delimiter="/", key_marker=texts(first, "NextKeyMarker")[0],
              upload_id_marker=texts(first, "NextUploadIdMarker")[0])
    assert texts(first, "Upload/UploadId") + texts(rest, "Upload/UploadId") == ids[:2]
    assert texts(rest, "CommonPrefixes/Prefix") == ["d/"]
    assert outcome(s3("DELETE", "a", uploadId=ids[0])) == 204
    emu.age("s", 3600)
    assert [upload["id"] for upload in emu.uploads("s")] == ids[1:]
    assert emu.uploads("s")[0]["initiated"] < time.time() - 3599


@pytest.mark.parametrize("fault, result, names, pending", [
    ({"kind": "error_in_200"}, (200, "InternalError"), [], 1),
    ({"kind": "error_in_200", "acted": True, "s3_code": "SlowDown"}, (200, "SlowDown"), ["f"], 0),
    ({"kind": "status"}, (503, "SlowDown"), [], 1),
    ({"kind": "status", "status": 409}, (409, "ConditionalRequestConflict"), [], 0),
])
def test_faults_at_completion(emu, s3, fault, result, names, pending):
    upload = s3.start("f")
    emu.add_fault(op="multipart_complete", **fault)
    assert outcome(s3.complete("f", upload, s3.parts("f", upload, b"x"))) == result
    assert (emu.names("s"), len(emu.uploads("s"))) == (names, pending)
