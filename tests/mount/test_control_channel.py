"""The control channel by its fixed numbers, as a program of another release speaks it."""

import errno
import fcntl
import os
import struct
import time
from collections import namedtuple

import pytest
from support import KIB, MIB, opened

pytestmark = pytest.mark.kinds("flat")

OLD_STATS, ASK, CONTINUE = 0x809867C1, 0xDF7067D0, 0x9F7067D1
MESSAGE = struct.Struct("32sIIII8000s")
FIGURES = struct.Struct("19Q")
Figures = namedtuple("Figures", """taken_at read written downloaded uploaded operations requests
    retries lookup_hits lookup_misses disk_hits disk_misses ahead_used ahead_wasted resident limit
    buffers metadata unsent""")


def ioctl(path, command, sent):
    buffer = bytearray(sent)
    with opened(path, os.O_RDONLY) as fd:
        fcntl.ioctl(fd, command, buffer)
    return buffer


def ask(path, name, version):
    sent = MESSAGE.pack(name, version, 0, 0, 0, b"")
    _, _, error, more, length, data = MESSAGE.unpack(ioctl(path, ASK, sent))
    assert not more
    return error, data[:length]


def test_the_first_releases_ioctl_and_the_request_give_the_same_figures(emulator, bucket, mount):
    bucket.put("in", bytes(64 * KIB))
    path = mount("--memory-limit=256").path
    (path / "in").read_bytes()
    (path / "sent").write_bytes(bytes(5 * KIB))
    with opened(path / "out", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, bytes(3 * KIB))
        began = time.monotonic_ns() // 1000
        replies = ioctl(path, OLD_STATS, bytes(FIGURES.size)), ask(path, b"stats", 1)[1]
        requests = emulator.counters().total
    for reply in replies:
        got = Figures(*FIGURES.unpack_from(reply))
        assert began <= got.taken_at <= time.monotonic_ns() // 1000
        assert (got.read, got.downloaded) == (64 * KIB, 64 * KIB)
        assert (got.written, got.uploaded, got.unsent) == (8 * KIB, 5 * KIB, 3 * KIB)
        assert (got.requests, got.retries, got.limit) == (requests, 0, 256 * MIB)
        assert got.resident > MIB


def test_what_the_daemon_cannot_answer_is_refused(bucket, mount):
    bucket.put("d/", b"")
    path = mount().path
    for name, version in (b"dance", 1), (b"stats", 99):
        error, words = ask(path, name, version)
        assert error == errno.EOPNOTSUPP and b'version %d of "%s"' % (version, name) in words
    for where, command, name, length, expected in (
        (path, ASK, b"x" * 32, 0, errno.EINVAL),
        (path, ASK, b"stats", 8001, errno.EINVAL),
        (path, CONTINUE, b"", 0, errno.ENODATA),
        (path, ASK + 2, b"stats", 0, errno.ENOTTY),
        (path / "d", ASK, b"stats", 0, errno.ENOTTY),
    ):
        with pytest.raises(OSError) as failure:
            ioctl(where, command, MESSAGE.pack(name, 1, 0, 0, length, b""))
        assert failure.value.errno == expected
