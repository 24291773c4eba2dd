"""Times, modes, owners and symlinks, as other tools store them."""

import os
import stat
from datetime import datetime

import pytest

NOON = 1748779200  # 2025-06-01T12:00:00Z
SECOND = 10**9
POSIX_KEYS = {
    "goog-reserved-posix-mode": "750",
    "goog-reserved-posix-uid": "1234",
    "goog-reserved-posix-gid": "5678",
}


def mode_and_owner(path):
    status = os.lstat(path)
    return stat.filemode(status.st_mode), status.st_uid, status.st_gid


def test_defaults(bucket, mount):
    bucket.put("d/f", bytes(5000))
    root = mount().path
    me = os.getuid(), os.getgid()
    assert mode_and_owner(root) == mode_and_owner(root / "d") == ("drwxr-xr-x", *me)
    assert mode_and_owner(root / "d/f") == ("-rw-r--r--", *me)
    status = (root / "d/f").stat()
    assert (status.st_size, status.st_nlink) == (5000, 1)
    assert status.st_blocks * 512 >= 5000


def test_mtime_comes_from_the_first_key_that_holds_one(bucket, mount):
    cases = {
        "whole": ({"gcsfuse_mtime": "2025-06-01T12:00:00Z"}, NOON * SECOND),
        "half": ({"gcsfuse_mtime": "2025-06-01T12:00:00.5Z"}, NOON * SECOND + SECOND // 2),
        "nanos": ({"gcsfuse_mtime": "2025-06-01T12:00:00.123456789Z"}, NOON * SECOND + 123456789),
        "gsutil": ({"goog-reserved-file-mtime": str(NOON)}, NOON * SECOND),
        "rclone": ({"mtime": "2025-06-01T14:00:00+02:00"}, NOON * SECOND),
        "both": (
            {"gcsfuse_mtime": "2025-06-01T12:00:00Z", "goog-reserved-file-mtime": "5"},
            NOON * SECOND,
        ),
        "garbled": ({"gcsfuse_mtime": "soon", "goog-reserved-file-mtime": "5"}, 5 * SECOND),
    }
    for name, (metadata, _) in cases.items():
        bucket.put(name, b"", metadata=metadata)
    root = mount().path
    shown = {name: (root / name).stat().st_mtime_ns for name in cases}
    assert shown == {name: mtime for name, (_, mtime) in cases.items()}


def test_mtime_falls_back_to_the_update_time(bucket, mount):
    updated = datetime.fromisoformat(bucket.put("f", b"")["updated"]).timestamp()
    assert (mount().path / "f").stat().st_mtime == pytest.approx(updated, abs=0.001)


@pytest.mark.parametrize("listed_first", [False, True])
def test_mode_and_owner_come_from_gsutil_keys(bucket, mount, listed_first):
    bucket.put("f", b"", metadata=POSIX_KEYS)
    bucket.put("d/", b"", metadata=POSIX_KEYS)
    root = mount().path
    if listed_first:
        os.listdir(root)
    # An unprivileged private mount shows everything as its user's.
    owner = (1234, 5678) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    assert mode_and_owner(root / "f") == ("-rwxr-x---", *owner)
    assert mode_and_owner(root / "d") == ("drwxr-x---", *owner)


def test_malformed_mode_and_owner_are_ignored(bucket, mount):
    values = ["", "rwx", "-1", "99999999999999999999"]
    for index, value in enumerate(values):
        bucket.put(str(index), b"", metadata=dict.fromkeys(POSIX_KEYS, value))
    root = mount().path
    for index in range(len(values)):
        assert mode_and_owner(root / str(index)) == ("-rw-r--r--", os.getuid(), os.getgid())


def test_flags_override_the_stored_mode_and_owner(bucket, mount):
    bucket.put("f", b"", metadata=POSIX_KEYS)
    bucket.put("d/", b"", metadata=POSIX_KEYS)
    root = mount("--uid=11", "--gid=22", "--file-mode=604", "--dir-mode=0705").path
    assert mode_and_owner(root / "f") == ("-rw----r--", 11, 22)
    assert mode_and_owner(root / "d") == mode_and_owner(root) == ("drwx---r-x", 11, 22)


def test_symlinks_in_both_forms(bucket, mount):
    old_key, new_key = "gcsfuse_symlink_target", "goog-reserved-file-is-symlink"
    bucket.put("d/target", b"data")
    bucket.put("old", b"", metadata={old_key: "d/target"})
    bucket.put("new", b"d/target", metadata={new_key: "true"})
    bucket.put("body-wins", b"d/target", metadata={new_key: "true", old_key: "elsewhere"})
    bucket.put("plain", b"d/target", metadata={new_key: "false"})
    root = mount().path
    for name in ("old", "new", "body-wins"):
        assert os.readlink(root / name) == "d/target"
        assert os.lstat(root / name).st_size == len("d/target")
        assert (root / name).read_bytes() == b"data"
    assert not (root / "plain").is_symlink()


def test_a_symlink_too_long_for_a_path_is_an_error(bucket, mount):
    bucket.put("link", b"x" * 100_000, metadata={"goog-reserved-file-is-symlink": "true"})
    with pytest.raises(OSError):
        os.readlink(mount().path / "link")


def test_statfs_reports_an_empty_pebibyte(mount):
    status = os.statvfs(mount().path)
    assert status.f_blocks * status.f_frsize == 1 << 50
    assert status.f_bfree == status.f_bavail == status.f_blocks
    assert status.f_files == status.f_ffree == 1 << 50
    assert status.f_namemax == 255
