"""What is compared of a file, a tree and a bucket."""

import errno
import os
import stat
import zlib
from typing import Any, Callable

from harness.bucket import Bucket

SCRATCH = ".gcsfuse-c_tmp/"
# Times that the tests set are before this one, and the clock is after it.
LONG_AGO_NS = 1_500_000_000 * 10**9

Tree = dict[str, Any]


def outcome(call: Callable[..., Any], *arguments: Any) -> Any:
    """What the call returns, or the name of its errno."""
    try:
        return call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def digest(data: bytes) -> tuple[int, int]:
    return len(data), zlib.crc32(data)


def attributes(status: os.stat_result, with_mtime: bool) -> tuple[Any, ...]:
    """Leaves out what each filesystem chooses for itself, such as a directory's size."""
    common = stat.filemode(status.st_mode), status.st_uid, status.st_gid
    if not stat.S_ISREG(status.st_mode):
        return common
    was_set = with_mtime and status.st_mtime_ns < LONG_AGO_NS
    return *common, status.st_size, status.st_mtime_ns if was_set else None


def xattrs(path: str) -> dict[str, bytes]:
    names = [name for name in os.listxattr(path) if name.startswith("user.")]
    return {name: os.getxattr(path, name) for name in names}


def content(path: str) -> tuple[int, int]:
    with open(path, "rb", buffering=0) as file:
        # Otherwise the kernel answers, and not the daemon.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return digest(file.readall())


def entries(root: str, prefix: str = "") -> list[str]:
    """Every path beneath `root`, in an order that depends on the names alone."""
    found = []
    for entry in sorted(os.scandir(f"{root}/{prefix}"), key=lambda entry: entry.name):
        found.append(prefix + entry.name)
        if entry.is_dir(follow_symlinks=False):
            found += entries(root, f"{prefix}{entry.name}/")
    return found


def snapshot(root: str, with_mtime: bool = True) -> Tree:
    def describe(path: str) -> tuple[Any, ...]:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return "symlink", os.readlink(path)
        data = content(path) if stat.S_ISREG(status.st_mode) else None
        return attributes(status, with_mtime), xattrs(path), data

    return {name: outcome(describe, f"{root}/{name}") for name in entries(root)}


def expect_same(what: str, expected: Tree, actual: Tree) -> None:
    differences = [
        f"\n  {name}: expected {expected.get(name)}, found {actual.get(name)}"
        for name in sorted(expected.keys() | actual.keys())
        if expected.get(name) != actual.get(name)
    ]
    assert not differences, f"{what} differs from the local directory:{''.join(differences)}"


def expect_bucket(root: str, bucket: Bucket) -> None:
    """The bucket holds the tree at `root` and nothing else, so no hidden object either."""
    expected: Tree = {}
    for name in entries(root):
        path = f"{root}/{name}"
        if os.path.islink(path):
            expected[name] = "symlink", os.readlink(path)
        elif os.path.isdir(path):
            expected[f"{name}/"] = "directory"
        else:
            expected[name] = content(path)

    actual: Tree = {name: "directory" for name in bucket.folders() if name != SCRATCH}
    for name in bucket.names():
        target = (bucket.stat(name) or {}).get("metadata", {}).get("gcsfuse_symlink_target")
        if name.endswith("/"):
            actual[name] = "directory"
        else:
            actual[name] = ("symlink", target) if target else digest(bucket.get(name))
    expect_same("the bucket", expected, actual)
