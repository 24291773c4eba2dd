"""Reading a Rapid bucket over shared streams, through redirects and faults."""

import errno
import os
import random

import pytest
from harness.credentials import TOKENS, TokenServer
from support import KIB, MIB, digest, fails_with, noise, opened, together
from writing import TIGHT

pytestmark = pytest.mark.kinds("rapid")

DATA = noise(6 * MIB + 17)


def streams_opened(emulator):
    counters = emulator.counters()
    return counters.requests["bidi_read"] - counters.redirects


def read_at_random(fd, seed, count):
    choice = random.Random(seed)
    for _ in range(count):
        offset = choice.randrange(len(DATA) // (4 * KIB)) * 4 * KIB
        size = choice.choice([4 * KIB, 16 * KIB, 64 * KIB])
        assert digest(os.pread(fd, size, offset)) == digest(DATA[offset:offset + size])


@pytest.mark.parametrize("redirects", ["never", "first", "late"])
@pytest.mark.parametrize("size", [1, 100 * KIB, len(DATA)])
def test_a_file_is_read_by_grpc_alone(emulator, bucket, mount, redirects, size):
    emulator.configure(redirects=redirects)
    bucket.put("sub/f", DATA[:size])
    assert digest((mount("--only-dir=sub").path / "f").read_bytes()) == digest(DATA[:size])
    assert emulator.counters().requests["read"] == 0
    assert (emulator.counters().redirects > 0) == (redirects != "never")


def test_random_reads_share_one_stream(emulator, bucket, mount):
    bucket.put("f", DATA)
    with opened(mount().path / "f", os.O_RDONLY | os.O_DIRECT) as fd:
        for block in (40, 7, 90, 23, 61, 2, 77):
            offset = block * 64 * KIB
            assert os.pread(fd, 4 * KIB, offset) == DATA[offset:offset + 4 * KIB]
    assert emulator.counters().ranges >= 7
    assert streams_opened(emulator) == 1


def test_interleaved_ranges_reach_their_own_readers(emulator, bucket, mount):
    emulator.configure(piece_bytes=5000, model="rapid")
    bucket.put("f", DATA)
    with opened(mount().path / "f", os.O_RDONLY | os.O_DIRECT) as fd:
        together(lambda seed: read_at_random(fd, seed, 10), range(12))
    assert streams_opened(emulator) <= 8


def test_more_files_than_there_may_be_streams(emulator, bucket, mount):
    files = {f"f{seed}": noise(600 * KIB, seed) for seed in range(40)}
    bucket.put_many(files)
    root = mount(TIGHT).path
    read = together(lambda name: digest((root / name).read_bytes()), files)
    assert read == [digest(data) for data in files.values()]


@pytest.mark.parametrize("kind, details", [
    *[("status", {"code": code}) for code in (4, 8, 11, 13, 14)],
    ("status", {"code": 14, "after": 70 * KIB}),
    ("redirect", {"after": 70 * KIB}),
    ("reset", {}),
    ("cut", {"after": 70 * KIB}),
    ("flip", {"after": 70 * KIB}),
    ("stall", {"after": 70 * KIB}),
])
def test_a_read_survives(emulator, bucket, mount, kind, details):
    emulator.configure(piece_bytes=32 * KIB)
    bucket.put("f", DATA)
    file = mount().path / "f"
    emulator.add_fault(kind, op="bidi_read", **details)
    assert digest(file.read_bytes()) == digest(DATA)
    assert streams_opened(emulator) > 1 or kind == "flip"


def test_a_broken_stream_resumes_at_the_last_byte(emulator, bucket, mount):
    emulator.configure(piece_bytes=10 * KIB)
    bucket.put("f", DATA[:100 * KIB])
    file = mount().path / "f"
    emulator.add_fault("status", op="bidi_read", code=14, after=30 * KIB, times=None)
    assert digest(file.read_bytes()) == digest(DATA[:100 * KIB])
    assert emulator.counters().bytes_down == 100 * KIB


@pytest.mark.parametrize("kind, details, error", [
    ("flip", {}, errno.EIO),
    ("redirect", {}, errno.EIO),
    ("status", {"code": 12}, errno.EIO),
    ("status", {"code": 7}, errno.EACCES),
])
def test_a_lasting_fault_is_an_error(emulator, bucket, mount, kind, details, error):
    bucket.put("f", b"data")
    root = mount().path
    assert (root / "f").exists()
    emulator.add_fault(kind, op="bidi_read", times=None, **details)
    with opened(root / "f", os.O_RDONLY | os.O_DIRECT) as fd:
        with fails_with(error):
            os.read(fd, 4)
        emulator.clear_faults()
        assert os.read(fd, 4) == b"data"


def test_an_expired_handle_is_dropped(emulator, bucket, mount):
    emulator.configure(handle_seconds=0.001, piece_bytes=32 * KIB)
    bucket.put("f", DATA)
    file = mount().path / "f"
    emulator.add_fault("status", op="bidi_read", code=14, after=70 * KIB)
    assert digest(file.read_bytes()) == digest(DATA)


@pytest.mark.parametrize("settings", [{}, {"read_at_end_fails": True}, {"stale_crc": True}])
def test_a_growing_object_is_read_to_its_true_end(emulator, bucket, mount, settings):
    emulator.configure(**settings)
    file = mount("--metadata-cache-ttl-secs=0").path / "log"
    expected = b""
    for line in (b"one\n", b"two\n", noise(300 * KIB)):
        bucket.append("log", line)
        expected += line
        assert file.stat().st_size == len(expected)
        assert digest(file.read_bytes()) == digest(expected)


@pytest.mark.parametrize("settings", [{"json_shows_zone": False}, {"json_refuses": ["layout"]}])
def test_an_unfinalized_object_reveals_the_kind_of_bucket(emulator, bucket, mount, settings):
    emulator.configure(**settings)
    bucket.append("log", b"line\n")
    assert (mount().path / "log").read_bytes() == b"line\n"


def test_without_detection_reads_go_by_json(emulator, bucket, mount):
    bucket.put("f", b"data")
    assert (mount("--enable-hns=false").path / "f").read_bytes() == b"data"
    assert not emulator.counters().requests.keys() & {"layout", "bidi_read"}


def test_a_refused_token_is_renewed(emulator, bucket, mount):
    bucket.put("f", b"data")
    with TokenServer() as server:
        root = mount(anonymous=False, env={"GCE_METADATA_HOST": server.host}).path
        assert (root / "f").exists()
        emulator.configure(tokens=TOKENS[1:])
        with opened(root / "f") as fd:
            assert os.read(fd, 4) == b"data"
        assert len(server.requests) == 2


def test_readers_may_leave_while_their_bytes_arrive(emulator, bucket, mount):
    emulator.configure(piece_bytes=300 * KIB)
    bucket.put_many({f"f{index}": DATA for index in range(3)})
    root = mount(TIGHT).path

    def start_and_leave(seed):
        choice = random.Random(seed)
        for _ in range(6):
            size = choice.randrange(1, 2 * MIB)
            with open(root / f"f{seed % 3}", "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                assert digest(file.read(size)) == digest(DATA[:size])

    together(start_and_leave, range(6))
