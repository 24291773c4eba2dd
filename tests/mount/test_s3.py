"""What is particular to S3: forms of attributes, multipart uploads, and servers that differ."""

import errno
import fcntl
import os
import stat
import subprocess
from contextlib import nullcontext

import pytest

from harness.mount import default_binary, isolated_environment, release_binary
from harness.disk import Disk
from harness.process import wait_until
from support import MIB, digest, fails_with, listing, noise, opened, settled_counters
from writing import visible

pytestmark = pytest.mark.kinds("s3")
LARGE = noise(27 * MIB)
IGNORED = ["put_if_none_match", "put_if_match", "complete_conditions", "copy_conditions",
           "delete_if_match", "checksums"]


def warmed_up(mounted, emulator):
    """Past the probe of the server."""
    (mounted.path / "first").touch()
    (mounted.path / "first").unlink()
    emulator.reset_counters()
    return mounted.path


def test_attributes_are_stored_as_s3fs_and_rclone_read_them(bucket, mount):
    root = mount().path
    (root / "f").write_text("x")
    os.chown(root / "f", 12, 34)
    os.chmod(root / "f", 0o4750)
    os.utime(root / "f", ns=(1_500_000_000, -2_250_000_000))
    os.symlink("some/where", root / "link")
    os.mkdir(root / "d", 0o700)
    stored = bucket.stat("f")["metadata"]
    assert [stored[key] for key in ("mode", "uid", "gid", "atime", "mtime")] == [
        "0104750", "12", "34", "1.500000000", "-2.250000000"]
    assert bucket.stat("link")["metadata"]["mode"] == "0120777"
    assert bucket.get("link") == b"some/where"
    root = mount().path
    assert {entry.name: entry.is_symlink() for entry in os.scandir(root)} == {
        "d": False, "f": False, "link": True}
    seen = (root / "f").stat()
    assert (seen.st_mode, seen.st_uid, seen.st_gid, seen.st_mtime_ns) == (
        0o104750, 12, 34, -2_250_000_000)
    assert os.readlink(root / "link") == "some/where"
    assert (root / "d").stat().st_mode == 0o40700


@pytest.mark.parametrize("name, text, mode", [
    ("f", "33184", 0o100640), ("f", "100640", 0o100640), ("f", "0100640", 0o100640),
    ("f", "nonsense", 0o100644), ("f", "41471", 0o120777), ("d/", "16832", 0o40700),
    ("d/", "41777", 0o41777), ("d/", "488", 0o40750)])
def test_the_modes_of_other_tools_are_understood(bucket, mount, name, text, mode):
    bucket.put(name, b"x" * (name == "f"), {"mode": text, "mtime": "1700000000.5"})
    seen = os.lstat(mount().path / name)
    assert (seen.st_mode, seen.st_mtime) == (mode, 1700000000.5)


def test_any_xattr_survives_as_a_header(bucket, mount):
    values = {"user.plain": b"a b", "user.Capital": b"x", "user.mode": b"mine", "user.empty": b"",
              "user.accent": "caf\u00e9".encode(), "user.edges": b" a  b ", "user.word": b"=?x?="}
    root = mount().path
    (root / "f").touch()
    for name, value in values.items():
        os.setxattr(root / "f", name, value)
    with fails_with(errno.ENOSPC):
        os.setxattr(root / "f", "user.long", b"x" * 2000)
    path = mount().path / "f"
    assert {name: os.getxattr(path, name) for name in os.listxattr(path)} == values


def test_names_stay_text(bucket, mount):
    names = ["a+b c", "a%2Fb", "a?b=c&d#", "<&>", "caf\u00e9", "tab\there", "line\nbreak"]
    root = mount().path
    for name in names:
        (root / "old").write_text(name)
        os.rename(root / "old", root / name)
    assert visible(bucket) == listing(mount().path) == sorted(names)


def test_find_pays_no_request_for_a_file_and_ls_l_asks_side_by_side(emulator, bucket, mount):
    bucket.put_many({f"d/{index:03}": b"x" for index in range(200)})
    bucket.put("d/100", b"x", {"mode": "0100600"})
    root = mount().path
    found = subprocess.check_output(["find", ".", "-type", "f"], cwd=root, timeout=30)
    assert len(found.split()) == 200 and emulator.counters().requests["stat"] <= 3
    emulator.configure(latency_ms=20)
    emulator.reset_counters()
    assert b"-rw------- " in subprocess.check_output(["ls", "-l", "d"], cwd=root, timeout=30)
    counters = settled_counters(emulator)
    assert counters.peak_in_flight["stat"] >= 16 and counters.requests["stat"] <= 203


def test_a_long_listing_goes_in_ranges(emulator, bucket, mount):
    names = [f"{index:05}" for index in range(3000)]
    bucket.put_many({name + "/f" * (index % 7 == 0): b"" for index, name in enumerate(names)})
    emulator.configure(page_size=100, latency_ms=20)
    assert listing(mount().path) == names
    assert emulator.counters().peak_in_flight["list"] > 3


@pytest.mark.parametrize("flags", [[], ["--s3-part-size-mb=5"]])
def test_a_large_file_goes_up_in_parts_with_a_checksum_and_no_copy(emulator, bucket, mount, flags):
    emulator.configure(s3_equal_parts=bool(flags))
    root = warmed_up(mount(*flags), emulator)
    (root / "f").write_bytes(LARGE)
    requests = emulator.counters().requests
    assert requests["multipart_part"] == (6 if flags else 4) and requests["rewrite"] == 0
    other = mount().path / "f"
    assert other.stat().st_mtime_ns == (root / "f").stat().st_mtime_ns
    assert digest(other.read_bytes()) == digest(LARGE)
    assert os.getxattr(other, "user.gcsfuse.crc32c").decode() == bucket.stat("f")["crc32c"]


@pytest.mark.parametrize("offset", [len(LARGE), 9 * MIB, 0])
def test_an_append_or_an_edit_copies_the_rest_on_the_server(emulator, bucket, mount, offset):
    bucket.put("f", LARGE)
    root = warmed_up(mount(), emulator)
    with opened(root / "f", os.O_WRONLY) as fd:
        os.pwrite(fd, b"new", offset)
    assert emulator.counters().bytes_up <= 12 * MIB
    assert digest(bucket.get("f")) == digest(LARGE[:offset] + b"new" + LARGE[offset + 3:])


def test_a_file_beyond_the_limit_of_one_copy_is_renamed(emulator, bucket, mount):
    bucket.put("f", LARGE, {"colour": "red"})
    emulator.configure(s3_copy_limit=MIB)
    root = mount().path
    os.rename(root / "f", root / "g")
    assert visible(bucket) == ["g"] and bucket.stat("g")["metadata"]["colour"] == "red"
    assert digest((root / "g").read_bytes()) == digest(LARGE)


def test_a_reader_outlasts_a_chmod_that_changes_the_etag(bucket, mount):
    root = mount().path
    (root / "f").write_bytes(LARGE)
    with opened(root / "f", os.O_RDONLY | os.O_DIRECT) as fd:
        os.chmod(root / "f", 0o600)
        assert os.pread(fd, 9, 20 * MIB) == LARGE[20 * MIB:][:9]


def test_a_write_far_beyond_the_temp_dir_and_the_memory_limit(bucket, mount):
    with Disk(16 * MIB) as disk:
        with mount("--memory-limit=64", f"--temp-dir={disk.path}",
                   binary=release_binary()) as mounted:
            with open(mounted.path / "f", "wb") as file:
                file.writelines([LARGE] * 6)
            assert mounted.peak_rss() <= 64 * MIB
    assert digest(bucket.get("f")) == digest(LARGE * 6)


@pytest.mark.parametrize("kind, details", [
    ("error_in_200", {}), ("lose_reply", {}), ("status", {"status": 409})])
def test_a_completion_survives(emulator, bucket, mount, kind, details):
    root = warmed_up(mount(), emulator)
    emulator.add_fault(kind, op="multipart_complete", **details)
    (root / "f").write_bytes(LARGE)
    assert digest(bucket.get("f")) == digest(LARGE)
    wait_until(lambda: (bucket.names(), bucket.uploads()) == (["f"], []), "the clean-up")


def test_an_error_inside_a_copy_s_success_is_not_a_success(emulator, bucket, mount):
    bucket.put("f", b"x")
    root = warmed_up(mount(), emulator)
    emulator.add_fault("error_in_200", op="rewrite")
    os.rename(root / "f", root / "g")
    assert bucket.names() == ["g"]


def test_the_upload_of_a_dead_mount_is_aborted_after_a_week(emulator, bucket, mount):
    doomed = mount()
    fd = os.open(doomed.path / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, LARGE)
    doomed.kill()
    with pytest.raises(OSError):
        os.close(fd)
    assert len(bucket.uploads()) == 1
    bucket.age(8 * 24 * 3600)
    (mount().path / "g").touch()
    wait_until(lambda: (bucket.names(), bucket.uploads()) == (["g"], []), "the collection")


def check(emulator, tmp_path, *flags):
    command = [default_binary(), "--check", "--anonymous-access", *flags,
               f"--custom-endpoint={emulator.url}", "s3a://test-bucket"]
    return subprocess.run(command, env=isolated_environment(tmp_path), capture_output=True,
                          text=True, timeout=30)


def test_a_server_that_ignores_conditions_is_found_out_and_asked_first(
    emulator, bucket, mount, mount_error, tmp_path
):
    assert "honours every condition" in check(emulator, tmp_path).stdout
    emulator.configure(s3_ignores=IGNORED)
    bucket.put_many({"f": b"old", "g": b"old"})
    mounted = mount()
    with fails_with(errno.ESTALE), opened(mounted.path / "f", os.O_WRONLY) as fd:
        bucket.put("f", b"theirs")
        os.write(fd, b"ours")
    assert bucket.get("f") == b"theirs"
    with fails_with(errno.EPERM):
        os.link(mounted.path / "g", mounted.path / "h")
    emulator.add_fault("flip", op="upload", after=1)
    (mounted.path / "checked").write_text("by MD5")
    assert bucket.get("checked") == b"by MD5"
    assert mounted.log().count("not seen to honour") == 7
    assert check(emulator, tmp_path).stdout.count("at the same moment") == 6
    assert "would not be safe" in mount_error("--shared-locks")


def test_link_uploads_where_a_copy_would_not_be_safe(emulator, bucket, mount):
    emulator.configure(s3_ignores=["copy_conditions"])
    bucket.put("f", b"x")
    root = warmed_up(mount(), emulator)
    os.link(root / "f", root / "g")
    assert bucket.get("g") == b"x" and emulator.counters().requests["rewrite"] == 0


def test_locks_bind_two_mounts(bucket, mount):
    bucket.put("f", b"")
    with opened(mount("--shared-locks").path / "f") as a:
        with opened(mount("--shared-locks").path / "f") as b:
            fcntl.flock(a, fcntl.LOCK_EX)
            with fails_with(errno.EAGAIN):
                fcntl.flock(b, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(a, fcntl.LOCK_UN)
            fcntl.flock(b, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_keys_that_may_only_read_fail_in_the_shell(emulator, bucket, mount):
    emulator.configure(identity="viewer")
    bucket.put("f", b"x")
    root = mount().path
    assert stat.S_ISREG((root / "f").stat().st_mode)
    assert subprocess.run("echo x > new", shell=True, cwd=root, timeout=30).returncode != 0


@pytest.mark.parametrize("status, error", [(403, None), (400, errno.EIO)])
def test_a_marker_that_can_be_listed_and_not_read_ends_the_lookup(emulator, bucket, mount, status,
                                                                  error):
    bucket.put_many({"d/": b"", "d/f": b"x"})
    root = mount().path
    emulator.add_fault("status", op="stat", name="^d/$", status=status, times=None)
    with fails_with(error) if error else nullcontext():
        assert (root / "d/f").read_bytes() == b"x"
    assert emulator.counters().total < 15


def test_a_symlink_that_takes_a_known_name_is_listed_as_one(mount):
    here, there = mount().path, mount("--metadata-cache-ttl-secs=0").path
    (here / "f").write_text("a file")
    assert (there / "f").is_file()
    (here / "f").unlink()
    os.symlink("elsewhere", here / "f")
    assert [entry.is_symlink() for entry in os.scandir(there)] == [True]


def test_a_file_that_is_fetched_ahead_of_its_lookup_is_checked_too(emulator, bucket, mount):
    files = {f"d/{index:02}": noise(5000, index) for index in range(40)}
    bucket.put_many(files)
    root = mount("--metadata-cache-ttl-secs=0").path
    for name in files:
        emulator.add_fault("flip", op="read", name=f"^{name}$", after=2)
    assert {f"d/{name}": (root / "d" / name).read_bytes() for name in listing(root / "d")} == files


def test_a_saved_draft_is_uploaded_by_recover(emulator, bucket, mount, tmp_path):
    root = warmed_up(mount(f"--temp-dir={tmp_path}"), emulator)
    emulator.add_fault("status", op="upload", name="^f$", status=403)
    with fails_with(errno.EACCES):
        (root / "f").write_text("kept")

    def recover(*words):
        command = [default_binary(), "recover", *words, f"--temp-dir={tmp_path}"]
        return subprocess.check_output([*command, "--anonymous-access"], text=True, timeout=30,
                                       env=isolated_environment(tmp_path))

    wait_until(lambda: "s3://test-bucket/f" in recover(), "the draft to be saved")
    recover("upload", recover().split()[0])
    assert bucket.get("f") == b"kept"
