"""`gcsfuse --check` reports, and mounts and changes nothing."""

import subprocess

import pytest
from harness.mount import CLOSED_PORT, default_binary, isolated_environment

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def check(emulator, tmp_path):
    def run(bucket, *flags, anonymous=True, wrapper=()):
        command = [*wrapper, default_binary(), "--check", f"--custom-endpoint={emulator.url}"]
        command += [f"--grpc-endpoint={emulator.grpc_url}"]
        command += ["--anonymous-access"] if anonymous else []
        done = subprocess.run(
            [*command, *flags, bucket],
            env=isolated_environment(tmp_path / "home"),
            capture_output=True,
            text=True,
            timeout=30,
        )
        return done.returncode, done.stdout

    return run


def lines_of(report, verdict):
    return [line for line in report.splitlines() if line.startswith(verdict)]


@pytest.mark.parametrize(
    "kind, word", [("flat", "flat"), ("hns", "hierarchical"), ("rapid", "Rapid")]
)
def test_a_healthy_bucket(emulator, check, kind, word):
    emulator.create_bucket("healthy", kind=kind)
    status, report = check("healthy")
    assert status == 0
    assert lines_of(report, "ok") == report.splitlines()
    assert f"is a {word} bucket" in report and "may create files" in report
    assert all(each["method"] == "GET" or each["op"] == "layout" for each in emulator.requests())


@pytest.mark.parametrize(
    "denied, verdict, status, permission",
    [("upload", "note", 0, "storage.objects.create"), ("read", "PROBLEM", 1, "objects.get")],
)
def test_a_lacking_permission_is_named(emulator, check, denied, verdict, status, permission):
    emulator.create_bucket("limited", deny=[denied])
    outcome, report = check("limited")
    [line] = lines_of(report, verdict)
    assert outcome == status
    assert permission in line and "roles/" in line


def test_a_missing_bucket(check):
    status, report = check("absent")
    [line] = lines_of(report, "PROBLEM")
    assert status == 1 and "does not exist" in line


def test_a_rapid_bucket_whose_grpc_service_is_out_of_reach(emulator, check):
    emulator.create_bucket("rapid", kind="rapid")
    status, report = check("rapid", f"--grpc-endpoint=http://{CLOSED_PORT}")
    [line] = lines_of(report, "PROBLEM")
    assert status == 1 and "--grpc-endpoint" in line


def test_a_missing_mount_point(bucket, check, tmp_path):
    status, report = check(tmp_path / "absent", bucket.name)
    [line] = lines_of(report, "PROBLEM")
    assert status == 1 and "mkdir" in line


def test_no_credentials(bucket, check):
    status, report = check(bucket.name, anonymous=False)
    [line] = lines_of(report, "PROBLEM")
    assert status == 1 and "--key-file" in line


def test_no_fuse_device(bucket, check):
    with_empty_dev = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    with_empty_dev += ['mount -t tmpfs none /dev && exec "$@"', "sh"]
    status, report = check(bucket.name, wrapper=with_empty_dev)
    [line] = lines_of(report, "PROBLEM")
    assert status == 1 and "/dev/fuse" in line


def test_ignored_flags_are_listed(bucket, check):
    status, report = check(bucket.name, "--enable-new-reader=false")
    [line] = lines_of(report, "note")
    assert status == 0 and "--enable-new-reader" in line
