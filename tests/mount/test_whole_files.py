"""When a file that is read in no order is fetched whole, where it goes, and what that can waste."""

import mmap
import os
import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness.process import wait_until
from support import KIB, MIB, digest, noise, opened, settled_counters
from test_write_back_disk import mounted_on

pytestmark = pytest.mark.kinds("flat")

SIZE, BLOCK = 16 * MIB, 12 * KIB
BLOCKS = SIZE // BLOCK
DATA = noise(SIZE)
ORDER = random.Random(1).sample(range(0, BLOCKS * BLOCK, BLOCK), BLOCKS)
TOO_FEW, ENOUGH = BLOCKS // 16, BLOCKS // 10


@contextmanager
def direct(path, data=DATA):
    """A function that reads and checks some of the shuffled blocks, past the page cache."""
    with opened(path, os.O_RDONLY | os.O_DIRECT) as fd, mmap.mmap(-1, BLOCK) as buffer:

        def read(first, last):
            for offset in ORDER[first:last]:
                assert os.preadv(fd, [buffer], offset) == BLOCK
                assert buffer[:] == data[offset:offset + BLOCK]

        yield read


def fetched(emulator):
    return settled_counters(emulator).bytes_down


def await_whole(emulator, files=1):
    wait_until(lambda: emulator.counters().bytes_down >= files * SIZE * 0.95, "the whole file")
    return settled_counters(emulator)


def scratch_bytes(mounted):
    for link in Path(f"/proc/{mounted.pid}/fd").iterdir():
        try:
            if "gcsfuse-guesses" in os.readlink(link):
                return link.stat().st_blocks * 512
        except FileNotFoundError:
            continue
    return 0


@pytest.mark.parametrize("place", ["--temp-dir", "--cache-dir"])
def test_a_tenth_in_any_order_brings_the_rest_once(emulator, bucket, mount, tmp_path, place):
    bucket.put("f", DATA)
    mounted = mount(f"{place}={tmp_path}", "--memory-limit=32")
    with direct(mounted.path / "f") as read:
        read(0, TOO_FEW)
        assert fetched(emulator) < SIZE // 8
        read(TOO_FEW, ENOUGH)
        before = await_whole(emulator)
        read(ENOUGH, 2 * ENOUGH)
    assert emulator.counters().requests["read"] == before.requests["read"]
    assert before.bytes_down <= SIZE + SIZE // 8
    assert (scratch_bytes(mounted) > 0) == (not os.listdir(tmp_path)) == (place == "--temp-dir")


@pytest.mark.parametrize("reason", ["flag", "fee", "footer", "no room"])
def test_nothing_is_fetched_whole(emulator, bucket, mount, tmp_path, reason):
    data = DATA[:-4] + b"PAR1" if reason == "footer" else DATA
    bucket.put("f", data, storageClass="COLDLINE" if reason == "fee" else "STANDARD")
    room = "size=24m" if reason == "no room" else "size=64m"
    with mounted_on(tmp_path, "-t", "tmpfs", "-o", room, "tmpfs"):
        root = mount(f"--temp-dir={tmp_path}", f"--disable-guessing={reason == 'flag'}").path
        with opened(root / "f") as fd, direct(root / "f", data) as read:
            assert os.pread(fd, 4, SIZE - 4) == data[-4:]
            read(0, ENOUGH)
            assert fetched(emulator) < SIZE // 4


def test_a_wasted_file_makes_the_next_wait_longer(emulator, bucket, mount):
    bucket.put_many({"f": DATA, "g": DATA})
    root = mount().path
    with direct(root / "f") as read:
        read(0, ENOUGH)
        await_whole(emulator)
    with direct(root / "g") as read:
        read(0, ENOUGH)
        assert fetched(emulator) < SIZE * 3 // 2
        read(ENOUGH, 2 * ENOUGH)
        await_whole(emulator, files=2)


def test_a_write_and_a_new_generation_win_over_what_was_fetched(emulator, bucket, mount):
    bucket.put("f", DATA)
    file = mount("--metadata-cache-ttl-secs=0").path / "f"
    with direct(file) as read, opened(file, os.O_RDWR | os.O_DIRECT) as fd:
        read(0, ENOUGH)
        await_whole(emulator)
        os.pwrite(fd, bytes(BLOCK), ORDER[-1])
        assert os.pread(fd, BLOCK, ORDER[-1]) == bytes(BLOCK)
    bucket.put("f", DATA[::-1])
    assert digest(file.read_bytes()) == digest(DATA[::-1])


@pytest.mark.parametrize("needed_by", ["a draft", "another program"])
def test_guesses_give_their_room_back(emulator, bucket, mount, tmp_path, needed_by):
    bucket.put("f", DATA)
    with mounted_on(tmp_path, "-t", "tmpfs", "-o", "size=34m", "tmpfs"):
        mounted = mount(
            f"--temp-dir={tmp_path}", "--memory-limit=32", "--enable-streaming-writes=false"
        )
        with direct(mounted.path / "f") as read:
            read(0, ENOUGH)
            wait_until(lambda: scratch_bytes(mounted) >= SIZE * 0.95, "the whole file")
            if needed_by == "a draft":
                (mounted.path / "g").write_bytes(DATA * 2)
            else:
                (tmp_path / "g").write_bytes(DATA)
            wait_until(lambda: scratch_bytes(mounted) == 0, "the room")
            read(ENOUGH, ENOUGH + 10)


def test_heads_cost_little_until_a_reader_goes_on(emulator, bucket, mount):
    files = {f"d/{i:02}": DATA[i:i + (300 * KIB, 3 * MIB)[i % 8 == 7]] for i in range(40)}
    bucket.put_many(files)
    root, names = mount().path, list(files)
    heads = subprocess.check_output(["head", "-qc", "512", *names[:32]], cwd=root, timeout=60)
    assert heads == b"".join(files[name][:512] for name in names[:32])
    assert fetched(emulator) <= 6 * 300 * KIB + 40 * 32 * KIB
    for name in names[30:]:
        assert digest((root / name).read_bytes()) == digest(files[name])


def test_the_flag_stops_guesses_across_files(emulator, bucket, mount):
    bucket.put_many({f"d/{index:02}": b"x" for index in range(60)})
    root = mount("--disable-guessing").path
    for name in sorted(os.listdir(root / "d"))[:20]:
        assert (root / "d" / name).read_bytes() == b"x"
    assert fetched(emulator) == 20
