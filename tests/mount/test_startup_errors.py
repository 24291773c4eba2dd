"""A mount that cannot start exits 1 with one line that names the cause."""

import re

import pytest

pytestmark = pytest.mark.kinds("flat")

either_mode = pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "detached"])


@either_mode
def test_a_missing_bucket(mount_error, foreground):
    line = mount_error(source="no-such-bucket", foreground=foreground)
    assert "no-such-bucket" in line
    assert re.search("not exist|not found", line)


@either_mode
def test_denied_access(emulator, bucket, mount_error, foreground):
    emulator.add_fault("status", status=403, times=None)
    line = mount_error(foreground=foreground)
    assert bucket.name in line
    assert re.search("denied|permission", line, re.IGNORECASE)


def test_anonymous_access_to_a_private_bucket(emulator, mount_error):
    emulator.configure(tokens=["secret"])
    assert re.search("credentials|anonymous", mount_error(), re.IGNORECASE)


def test_a_requester_pays_bucket_with_no_project(emulator, mount_error):
    emulator.create_bucket("paid", requester_pays=True)
    assert "--billing-project" in mount_error(source="paid")


@pytest.mark.parametrize(
    "flag",
    [
        "--no-such-flag=1",
        "--uid=me",
        "--file-mode=999",
        "--dir-mode=1777",
        "--implicit-dirs=maybe",
        "--log-severity=loud",
        "--memory-limit=31",
        "--memory-limit=99999999999999999999",
        "--metadata-cache-ttl-secs=-2",
        "--metadata-cache-negative-ttl-secs=soon",
    ],
)
def test_a_bad_flag(emulator, mount_error, flag):
    assert flag.lstrip("-").partition("=")[0] in mount_error(flag)
    assert emulator.counters().total == 0


def test_an_unknown_mount_option(mount_error):
    assert "no_such_option" in mount_error("-o", "no_such_option")


@either_mode
def test_a_missing_mount_point(mount_error, tmp_path, foreground):
    assert str(tmp_path / "absent") in mount_error(path=tmp_path / "absent", foreground=foreground)


def test_a_mount_point_that_is_a_file(mount_error, tmp_path):
    (tmp_path / "file").touch()
    assert "not a directory" in mount_error(path=tmp_path / "file").lower()


@pytest.mark.parametrize("flag", ["--temp-dir", "--log-file"])
def test_a_path_that_cannot_be_written(mount_error, tmp_path, flag):
    (tmp_path / "file").touch()
    assert str(tmp_path / "file/below") in mount_error(flag, tmp_path / "file/below")


@pytest.mark.parametrize("flag", ["--temp-dir", "--log-file"])
def test_a_path_inside_the_mount(mount_error, tmp_path, flag):
    (tmp_path / "--temp-dir").mkdir()
    assert "inside" in mount_error(flag, tmp_path / flag, path=tmp_path)


def test_no_fuse_device(mount_error):
    with_empty_dev = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    with_empty_dev += ['mount -t tmpfs none /dev && exec "$@"', "sh"]
    assert "/dev/fuse" in mount_error(wrapper=with_empty_dev)
