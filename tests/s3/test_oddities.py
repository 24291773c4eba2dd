"""Names and objects that a real server is known to treat oddly."""

import os
from contextlib import suppress

import pytest


@pytest.mark.parametrize("size", [8, 20 << 20])
def test_a_rename_to_a_name_with_a_backslash_keeps_the_bytes(bucket, mount, size):
    root = mount().path
    (root / "d").mkdir()
    (root / "d/f").write_bytes(b"x" * size)
    with suppress(OSError):
        os.rename(root / "d/f", root / "d\\f")
    assert [len(bucket.get(name)) for name in bucket.names() if name.endswith("f")] == [size]


@pytest.mark.parametrize("size", [0, 8, 7 << 20])
def test_an_object_of_one_part_can_be_changed(client, bucket, mount, size):
    key = {"Bucket": bucket.name, "Key": f"{bucket.prefix}f"}
    key["UploadId"] = client.create_multipart_upload(**key)["UploadId"]
    part = {"PartNumber": 1}
    part["ETag"] = client.upload_part(**key, **part, Body=b"x" * size)["ETag"]
    client.complete_multipart_upload(**key, MultipartUpload={"Parts": [part]})
    root = mount().path
    os.chmod(root / "f", 0o600)
    os.rename(root / "f", root / "g")
    with open(root / "g", "ab") as file:
        file.write(b"y")
    assert bucket.stat("f") is None and bucket.get("g") == b"x" * size + b"y"
