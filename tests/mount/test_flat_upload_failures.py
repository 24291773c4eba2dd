"""Changes to a flat bucket through lost replies, corruption and the limit on writes."""

import errno
import os

import pytest
from support import KIB, MIB, digest, fails_with, noise, opened
from writing import LARGE, TIGHT, append, contents, shell

pytestmark = pytest.mark.kinds("flat")

RESUMABLE = "--parallel-uploads=false"


@pytest.mark.kinds("flat")
def test_thirty_appends_at_one_write_a_second(emulator, bucket, mount):
    lines = [b"line %d\n" % index for index in range(30)]
    file = mount(timeout=110).path / "log"
    emulator.configure(write_rate=1)
    for line in lines:
        append(file, line)
    assert bucket.get("log") == b"".join(lines)


@pytest.mark.parametrize("op, script, expected", [
    ("upload", "printf new > g; mkdir d", {"f": b"old", "g": b"new", "d/": b""}),
    ("upload", "printf +tail >> f", {"f": b"old+tail"}),
    ("rewrite", "cp f g", {"f": b"old", "g": b"old"}),
    ("move", "mv f g", {"g": b"old"}),
    ("patch", "chmod 600 f", {"f": b"old"}),
    ("delete", "rm f", {}),
], ids=["create", "append", "copy", "move", "patch", "delete"])
def test_a_lost_reply_neither_fails_nor_repeats(emulator, bucket, mount, op, script, expected):
    bucket.put("f", b"old")
    mounted = mount()
    emulator.configure(idempotency=False)
    emulator.add_fault("lose_reply", op=op)
    shell(mounted.path, script)
    assert mounted.unmount() == 0
    assert emulator.counters().requests[op] >= 1
    assert contents(bucket) == expected


@pytest.mark.parametrize("op", ["upload", "compose"])
@pytest.mark.parametrize("base", [0, 2 * MIB], ids=["new", "append"])
def test_a_lost_reply_to_a_part_or_a_compose(emulator, bucket, mount, op, base):
    data = noise(LARGE)
    if base:
        bucket.put("f", data[:base])
    mounted = mount(TIGHT)
    emulator.configure(idempotency=False)
    emulator.add_fault("lose_reply", op=op)
    append(mounted.path / "f", data[base:])
    assert mounted.unmount() == 0
    assert emulator.counters().requests["compose"] >= 1
    assert bucket.names() == ["f"]
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.parametrize("size", [KIB, LARGE], ids=["small", "parts"])
def test_an_upload_is_retried_through_faults(emulator, bucket, mount, size):
    data = noise(size)
    file = mount(TIGHT).path / "f"
    for kind, details in (("status", {"status": 503}), ("reset", {}), ("cut", {"after": 100})):
        emulator.add_fault(kind, op="upload", **details)
    file.write_bytes(data)
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.parametrize("kind, details", [
    ("keep", {"after": 300 * KIB}),
    ("cut", {"after": 300 * KIB}),
    ("status", {"status": 410}),
    ("lose_reply", {"times": 4}),
], ids=["keep", "cut", "expired", "lose_reply"])
def test_a_resumable_upload_resumes(emulator, bucket, mount, kind, details):
    data = noise(LARGE)
    file = mount(TIGHT, RESUMABLE).path / "f"
    emulator.add_fault(kind, op="resumable_chunk", **details)
    file.write_bytes(data)
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.parametrize("op, size, flags", [
    ("upload", KIB, []),
    ("upload", LARGE, []),
    ("resumable_chunk", LARGE, [RESUMABLE]),
], ids=["small", "parts", "resumable"])
def test_a_bit_flipped_on_the_way_up_is_never_stored(emulator, bucket, mount, op, size, flags):
    data = noise(size)
    file = mount(TIGHT, *flags).path / "f"
    file.with_name("sample").write_bytes(b"")  # Or the fault would meet an empty trial object.
    emulator.add_fault("flip", op=op, after=100)
    file.write_bytes(data)
    assert emulator.counters().bytes_up > size
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.parametrize("size, kept", [(4 * KIB, 4 * KIB), (MIB, 3000), (3 * MIB, 3 * MIB)])
def test_a_bit_flipped_in_what_an_edit_keeps_is_fetched_again(emulator, bucket, mount, size, kept):
    old = noise(size)
    bucket.put("f", old)
    with opened(mount().path / "f", os.O_WRONLY) as fd:
        os.write(fd, b"new")
        os.ftruncate(fd, kept)
        emulator.add_fault("flip", op="read", after=100)
    assert emulator.counters().requests["read"] == 2
    assert digest(bucket.get("f")) == digest(b"new" + old[3:kept])


@pytest.mark.parametrize("flags", [[], [RESUMABLE]], ids=["parts", "resumable"])
def test_a_bit_flipped_in_what_a_large_edit_keeps_fails_the_commit(emulator, bucket, mount, flags):
    old = noise(LARGE)
    bucket.put("f", old)
    fd = os.open(mount(TIGHT, *flags).path / "f", os.O_WRONLY)
    os.write(fd, b"new")
    emulator.add_fault("flip", op="read", after=100)
    with fails_with(errno.EIO):
        os.fsync(fd)
    with fails_with(errno.EIO):
        os.close(fd)
    assert digest(bucket.get("f")) == digest(old)


def test_a_held_object_gives_eperm(bucket, mount):
    bucket.put("f", b"held", temporaryHold=True)
    file = mount().path / "f"
    with fails_with(errno.EPERM):
        os.unlink(file)
    with fails_with(errno.EPERM):
        file.write_bytes(b"new")
    assert bucket.get("f") == b"held"
