"""Signatures, regions, addressing and roles on S3."""

import time
from email.utils import parsedate_to_datetime

import pytest

from emulator.tests.s3 import outcome, signed, texts


@pytest.fixture
def put(emu, api, s3):
    emu.configure(s3_keys={"id": "secret", "temporary": ["secret", "token"]})

    def send(path="/s/f", sent=b"data", unsigned=None, **signing):
        headers = signed("localhost", "PUT", path, b"data", **signing)
        return api("PUT", path, sent, headers | (unsigned or {}))

    return send


@pytest.mark.parametrize("how, result", [
    ({}, 200),
    ({"key": "temporary", "extra": {"x-amz-security-token": "token"}}, 200),
    ({"key": "temporary", "extra": {"x-amz-security-token": "stale"}}, (400, "InvalidToken")),
    ({"key": "temporary"}, (403, "InvalidAccessKeyId")),
    ({"key": "unknown"}, (403, "InvalidAccessKeyId")),
    ({"secret": "wrong"}, (403, "SignatureDoesNotMatch")),
    ({"path": "/s/not=canonical"}, (403, "SignatureDoesNotMatch")),
    ({"unsigned": {"x-amz-meta-a": "1"}}, (403, "AccessDenied")),
    ({"sent": b"other"}, (400, "XAmzContentSHA256Mismatch")),
    ({"sent": b"other", "extra": {"x-amz-content-sha256": "UNSIGNED-PAYLOAD"}}, 200),
])
def test_signatures_are_verified(put, how, result):
    assert outcome(put(**how)) == result


def test_keys_shut_out_anonymous_callers(put, s3):
    assert outcome(s3("GET")) == (403, "AccessDenied")


def test_a_skewed_request_learns_the_servers_time(emu, put):
    emu.configure(clock_skew=3600)
    refused = put()
    assert outcome(refused) == (403, "RequestTimeTooSkewed") and texts(refused, "ServerTime")
    server_time = parsedate_to_datetime(refused.headers["Date"]).timestamp()
    assert server_time == pytest.approx(time.time() + 3600, abs=30)


def test_a_wrong_region_is_corrected(emu, put):
    emu.configure(s3_region="eu-west-1")
    assert outcome(put()) == (400, "AuthorizationHeaderMalformed")
    assert texts(put(), "Region") == ["eu-west-1"]
    emu.create_bucket("far", kind="s3", region="ap-south-1")
    moved = put("/far/f", region="eu-west-1")
    assert outcome(moved) == (301, "PermanentRedirect")
    assert outcome(put("/far/f", region=moved.headers["x-amz-bucket-region"])) == 200


@pytest.mark.parametrize("style, statuses", [("path", [200, 404]), ("virtual", [301, 200])])
def test_a_server_may_know_one_style_of_address(emu, api, s3, style, statuses):
    emu.put("s", "f", b"")
    emu.configure(s3_addressing=style)
    assert [s3("GET", "f").status, api("GET", "/f", None, {"Host": "s.local"}).status] == statuses


def test_a_viewer_may_only_read(emu, s3):
    emu.put("s", "f", b"")
    emu.configure(identity="viewer")
    assert [s3("GET", "f").status, s3("GET").status, s3("HEAD").status] == [200] * 3
    changes = s3("PUT", "g"), s3.copy("f", "g"), s3("DELETE", "f"), s3("POST", "g", uploads="")
    assert [outcome(reply) for reply in changes] == [(403, "AccessDenied")] * 4
    assert texts(s3.delete_many({"Key": "f"}), "Error/Code") == ["AccessDenied"]
