"""The README's flags for watching a mount work."""

import os
import re
import threading

import pytest
from harness.process import wait_until
from support import opened

pytestmark = pytest.mark.kinds("flat")

WATCH = "--log-format", "text", "--log-severity", "debug"


def work(bucket, mounted, closes):
    """Returns the messages, without what differs from run to run."""
    bucket.put("d/in", b"0123456789")
    bucket.put("old", b"data")
    path = mounted.path / "d"
    assert (path / "in").read_bytes() == b"0123456789"
    with opened(path / "out", os.O_WRONLY | os.O_CREAT) as fd:
        os.pwrite(fd, b"secret", 3)
    os.rename(path / "out", mounted.path / "100%s")
    assert not (path / "absent").exists()
    with pytest.raises(OSError):
        path.rmdir()
    with opened(mounted.path / "old", os.O_RDWR | os.O_APPEND) as fd:
        bucket.put("old", b"another client's")
        with pytest.raises(OSError):
            os.read(fd, 1)
    wait_until(lambda: mounted.log().count("last close") == closes, "the last closes")
    assert mounted.unmount() == 0
    log = mounted.log().replace(f" by pid {threading.get_native_id()}:", " by us:")
    return re.findall(r'severity=DEBUG message="(.*)"', re.sub(r" in \d+\.\d ms", "", log))


def test_debug_shows_opens_reads_writes_closes_and_failures(bucket, mount):
    messages = work(bucket, mount(*WATCH), closes=3)
    for expected in (
        r"open /d/in \(read-only\) by us: done",
        r"read /d/in \(\d+ bytes at 0\) by us: 10 bytes",
        r"last close of /d/in( by us)?: done",
        r"create /d/out by us: done",
        r"write /d/out \(6 bytes at 3\) by us: done",
        r"close /d/out by us: done",
        r"rename /d/out to /100%s by us: done",
        r"look up /d/absent by us: failed: No such file or directory",
        r"rmdir /d by us: failed: Directory not empty",
        r"open /old \(read-write, append\) by us: done",
        r"read /old \(\d+ bytes at 0\) by us: failed: Stale file handle",
        r"last close of \(gone\)/old( by us)?: done",
    ):
        assert any(re.fullmatch(expected, message) for message in messages), expected
    assert not [message for message in messages if re.match("(look up|stat) .*done", message)]
    assert "secret" not in "".join(messages)


def test_the_default_severity_shows_none_of_it(bucket, mount):
    assert work(bucket, mount("--log-format", "text"), closes=0) == []


def test_a_path_in_a_dynamic_mount_begins_with_its_bucket(bucket, mount):
    bucket.put("f", b"data")
    mounted = mount(*WATCH, source="_")
    (mounted.path / bucket.name / "f").read_bytes()
    assert f"open /{bucket.name}/f (read-only)" in mounted.log()
