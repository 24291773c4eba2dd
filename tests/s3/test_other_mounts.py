"""Attributes that rclone and s3fs write and read on a real server."""

import os
import subprocess

import pytest
from harness import peers
from harness.mount import isolated_environment

from s3.servers import KEYS, URL


def make_files(root):
    (root / "f").write_text("content")
    os.chown(root / "f", 12, 34)
    os.chmod(root / "f", 0o640)
    os.utime(root / "f", (1_600_000_000, 1_700_000_000.5))


def assert_files(root):
    seen = (root / "f").stat()
    assert (seen.st_mode, seen.st_uid, seen.st_gid) == (0o100640, 12, 34)
    assert (seen.st_mtime, (root / "f").read_text()) == (1_700_000_000.5, "content")


@pytest.mark.parametrize("ours_writes", [True, False])
def test_s3fs(bucket, mount, tmp_path, ours_writes):
    bucket.put("", b"")
    source = f"{bucket.name}/{bucket.prefix}"
    with peers.mount_s3fs(URL, source, tmp_path, env=KEYS) as theirs:
        writer, reader = (mount().path, theirs.path)[::1 if ours_writes else -1]
        make_files(writer)
        os.symlink("f", writer / "link")
        os.mkdir(writer / "d", 0o750)

        assert_files(reader)
        assert os.readlink(reader / "link") == "f"
        if bucket.stat("d/")["metadata"]:  # SeaweedFS keeps none for a directory.
            assert (reader / "d").stat().st_mode == 0o40750


@pytest.mark.parametrize("ours_writes", [True, False])
def test_rclone(bucket, mount, tmp_path, ours_writes):
    root, remote = mount().path, f":s3:{bucket.name}/{bucket.prefix}"
    make_files(root if ours_writes else tmp_path)
    command = [peers.program("rclone"), "copy", "--config=", "--metadata", "--s3-env-auth",
               *peers.rclone_s3_flags(URL), *(remote, tmp_path)[::1 if ours_writes else -1]]
    subprocess.run(command, env=isolated_environment(tmp_path) | KEYS, check=True, timeout=60)
    assert_files(tmp_path if ours_writes else root)
