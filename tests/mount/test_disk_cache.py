"""--cache-dir keeps what was read, and no fault of its own reaches a reader."""

import errno
import os
import shutil

import pytest
from harness.process import wait_until
from support import KIB, MIB, digest, fails_with, noise, opened, together

pytestmark = pytest.mark.kinds("flat")

BIG = noise(9 * MIB + 123)
FILES = {"big": BIG, "small": noise(5000, 1), "d/..%2f é": b"x"}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache" / "gcsfuse-c-cache-v1"


@pytest.fixture
def cached(mount, cache):
    return lambda *flags, **options: mount(f"--cache-dir={cache.parent}", *flags, **options)


@pytest.fixture
def epoch(emulator, cached):
    """Checks `files` on a mount of their own, and returns the bytes downloaded."""

    def run(files, *flags):
        mounted = cached(*flags)
        emulator.reset_counters()
        for name, data in files.items():
            assert digest((mounted.path / name).read_bytes()) == digest(data)
        assert mounted.unmount() == 0
        return emulator.counters().bytes_down

    return run


def segments(cache):
    return sorted(cache.glob("*/*"))


def disk_used(cache):
    return sum(path.stat().st_blocks * 512 for path in segments(cache))


def read_directly(path, size, offset):
    with opened(path, os.O_RDONLY | os.O_DIRECT) as fd:
        return os.pread(fd, size, offset)


@pytest.mark.kinds("flat", "rapid")
@pytest.mark.parametrize("memory", [32, 512])
def test_a_second_epoch_downloads_nothing(bucket, epoch, cache, memory):
    bucket.put_many(FILES)
    assert epoch(FILES, f"--memory-limit={memory}") >= len(BIG)
    assert epoch(FILES, f"--memory-limit={memory}") == 0
    for path in cache, *cache.rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600)


def test_files_fetched_ahead_go_through_the_cache(emulator, bucket, epoch):
    files = {f"d/{index:03}": noise(5000 + index, index) for index in range(100)}
    bucket.put_many(files)
    emulator.configure(latency_ms=10)
    assert epoch(files) == sum(map(len, files.values()))
    assert emulator.counters().peak_in_flight["read"] > 2
    assert epoch(files) == 0
    assert emulator.counters().requests["read"] == 0


def test_a_partial_read_caches_only_its_blocks(emulator, bucket, cached, cache, epoch):
    bucket.put("big", BIG)
    offset = 5 * MIB + 100
    for downloaded in 8 * KIB, 0:
        mounted = cached()
        emulator.reset_counters()
        assert read_directly(mounted.path / "big", 5000, offset) == BIG[offset:offset + 5000]
        assert mounted.unmount() == 0
        assert emulator.counters().bytes_down == downloaded
    assert disk_used(cache) <= 16 * KIB
    epoch({"big": BIG})
    assert epoch({"big": BIG}) == 0


def test_a_jump_can_cache_the_whole_object(bucket, cached, cache, epoch):
    bucket.put("big", BIG)
    mounted = cached("--file-cache-cache-file-for-range-read")
    assert read_directly(mounted.path / "big", 10, MIB) == BIG[MIB:MIB + 10]
    wait_until(lambda: disk_used(cache) > len(BIG), "the object to be cached")
    assert mounted.unmount() == 0
    assert epoch({"big": BIG}) == 0


def test_a_new_generation_is_downloaded(bucket, epoch):
    for data in b"one", b"two":
        bucket.put("f", data)
        assert epoch({"f": data}) == 3


@pytest.mark.kinds("rapid")
def test_an_object_that_grew_is_read_in_full(bucket, epoch):
    bucket.append("log", b"one")
    epoch({"log": b"one"})
    bucket.append("log", b"two")
    epoch({"log": b"onetwo"})


def test_the_key_and_the_filters_use_the_full_name(bucket, epoch):
    bucket.put_many({"d/a": b"1", "d/b": b"22", "d/c": b"4444"})
    files = {"a": b"1", "b": b"22", "c": b"4444"}
    epoch(files, "--only-dir=d", f"--file-cache-include-regex=^{bucket.name}/d/[ab]",
          "--file-cache-exclude-regex=b$")
    assert epoch({f"d/{name}": data for name, data in files.items()}) == 6


def flip(path):
    data = bytearray(path.read_bytes())
    data[(4096 + len(data)) // 2] ^= 1
    path.write_bytes(data)


def tear(path):
    os.truncate(path, path.stat().st_size - 1)


@pytest.mark.parametrize("damage", [flip, tear, os.unlink])
def test_damage_costs_one_download(bucket, epoch, cache, damage):
    bucket.put_many(FILES)
    epoch(FILES)
    for path in segments(cache):
        damage(path)
    assert epoch(FILES) > 0
    assert epoch(FILES) == 0


def test_the_directory_may_be_deleted_under_a_mount(bucket, cached, cache, epoch):
    bucket.put("big", BIG)
    mounted = cached()
    wait_until((cache / "usage").exists, "the ledger")
    shutil.rmtree(cache.parent)
    assert digest((mounted.path / "big").read_bytes()) == digest(BIG)
    assert mounted.unmount() == 0
    assert epoch({"big": BIG}) == 0


def test_writes_that_fail_give_no_error(bucket, cached, cache):
    bucket.put("big", BIG)
    cache.mkdir(parents=True)
    for shard in range(256):
        (cache / f"{shard:02x}").touch()
    mounted = cached()
    assert digest((mounted.path / "big").read_bytes()) == digest(BIG)
    assert mounted.unmount() == 0
    assert mounted.log().count("cannot write to the cache") == 1


def test_bytes_that_fail_the_checksum_do_not_stay(emulator, bucket, cached, cache, epoch):
    bucket.put("big", BIG)
    mounted = cached()
    emulator.add_fault("flip", op="read", after=100)
    with fails_with(errno.EIO):
        (mounted.path / "big").read_bytes()
    assert mounted.unmount() == 0
    assert segments(cache) == []
    epoch({"big": BIG})


def test_two_mounts_keep_to_one_cap(bucket, cached, cache):
    bucket.put_many({"a": BIG, "b": BIG})
    mounts = [cached("--file-cache-max-size-mb=8") for _ in range(2)]
    paths = [mounted.path / name for mounted in mounts for name in "ab"]
    assert set(together(lambda path: digest(path.read_bytes()), paths)) == {digest(BIG)}
    assert [mounted.unmount() for mounted in mounts] == [0, 0]
    assert 2 * MIB < disk_used(cache) <= 8 * MIB


def test_a_directory_that_is_not_safe_is_refused(mount_error, cache, tmp_path):
    cache.parent.mkdir()
    cache.symlink_to(tmp_path)
    assert "is a symlink" in mount_error(f"--cache-dir={cache.parent}")
    point = tmp_path / "point"
    point.mkdir()
    assert "inside the mount point" in mount_error(f"--cache-dir={point}/c", path=point)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_the_directory_of_another_user_is_refused(mount_error, cache):
    cache.mkdir(parents=True)
    os.chown(cache, 12345, 12345)
    assert "belongs to another user" in mount_error(f"--cache-dir={cache.parent}")
