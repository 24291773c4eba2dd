"""Directories that stay open: a listing resumes by name, and an idle one gives up its pages."""

import ctypes
import errno
import os
from contextlib import ExitStack, closing

import pytest
from harness.mount import release_binary
from harness.process import wait_until
from support import KIB, MIB, fails_with, settled_counters

NAME_OFFSET = 19  # in struct dirent64
flat_only = pytest.mark.kinds("flat")

libc = ctypes.CDLL(None, use_errno=True)
libc.getdents64.restype = ctypes.c_ssize_t


class Reader:
    """Takes one name from the kernel at a time, so that no buffer hides what the daemon does."""

    def __init__(self, path):
        self.fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self.place = 0
        assert self.read(2) == [".", ".."]

    def close(self):
        os.close(self.fd)

    def _batch(self):
        buffer = ctypes.create_string_buffer(4 * KIB)
        length = libc.getdents64(self.fd, buffer, ctypes.c_size_t(len(buffer)))
        if length < 0:
            raise OSError(ctypes.get_errno(), "getdents64")
        rest = buffer.raw[:length]
        while rest:
            size = int.from_bytes(rest[16:18], "little")
            name = rest[NAME_OFFSET:size].partition(b"\0")[0]
            yield name.decode(), int.from_bytes(rest[8:16], "little")
            rest = rest[size:]

    def read(self, count=float("inf")):
        names = []
        while len(names) < count:
            os.lseek(self.fd, self.place, os.SEEK_SET)
            batch = list(self._batch())
            if not batch:
                break
            for name, self.place in batch[:min(count - len(names), len(batch))]:
                names.append(name)
        return names


def numbered(count):
    return [f"file-{index:05}" for index in range(count)]


def fill(bucket, prefix, names):
    bucket.put_many({prefix + name: b"" for name in names})


def rename_parent(root):
    (root / "p").rename(root / "q")


def list_another(root):
    assert len(os.listdir(root / "other")) == 100


@pytest.mark.parametrize("disturb", [rename_parent, list_another])
@pytest.mark.kinds("flat", "hns")
def test_a_listing_that_is_restarted_resumes_by_name(emulator, bucket, mount, disturb):
    names = numbered(260)
    fill(bucket, "p/d/", names)
    fill(bucket, "other/", numbered(100))
    root = mount("--stat-cache-max-size-mb=1").path
    with closing(Reader(root / "p/d")) as reader:
        assert reader.read(30) == names[:30]
        for name in names[:10]:
            (root / "p/d" / name).unlink()
        for name in names[10:30] + names[-1:]:
            bucket.delete(f"p/d/{name}")
        emulator.configure(page_size=50)
        disturb(root)
        assert reader.read() == names[30:-1]


@flat_only
def test_a_restarted_listing_repeats_no_name_and_no_page(emulator, bucket, mount):
    names = numbered(300)
    fill(bucket, "d/", names)
    emulator.configure(page_size=15)
    with closing(Reader(mount().path / "d")) as reader:
        reader.read(280)
        place = reader.place
        assert reader.read() == names[280:]
        fill(bucket, "d/", ["early", "file-00001a"])
        emulator.reset_counters()
        reader.place = place
        assert reader.read() == names[280:]
        assert emulator.counters().requests["list"] == 2


@pytest.mark.kinds("flat", "hns")
@pytest.mark.parametrize("late", [False, True], ids=["in_order", "late_folders"])
def test_every_place_outlasts_the_names_before_it(emulator, bucket, mount, late):
    """Files sort among their own prefixes, and beside directories of their name."""
    files = ["a", "a-1", "a-1.x", "a.b", "b", "b!", "c-1", "e", "e.1", "e.2", "e.3", "g"]
    fill(bucket, "d/", files + ["0/f", "c/f", "f/f"] + ([] if late else ["b/f"]))
    emulator.configure(page_size=3, late_prefixes=late)
    root = mount().path
    with opened_for_writing(root / "d/draft"), closing(Reader(root / "d")) as reader:
        steps = [(reader.place, name) for name in iter(lambda: reader.read(1), [])]
        names = [name for _, (name,) in steps]
        assert sorted(names) == sorted(files + ["0", "c", "f", "draft"] + ([] if late else ["b\n"]))
        emulator.configure(page_size=4)
        for index, (place, (name,)) in enumerate(steps):
            if name in files and name != "b":
                bucket.delete(f"d/{name}")
            reader.place = place
            assert sorted(reader.read()) == sorted(names[index + 1:]), name


def opened_for_writing(path):
    file = open(path, "wb", buffering=0)
    file.write(b"not yet in the bucket")
    return file


@flat_only
def test_a_place_whose_name_is_forgotten_is_found_from_its_page(emulator, bucket, mount):
    names = [f"{index:04}".ljust(250, "x") for index in range(600)]
    fill(bucket, "", names)
    emulator.configure(page_size=50)
    with closing(Reader(mount("--stat-cache-max-size-mb=1").path)) as reader:
        reader.read(120)
        place = reader.place
        assert reader.read() == names[120:]
        bucket.delete(names[0])
        reader.place = place
        assert reader.read() == names[120:]


@flat_only
def test_idle_handles_do_not_shrink_the_pages_of_another_listing(emulator, bucket, mount):
    names = numbered(4000)
    fill(bucket, "", names)
    root = mount("--memory-limit=44").path

    def requests_to_list():
        settled_counters(emulator)
        emulator.reset_counters()
        assert os.listdir(root) == names
        return emulator.counters().requests["list"]

    alone = requests_to_list()
    with ExitStack() as stack:
        idle = [stack.enter_context(closing(Reader(root))) for _ in range(20)]
        assert all(reader.read(10) == names[:10] for reader in idle)
        assert requests_to_list() <= alone + 6
        assert all(reader.read(10) == names[10:20] for reader in idle[::5])


@flat_only
def test_readers_that_take_turns_keep_their_pages(emulator, bucket, mount):
    names = numbered(3000)
    fill(bucket, "", names)
    root = mount("--memory-limit=44").path
    emulator.reset_counters()
    with ExitStack() as stack:
        readers = [stack.enter_context(closing(Reader(root))) for _ in range(3)]
        for start in range(0, 2000, 100):
            assert all(reader.read(100) == names[start:start + 100] for reader in readers)
        assert emulator.counters().requests["list"] <= 3 * 8


@flat_only
def test_idle_handles_on_heavy_objects_stay_within_the_limit(bucket, mount):
    for name in numbered(40):
        bucket.put(name, b"", {"k": "v" * 7 * KIB})
    mounted = mount("--memory-limit=32", binary=release_binary())
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(closing(Reader(mounted.path)))
        assert mounted.peak_rss() <= 32 * MIB


def half_read_from_the_kernel(bucket, mount, names):
    """The kernel keeps the listing, and the first 100 names have been read and removed."""
    fill(bucket, "d/", names)
    directory = mount("--kernel-list-cache-ttl-secs=-1").path / "d"
    assert os.listdir(directory) == names
    reader = Reader(directory)
    for name in reader.read(100):
        (directory / name).unlink()
    return directory, reader


@flat_only
def test_a_kept_listing_is_not_renewed_under_its_reader(emulator, bucket, mount):
    names = numbered(400)
    directory, reader = half_read_from_the_kernel(bucket, mount, names)
    with closing(reader):
        assert os.listdir(directory) == names[100:]
        assert reader.read() == names[100:]

    def is_kept_again():
        emulator.reset_counters()
        assert os.listdir(directory) == names[100:]
        return emulator.counters().total == 0

    wait_until(is_kept_again, "the kernel to keep the new listing")


@flat_only
def test_a_reader_whose_kept_listing_is_lost_is_told(bucket, mount):
    _, reader = half_read_from_the_kernel(bucket, mount, numbered(400))
    with closing(reader), fails_with(errno.ESTALE):
        os.posix_fadvise(reader.fd, 0, 0, os.POSIX_FADV_DONTNEED)
        reader.read()


@flat_only
def test_a_kept_listing_is_not_pieced_together_from_a_resumed_one(bucket, mount):
    names = numbered(400)
    fill(bucket, "p/d/", names)
    root = mount("--kernel-list-cache-ttl-secs=-1").path
    with closing(Reader(root / "p/d")) as reader:
        reader.read(10)
        rename_parent(root)
        assert reader.read(50) == names[10:60]
    assert [os.listdir(root / "q/d") for _ in range(2)] == [names, names]
