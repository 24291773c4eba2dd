"""One bit is flipped in a range of a large file, which only the whole object's CRC32C can show."""

import errno
import os
import random

import pytest
from harness.process import wait_until
from support import KIB, MIB, digest, fails_with, noise, opened

pytestmark = pytest.mark.kinds("flat")

DATA = noise(12 * MIB)
PIECE = 16 * KIB
IN_ORDER = range(0, len(DATA), 256 * KIB)


def shuffled(step):
    offsets = list(range(0, len(DATA), step))
    random.Random(1).shuffle(offsets)
    return offsets


def read_all(fd, offsets):
    step = len(DATA) // len(offsets)
    pieces = {offset: os.pread(fd, step, offset) for offset in offsets}
    return b"".join(pieces[offset] for offset in sorted(pieces))


def forget_pages(fd):
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)


def flip(emulator, skip=0):
    emulator.add_fault("flip", op="read", after=5000, skip=skip)


@pytest.fixture(autouse=True)
def stored(bucket):
    bucket.put("f", DATA)


def test_shuffled_pieces_fail_and_no_cache_keeps_them(emulator, mount, tmp_path):
    flags = [f"--cache-dir={tmp_path / 'cache'}", "--file-cache-max-size-mb=-1"]
    mounted = mount(*flags)
    flip(emulator)
    with opened(mounted.path / "f", os.O_RDONLY) as fd, fails_with(errno.EIO):
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
        read_all(fd, shuffled(PIECE))
    assert mounted.unmount() == 0
    assert digest((mount(*flags).path / "f").read_bytes()) == digest(DATA)


def test_pieces_that_are_read_by_separate_opens_add_up(emulator, mount):
    file = mount().path / "f"
    flip(emulator)
    with fails_with(errno.EIO):
        for offset in shuffled(32 * KIB):
            with opened(file, os.O_RDONLY | os.O_DIRECT) as fd:
                os.pread(fd, 32 * KIB, offset)
    assert digest(file.read_bytes()) == digest(DATA)


@pytest.mark.parametrize("first", [IN_ORDER, IN_ORDER[:20]], ids=["whole", "part"])
def test_a_second_pass_is_checked_too(emulator, mount, first):
    file = mount().path / "f"
    with opened(file, os.O_RDONLY) as fd:
        for offset in first:
            assert os.pread(fd, IN_ORDER.step, offset) == DATA[offset:offset + IN_ORDER.step]
        forget_pages(fd)
        # Read-ahead of the first pass may still be asking for the rest.
        emulator.add_fault("flip", op="read", after=5000, times=None)
        with fails_with(errno.EIO):
            read_all(fd, IN_ORDER)
    emulator.clear_faults()
    assert digest(file.read_bytes()) == digest(DATA)


def test_the_kernel_loses_the_pages_of_a_descriptor_that_stays_open(emulator, mount):
    def is_refused():
        try:
            os.pread(fd, 1, 5000)
        except OSError as error:
            return error.errno == errno.EIO
        return False

    with opened(mount().path / "f", os.O_RDONLY) as fd:
        flip(emulator)
        with fails_with(errno.EIO):
            read_all(fd, IN_ORDER)
        wait_until(is_refused, "the wrong page to go")


@pytest.mark.parametrize("offsets", [IN_ORDER, shuffled(64 * KIB)], ids=["scan", "shuffled"])
def test_a_pending_edit_hides_no_damage(emulator, bucket, mount, offsets):
    file = mount().path / "f"
    edited = bytearray(DATA)
    with opened(file, os.O_RDWR) as fd:
        for offset, length in (0, 4 * KIB), (3 * MIB, 2 * MIB), (len(DATA) - 8 * KIB, 8 * KIB):
            os.pwrite(fd, bytes(length), offset)
            edited[offset:offset + length] = bytes(length)
        flip(emulator)
        with fails_with(errno.EIO):
            read_all(fd, offsets)
    assert digest(bucket.get("f")) == digest(edited)
    assert digest(file.read_bytes()) == digest(edited)
