"""Versions and delete markers on S3."""

import re

import pytest

from emulator.tests.s3 import S3, outcome, texts

VERSION = "x-amz-version-id"


@pytest.fixture
def versioned(emu, api):
    emu.create_bucket("v", kind="s3", versioning=True)
    return S3(api, "v")


def test_a_marker_hides_a_key_until_it_is_deleted(versioned):
    old, new = (versioned("PUT", "f", data).headers[VERSION] for data in (b"old", b"new"))
    marker = versioned("DELETE", "f").headers[VERSION]
    hidden = versioned("GET", "f")
    assert (outcome(hidden), hidden.headers["x-amz-delete-marker"]) == ((404, "NoSuchKey"), "true")
    assert outcome(versioned("GET", "f", versionId=marker)) == (405, "MethodNotAllowed")
    copied = versioned.copy(f"f?versionId={old}", "g")
    assert copied.headers["x-amz-copy-source-version-id"] == old
    assert versioned("GET", "g").data == b"old"
    versioned("DELETE", "f", versionId=marker)
    assert versioned("HEAD", "f").headers[VERSION] == new
    versioned.delete_many({"Key": "f", "VersionId": new})
    assert versioned("GET", "f").data == b"old"
    assert outcome(versioned("GET", "f", versionId=new)) == (404, "NoSuchVersion")


@pytest.mark.parametrize("limit", [1, 2, 1000])
def test_versions_list_newest_first(emu, versioned, limit):
    ids = [emu.put("v", name, b"")["versionId"] for name in ("a", "a", "d/x", "d/x", "e")]
    marker = versioned("DELETE", "a").headers[VERSION]
    query = {"versions": "", "delimiter": "/", "max_keys": limit}
    pages = [versioned("GET", **query)]
    while key := texts(pages[-1], "NextKeyMarker"):
        version = dict(zip(["version_id_marker"], texts(pages[-1], "NextVersionIdMarker")))
        pages.append(versioned("GET", key_marker=key[0], **version, **query))
    text = "".join(page.data.decode() for page in pages)
    assert re.findall(r"<VersionId>(\w+)</VersionId><IsLatest>(\w+)", text) == [
        (marker, "true"), (ids[1], "false"), (ids[0], "false"), (ids[4], "true")]
    assert (text.count("<DeleteMarker>"), text.count("<Prefix>d/</Prefix>")) == (1, 1)


def test_an_unversioned_bucket_has_null_versions(s3, versioned):
    assert VERSION not in s3("PUT", "f", b"").headers
    assert texts(s3("GET", versions=""), "Version/VersionId") == ["null"]
    statuses = [texts(bucket("GET", versioning=""), "Status") for bucket in (s3, versioned)]
    assert statuses == [[], ["Enabled"]]
