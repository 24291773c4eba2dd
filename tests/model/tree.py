"""What is compared of a file, a tree and a bucket."""

import errno
import os
import stat
import zlib
from contextlib import contextmanager
from functools import partial
from typing import Any, Callable, Iterator

from harness.bucket import Bucket

SCRATCH = ".gcsfuse-c_tmp/"
# Times that the tests set are before this one, and the clock is after it.
LONG_AGO_NS = 1_500_000_000 * 10**9
READ_SIZE = 1 << 20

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


@contextmanager
def _opened(path: str, folder: int | None = None) -> Iterator[int]:
    fd = os.open(path, os.O_RDONLY, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def _xattrs(fd: int) -> dict[str, bytes]:
    return {name: os.getxattr(fd, name) for name in os.listxattr(fd) if name.startswith("user.")}


def _read_all(fd: int) -> tuple[int, int]:
    # Otherwise the kernel answers, and not the daemon.
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    return digest(b"".join(iter(partial(os.read, fd, READ_SIZE), b"")))


def content(path: str) -> tuple[int, int]:
    with _opened(path) as fd:
        return _read_all(fd)


def entries(root: str, prefix: str = "") -> list[str]:
    """Every path beneath `root`, in an order that depends on the names alone."""
    found = []
    for entry in sorted(os.scandir(f"{root}/{prefix}"), key=lambda entry: entry.name):
        found.append(prefix + entry.name)
        if entry.is_dir(follow_symlinks=False):
            found += entries(root, f"{prefix}{entry.name}/")
    return found


def snapshot(root: str) -> Tree:
    """Goes by descriptors, since with no cache every step of a path costs requests."""
    found: Tree = {}

    def describe(folder: int, entry: os.DirEntry[str], path: str) -> tuple[Any, ...]:
        status = entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            return "symlink", stat.S_ISLNK(status.st_mode), os.readlink(entry.name, dir_fd=folder)
        with _opened(entry.name, folder) as fd:
            data = visit(fd, f"{path}/") if entry.is_dir() else _read_all(fd)
            return attributes(status, with_mtime=True), _xattrs(fd), data

    def visit(folder: int, prefix: str) -> int:
        listed = list(os.scandir(folder))
        for entry in listed:
            found[prefix + entry.name] = outcome(describe, folder, entry, prefix + entry.name)
        return len(listed)

    with _opened(root) as top:
        visit(top, "")
    return found


def expect_same(what: str, expected: Tree, actual: Tree) -> None:
    differences = [
        f"\n  {name}: expected {expected.get(name)}, found {actual.get(name)}"
        for name in sorted(expected.keys() | actual.keys())
        if expected.get(name) != actual.get(name)
    ]
    assert not differences, f"{what} differs from the local directory:{''.join(differences)}"


def expect_bucket(root: str, bucket: Bucket, may_have_hidden: bool = False) -> None:
    """The bucket holds the tree at `root` and nothing else, as a rule no hidden object either."""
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
        if may_have_hidden and name.startswith(SCRATCH):
            continue
        metadata = (bucket.stat(name) or {}).get("metadata", {})
        is_s3_link = metadata.get("mode") == "0120777"
        target = bucket.get(name).decode() if is_s3_link else metadata.get("gcsfuse_symlink_target")
        if name.endswith("/"):
            actual[name] = "directory"
        else:
            actual[name] = ("symlink", target) if target else digest(bucket.get(name))
    expect_same("the bucket", expected, actual)
