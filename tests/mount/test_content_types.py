"""A content type that the mount guessed follows a rename; one that somebody chose stays."""

import os

import pytest
from support import opened

pytestmark = pytest.mark.kinds("flat")


def type_of(bucket, name):
    return bucket.stat(name)["contentType"]


@pytest.mark.kinds("flat", "rapid")
def test_a_guess_follows_the_name(emulator, bucket, mount):
    root = mount().path
    with opened(root / "doc.pdf.part", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"one")
        os.fsync(fd)
        (root / "doc.pdf.part").rename(root / "doc.pdf")
        os.write(fd, b"two")
    assert (type_of(bucket, "doc.pdf"), bucket.get("doc.pdf")) == ("application/pdf", b"onetwo")
    (root / "doc.pdf").rename(root / "doc")
    assert type_of(bucket, "doc") == "application/octet-stream"
    emulator.reset_counters()
    (root / "doc").rename(root / "other")
    assert emulator.counters().requests["patch"] == 0


def test_a_guess_follows_under_write_back(bucket, mount, tmp_path):
    mounted = mount(f"--write-back={tmp_path}/journal")
    for name in ("sent", "waiting"):
        with opened(mounted.path / f"{name}.part", os.O_WRONLY | os.O_CREAT) as fd:
            os.write(fd, b"data")
            if name == "sent":
                os.fsync(fd)
        (mounted.path / f"{name}.part").rename(mounted.path / f"{name}.pdf")
    assert mounted.unmount() == 0
    assert [type_of(bucket, name) for name in bucket.names()] == ["application/pdf"] * 2


def test_a_chosen_type_stays(bucket, mount):
    bucket.put("theirs.txt", b"data", contentType="text/plain")
    root = mount().path
    (root / "ours.txt").write_bytes(b"data")
    bucket.patch("ours.txt", contentType="text/x-chosen")
    for name in ("theirs", "ours"):
        (root / f"{name}.txt").rename(root / f"{name}.pdf")
    assert type_of(bucket, "theirs.pdf") == "text/plain"
    assert type_of(bucket, "ours.pdf") == "text/x-chosen"


def test_the_rename_stands_if_the_type_cannot_be_set(emulator, bucket, mount):
    root = mount().path
    (root / "doc.part").write_bytes(b"data")
    emulator.add_fault("status", op="patch", status=403)
    (root / "doc.part").rename(root / "doc.pdf")
    assert (root / "doc.pdf").read_bytes() == b"data"
    assert type_of(bucket, "doc.pdf") == "application/octet-stream"


@pytest.mark.kinds("rapid")
def test_the_type_is_set_over_grpc_where_json_is_refused(emulator, bucket, mount):
    emulator.configure(json_refuses=["patch"])
    root = mount().path
    (root / "doc.part").write_bytes(b"data")
    (root / "doc.part").rename(root / "doc.pdf")
    assert type_of(bucket, "doc.pdf") == "application/pdf"
