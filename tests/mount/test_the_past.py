"""--as-of, `gcsfuse versions` and `gcsfuse restore`."""

import errno
import mmap
import os
import re
import time
from datetime import datetime, timezone

import pytest

from commands import complaint, report, run
from harness.bucket import Bucket
from harness.mount import release_binary
from journaling import files_of, files_under
from support import MIB, fails_with, listing, noise, opened, settled_counters
from writing import TIGHT

pytestmark = pytest.mark.kinds("flat", "s3")
THEN = {"kept": b"kept", "changed": b"old", "d/deleted": b"deleted", "gone/deep/f": b"f"}
LATER = {"changed": b"new", "d/later": b"", "later/f": b"", "kept2": b""}
DAY = 86400


@pytest.fixture
def bucket(emulator, bucket_kind):
    return Bucket(emulator, "test-bucket", bucket_kind, versioning=bucket_kind != "hns",
                  **{"soft_delete": 7 * DAY} if bucket_kind == "hns" else {})


@pytest.fixture
def history(emulator, bucket):
    """THEN is how it was from three days ago until one day ago."""
    emulator.configure(page_size=3)
    bucket.put_many({"changed": b"older", "early": b""})
    bucket.delete("early")
    bucket.put_many(THEN)
    bucket.age(2 * DAY)
    bucket.put_many(LATER)
    bucket.put("changed", b"newest")
    bucket.delete("d/deleted")
    bucket.delete("gone/deep/f")
    bucket.age(DAY)


def text_of(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()


@pytest.mark.parametrize("form", ["2d", "1D12h", "date", "rfc"])
def test_the_bucket_shows_as_it_was(emulator, history, mount, form):
    moment = text_of(time.time() - 1.5 * DAY)
    mounted = mount(f"--as-of={ {'date': moment[:10], 'rfc': moment}.get(form, form) }",
                    env={"TZ": "UTC"})
    assert files_under(mounted.path) == THEN
    assert listing(mounted.path) == ["changed", "d", "gone", "kept"]
    for name in ("later", "early", "d/later"):
        assert not (mounted.path / name).exists()
    with fails_with(errno.EROFS):
        (mounted.path / "new").touch()
    emulator.reset_counters()
    assert files_under(mounted.path) == THEN and settled_counters(emulator).total == 0


def test_cold_lookups_see_the_past(history, mount):
    path = mount("--as-of=2d", "--disable-guessing").path
    assert {name: (path / name).read_bytes() for name in THEN} == THEN
    assert not any((path / name).exists() for name in ("later", "early", "d/later", "kept2"))


def test_now_is_fixed_and_can_be_repeated(bucket, mount):
    data = noise(20 * MIB)
    bucket.put_many({"set/weights": data, "set/unread": b"old"})
    mounted = mount("--as-of=now", "--supervise")
    with (opened(mounted.path / "set/weights") as fd,
          mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapped):
        bucket.put_many({"set/weights": b"replaced", "set/unread": b"new", "set/added": b""})
        mounted.reload()
        mounted.crash()
        assert mapped[:] == data
    [instant] = set(re.findall(r"as of ([^\"]+)", mounted.log()))
    for path in (mounted.path, mount(f"--as-of={instant}").path):
        assert files_under(path / "set") == {"weights": data, "unread": b"old"}


def test_refusals(emulator, bucket, mount_error):
    assert "future" in mount_error(f"--as-of={text_of(time.time() + 60)}")
    assert "such as 2d" in mount_error("--as-of=yesterday")
    assert "read-only" in mount_error("--as-of=1h", "--write-back=/nonexistent/journal")
    emulator.configure(identity="admin")
    emulator.create_bucket("plain", bucket.kind)
    assert "versioning" in mount_error("--as-of=now", source="plain")


@pytest.mark.kinds("flat")
def test_a_role_that_cannot_see_the_setting_is_warned(history, mount):
    assert "Cannot tell whether test-bucket has versioning" in mount("--as-of=2d").log()


def test_many_versions_of_a_name_stay_within_the_memory_limit(bucket, mount):
    for index in range(2500):
        bucket.put("f", b"%d" % index)
    bucket.age(DAY)
    mounted = mount(TIGHT, "--as-of=1h", binary=release_binary())
    assert files_under(mounted.path) == {"f": b"2499"}
    assert len(report("versions", mounted.path / "f")["versions"]) == 2500
    assert mounted.peak_rss() <= 32 * MIB


@pytest.mark.kinds("flat", "hns", "s3")
def test_a_generation_is_listed_and_brought_back(bucket, history, mount):
    path = mount().path
    versions = report("versions", path / "changed")["versions"]
    past = "soft-deleted" if bucket.kind == "hns" else "noncurrent"
    assert [(each["size"], each["state"]) for each in versions] == [
        (6, "live"), (3, past), (3, past), (5, past)]
    assert len(run("versions", path / "changed").stdout.splitlines()) == 5
    assert (path / "changed").read_bytes() == b"newest" and not (path / "gone/deep/f").exists()
    assert "--generation" in complaint("restore", path / "changed")
    report("restore", path / "changed", "--generation", versions[-1]["generation"])
    report("restore", path / "gone/deep/f")
    assert (path / "changed").read_bytes() == b"older"
    assert (path / "gone/deep/f").read_bytes() == b"f"
    assert len(report("versions", path / "changed")["versions"]) == 5
    assert "no such version" in complaint("restore", path / "changed", "--generation=1")
    assert "No such file" in complaint("versions", path / "never")


@pytest.mark.kinds("flat", "hns", "s3")
def test_a_tree_is_restored_and_nothing_is_deleted(bucket, history, mount):
    path = mount().path
    before = files_of(bucket)
    plan = report("restore", path, "--as-of=2d", "--dry-run")["restored"]
    assert [os.path.relpath(each["path"], path) for each in plan] == [
        "changed", "d/deleted", "gone/deep/f"]
    assert files_of(bucket) == before
    assert len(report("restore", path / "gone", "--as-of=2d")["restored"]) == 1
    assert len(report("restore", path, "--as-of=2d")["restored"]) == 2
    assert files_under(path) == LATER | THEN == files_of(bucket)
    assert report("restore", path, "--as-of=2d")["restored"] == []
    assert "read-only" in complaint("restore", mount("-o", "ro").path, "--as-of=2d")


@pytest.mark.kinds("flat")
def test_a_restore_is_conditional(emulator, bucket, history, mount):
    path = mount().path
    emulator.add_fault("status", op="rewrite", status=412)
    assert "another client" in complaint("restore", path / "changed", "--as-of=2d")
    [asked] = [each for each in emulator.requests() if each["op"] == "rewrite"]
    assert asked["query"]["ifGenerationMatch"] == bucket.stat("changed")["generation"]
