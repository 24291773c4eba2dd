"""chmod, chown, utimens and extended attributes, and the metadata keys that hold them."""

import base64
import errno
import os
import stat
import subprocess
import time

import pytest
from support import KIB, fails_with
from writing import append, created, metadata, remount

MODE = "goog-reserved-posix-mode"
ATIME_NS = 1_500_000_000_250_000_000
MTIME_NS = 1_600_000_000_123_456_789


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_modes_survive_a_rewrite_and_a_remount(bucket, mount):
    modes = {"f": 0o600, "setuid": 0o4755, "marked": 0o1777, "implied": 0o700}
    bucket.put_many({"f": b"", "setuid": b"", "marked/": b"", "implied/f": b""})
    mounted = mount()
    for name, bits in modes.items():
        os.chmod(mounted.path / name, bits)
    (mounted.path / "f").write_bytes(b"rewritten")
    assert metadata(bucket, "f")[MODE] == "600"
    assert metadata(bucket, "setuid")[MODE] == "755"
    assert metadata(bucket, "implied/")[MODE] == "700"
    root = remount(mount, mounted)
    assert {name: mode(root / name) for name in modes} == modes


@pytest.mark.parametrize("flags", [[], ["--o-direct"]])
def test_a_change_clears_setuid_and_setgid_as_on_a_local_disk(bucket, mount, flags):
    changes = {
        "write": "echo more >>$0",
        "direct": "echo more | dd of=$0 oflag=direct conv=notrunc status=none",
        "open": ": >$0",
        "truncate": "truncate -s 1 $0",
        "allocate": "fallocate -l 9 $0",
        "chown": "chown $(id -u) $0",
    }
    unprivileged = ["setpriv", "--bounding-set=-fsetid"] if os.geteuid() == 0 else []
    bucket.put_many({name: b"data" for name in (*changes, "read")})
    mounted = mount(*flags)
    expected = {**dict.fromkeys(changes, 0o755), "read": 0o6755}
    for name, script in {**changes, "read": "cat $0; touch $0"}.items():
        os.chmod(mounted.path / name, 0o6755)
        # Asked for the mode alone, the kernel answers from its cache, as it does to run a file.
        run = [*unprivileged, "sh", "-ec", f"{script}; stat -c ' %a' $0", mounted.path / name]
        output = subprocess.check_output(run, timeout=30)
        assert int(output.split()[-1], 8) == expected[name], name
    root = remount(mount, mounted)
    assert {name: mode(root / name) for name in expected} == expected


def test_defaults_are_not_stored(bucket, mount):
    root = mount().path
    os.close(os.open(root / "f", os.O_WRONLY | os.O_CREAT, 0o600))
    os.mkdir(root / "d", 0o700)
    assert (metadata(bucket, "f")[MODE], metadata(bucket, "d/")[MODE]) == ("600", "700")
    os.chmod(root / "f", 0o644)
    os.chmod(root / "d", 0o755)
    assert [key for name in ("f", "d/") for key in metadata(bucket, name) if "posix" in key] == []


def test_only_root_gives_a_file_away(bucket, mount):
    bucket.put("f", b"data")
    mounted = mount()
    if os.geteuid() != 0:
        with fails_with(errno.EPERM):
            os.chown(mounted.path / "f", 1234, 5678)
        return
    os.chown(mounted.path / "f", 1234, 5678)
    keys = {"goog-reserved-posix-uid": "1234", "goog-reserved-posix-gid": "5678"}
    assert metadata(bucket, "f").items() >= keys.items()
    status = (remount(mount, mounted) / "f").stat()
    assert (status.st_uid, status.st_gid) == (1234, 5678)


def test_a_mode_flag_overrides_chmod(bucket, mount):
    bucket.put("f", b"data")
    file = mount("--file-mode=640").path / "f"
    os.chmod(file, 0o777)
    assert mode(file) == 0o640


def test_times_go_to_the_keys_of_every_tool(bucket, mount):
    bucket.put_many({"f": b"data", "d/": b""})
    mounted = mount()
    for name in ("f", "d"):
        os.utime(mounted.path / name, ns=(ATIME_NS, MTIME_NS))
    assert metadata(bucket, "f").items() >= {
        "gcsfuse_mtime": "2020-09-13T12:26:40.123456789Z",
        "mtime": "2020-09-13T12:26:40.123456789Z",
        "goog-reserved-file-mtime": "1600000000",
        "goog-reserved-file-atime": "1500000000",
    }.items()
    root = remount(mount, mounted)
    for name in ("f", "d"):
        status = (root / name).stat()
        assert (status.st_atime_ns, status.st_mtime_ns) == (ATIME_NS, MTIME_NS)


def test_a_write_refreshes_every_mtime_key(bucket, mount):
    old = {"mtime": "2001-01-01T00:00:00Z", "goog-reserved-file-mtime": "978307200"}
    bucket.put("f", b"data", old)
    start = int(time.time())
    append(mount().path / "f", b"more")
    keys = metadata(bucket, "f")
    assert int(keys["goog-reserved-file-mtime"]) >= start
    assert keys["mtime"] == keys["gcsfuse_mtime"] != old["mtime"]


def test_attributes_set_on_an_open_file_are_stored_at_close(mount):
    mounted = mount()
    with created(mounted.path / "f") as fd:
        os.write(fd, b"data")
        os.fchmod(fd, 0o640)
        os.setxattr(fd, "user.key", b"value")
        os.utime(fd, ns=(ATIME_NS, MTIME_NS))
    file = remount(mount, mounted) / "f"
    assert (mode(file), file.stat().st_mtime_ns) == (0o640, MTIME_NS)
    assert os.getxattr(file, "user.key") == b"value"


def test_some_attributes_live_only_in_the_mount(bucket, mount):
    bucket.put("d/", b"")
    mounted = mount()
    os.chmod(mounted.path, 0o700)
    os.utime(mounted.path / "d", ns=(ATIME_NS, MTIME_NS))
    (mounted.path / "d/f").write_bytes(b"")
    assert mode(mounted.path) == 0o700
    assert (mounted.path / "d").stat().st_mtime_ns > MTIME_NS
    root = remount(mount, mounted)
    assert mode(root) == 0o755
    assert (root / "d").stat().st_mtime_ns == MTIME_NS


def test_xattrs_are_metadata(bucket, mount):
    values = {"user.text": b"plain", "user.binary": b"\0\xff", "user.empty": b"",
              "user.gcsfuse_mtime": b"not a time"}
    bucket.put("f", b"data", {"theirs": "1", "doomed": "2"})
    mounted = mount()
    for name, value in values.items():
        os.setxattr(mounted.path / "f", name, value)
    os.removexattr(mounted.path / "f", "user.doomed")
    append(mounted.path / "f", b"more")
    keys = metadata(bucket, "f")
    assert keys["text"] == "plain"
    assert base64.b64decode(keys["gcsfuse-c-xattr-binary"]) == b"\0\xff"
    file = remount(mount, mounted) / "f"
    found = {name: os.getxattr(file, name) for name in os.listxattr(file)}
    assert found == values | {"user.theirs": b"1"}


def test_xattr_errors(bucket, mount):
    bucket.put("f", b"data", {"key": "value"})
    file = mount().path / "f"
    failures = [
        (errno.ENODATA, os.getxattr, "user.missing"),
        (errno.ENODATA, os.removexattr, "user.missing"),
        (errno.ENODATA, os.setxattr, "user.missing", b"x", os.XATTR_REPLACE),
        (errno.EEXIST, os.setxattr, "user.key", b"x", os.XATTR_CREATE),
        (errno.ENOSPC, os.setxattr, "user.big", b"x" * 9 * KIB),
        (errno.EOPNOTSUPP, os.getxattr, "security.capability"),
    ]
    for code, call, *arguments in failures:
        with fails_with(code):
            call(file, *arguments)
    assert metadata(bucket, "f") == {"key": "value"}
