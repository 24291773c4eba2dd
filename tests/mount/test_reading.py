"""Reads return the object's bytes."""

import errno
import gzip
import mmap
import os
import random
import shutil
import subprocess
import sys

from support import KIB, MIB, digest, noise, opened, together


def test_sizes_around_every_boundary(bucket, mount):
    edges = (1, 4 * KIB, 128 * KIB, 256 * KIB, MIB, 8 * MIB)
    data = noise(edges[-1] + 1)
    sizes = [edge + step for edge in edges for step in (-1, 0, 1)]
    for size in sizes:
        bucket.put(str(size), data[:size])
    root = mount().path
    for size in sizes:
        assert digest((root / str(size)).read_bytes()) == digest(data[:size])


def test_reads_at_and_past_the_end(bucket, mount):
    bucket.put("f", b"0123456789")
    with opened(mount().path / "f") as fd:
        assert os.pread(fd, 100, 1 << 40) == b""
        assert os.pread(fd, 100, 10) == b""
        assert os.pread(fd, 100, 7) == b"789"


def test_seeded_runs_and_jumps_from_several_threads(bucket, mount):
    data = noise(24 * MIB + 17)
    bucket.put("f", data)
    file = mount("--memory-limit=44").path / "f"

    def wander(seed):
        choices = random.Random(seed)
        # Bypassing the page cache brings every read, aligned or not, to the daemon.
        with opened(file, os.O_RDONLY | os.O_DIRECT) as fd:
            for _ in range(15):
                offset = choices.randrange(len(data))
                size = choices.choice([1, 5000, 128 * KIB, MIB + 1])
                step = choices.choice([size, size, 3 * size, -size])
                for start in range(offset, max(offset + 6 * step, 0), step):
                    assert digest(os.pread(fd, size, start)) == digest(data[start:start + size])

    together(wander, range(4))


def test_mmap_shared_and_private(bucket, mount):
    data = noise(6 * MIB + 123)
    bucket.put_many({"shared": data, "private": data})
    root = mount().path
    for name, flags in (("shared", mmap.MAP_SHARED), ("private", mmap.MAP_PRIVATE)):
        with opened(root / name) as fd, mmap.mmap(fd, 0, flags, mmap.PROT_READ) as mapping:
            assert mapping[-100:] == data[-100:]
            assert digest(mapping[:]) == digest(data)


def test_a_program_runs_from_the_mount(bucket, mount):
    with open(shutil.which("echo"), "rb") as program:
        bucket.put("echo", program.read())
    echo = mount("--file-mode=755").path / "echo"
    assert subprocess.check_output([echo, "hello"]) == b"hello\n"


def test_a_gzip_encoded_object_reads_as_its_stored_bytes(bucket, mount):
    small = gzip.compress(b"text " * 1000)
    large = gzip.compress(noise(3 * MIB).hex().encode(), compresslevel=1)
    bucket.put("small", small, contentEncoding="gzip")
    bucket.put("large", large, contentEncoding="gzip")
    root = mount().path
    with opened(root / "large") as fd:
        assert os.pread(fd, 100, 2 * MIB) == large[2 * MIB:][:100]
    for name, stored in (("small", small), ("large", large)):
        assert (root / name).stat().st_size == len(stored)
        assert digest((root / name).read_bytes()) == digest(stored)


def read_on_until_stale(fd):
    chunks = []
    try:
        while chunk := os.read(fd, MIB):
            chunks.append(chunk)
    except OSError as error:
        assert error.errno == errno.ESTALE
        return b"".join(chunks), True
    return b"".join(chunks), False


def test_an_object_replaced_or_deleted_during_a_read_never_gives_a_mix(bucket, mount):
    old, new = noise(24 * MIB, seed=1), noise(24 * MIB, seed=2)
    root = mount().path
    changes = {"replaced": lambda name: bucket.put(name, new), "deleted": bucket.delete}
    for name, change in changes.items():
        bucket.put(name, old)
        with opened(root / name) as fd:
            head = os.read(fd, MIB)
            change(name)
            rest, stale = read_on_until_stale(fd)
        assert digest(head + rest) == digest(old[:len(head + rest)] if stale else old)


def test_an_old_handle_does_not_see_what_a_new_one_reads(bucket, mount):
    old, new = noise(4 * MIB, seed=1), noise(4 * MIB, seed=2)
    bucket.put("f", old)
    file = mount("--metadata-cache-ttl-secs=0").path / "f"
    with opened(file) as fd:
        head = os.read(fd, 4 * KIB)
        bucket.put("f", new)
        assert digest(file.read_bytes()) == digest(new)
        rest, stale = read_on_until_stale(fd)
    assert digest(head + rest) == digest(old[:len(head + rest)] if stale else old)


def test_a_real_tree_and_a_real_file_are_identical(bucket, mount):
    headers, program = "/usr/include/linux", os.path.realpath(sys.executable)
    bucket.load(headers, prefix="include/")
    bucket.load(program, prefix="bin/")
    root = mount().path
    subprocess.run(["diff", "-r", headers, root / "include"], check=True)
    subprocess.run(["cmp", program, root / "bin" / os.path.basename(program)], check=True)
