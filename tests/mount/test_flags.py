"""Each flag has its effect on a mount."""

import errno
import json
import re
import subprocess

import pytest
from harness.mount import default_binary, isolated_environment
from harness.process import wait_until
from support import fails_with, listing

MOUNTED = "File system has been successfully mounted."


@pytest.fixture
def output_of(tmp_path):
    environment = isolated_environment(tmp_path / "home")
    return lambda flag: subprocess.check_output(
        [default_binary(), flag], env=environment, text=True, timeout=10
    )


def line_announcing_the_mount(read_log):
    wait_until(lambda: MOUNTED in read_log(), "the mount to be logged")
    return next(line for line in read_log().splitlines() if MOUNTED in line)


def test_version(output_of):
    assert re.fullmatch(r"gcsfuse version \d+\.\d+\.\d+.*\n", output_of("--version"))


def test_help_describes_the_flags(output_of):
    described = set(re.findall(r"--[\w-]+", output_of("--help")))
    assert {"--foreground", "--key-file", "--memory-limit", "--only-dir"} <= described


@pytest.mark.parametrize("suffix", ["/", "/storage/v1", "/storage/v1/"])
@pytest.mark.kinds("flat")
def test_spellings_of_the_endpoint(emulator, bucket, mount, suffix):
    bucket.put("f", b"data")
    assert (mount(url=emulator.url + suffix).path / "f").read_bytes() == b"data"


@pytest.mark.parametrize(
    "source, flags",
    [
        ("{}", ["--only-dir=a/b"]),
        ("{}", ["-only-dir", "/a/./c/../b/"]),
        ("gs://{}/a/b", []),
        ("gs://{}/a/b/", []),
    ],
)
def test_a_prefix_as_the_root(bucket, mount, source, flags):
    bucket.put_many({"a/b/": b"", "a/b/d/f": b"data", "a/bc": b"", "outside": b""})
    root = mount(*flags, source=source.format(bucket.name)).path
    assert not (root / "outside").exists()
    assert (root / "d/f").read_bytes() == b"data"
    assert listing(root) == ["d"]


@pytest.mark.kinds("flat")
def test_implicit_dirs_can_be_turned_off(bucket, mount):
    bucket.put_many({"implied/f": b"", "marked/": b"", "marked/f": b""})
    root = mount("--implicit-dirs=false").path
    with fails_with(errno.ENOENT):
        (root / "implied").stat()
    assert listing(root) == ["marked"]
    assert listing(root / "marked") == ["f"]


def test_billing_project_opens_a_requester_pays_bucket(emulator, mount):
    emulator.create_bucket("paid", requester_pays=True)
    emulator.put("paid", "d/f", b"data")
    root = mount("--billing-project=my-project", source="paid").path
    assert (root / "d/f").read_bytes() == b"data"
    assert listing(root) == ["d"]
    billed = {
        request["query"].get("userProject") or request["headers"].get("X-Goog-User-Project")
        for request in emulator.requests()
    }
    assert billed == {"my-project"}


def test_anonymous_access_sends_no_credentials(emulator, mount):
    assert listing(mount().path) == []
    headers = {name.lower() for request in emulator.requests() for name in request["headers"]}
    assert "user-agent" in headers and "authorization" not in headers


def test_the_mount_table_entry_is_that_of_gcsfuse(bucket, mount):
    source, _, kind, options, *_ = mount().table_entry()
    assert (source, kind) == (bucket.name, "fuse.gcsfuse")
    assert {"nosuid", "nodev", "default_permissions"} <= set(options.split(","))


def test_mount_options_reach_the_kernel(mount):
    options = mount("-o", "ro,noexec", "--o=noatime").table_entry()[3]
    assert {"ro", "noexec", "noatime"} <= set(options.split(","))


def test_logs_are_json_by_default(bucket, mount):
    record = json.loads(line_announcing_the_mount(mount().log))
    assert (record["severity"], record["message"]) == ("INFO", MOUNTED)
    assert set(record["timestamp"]) == {"seconds", "nanos"}
    assert re.fullmatch(bucket.name + "-[0-9a-f]{8}", record["mount-id"])


def test_text_logs_are_appended_to_the_log_file(mount, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    mounted = mount("--log-file", log, "--log-format=TEXT")
    line = line_announcing_the_mount(log.read_text)
    assert re.match(r'time="\d\d/\d\d/\d{4} [\d:]{8}\.\d{6}" severity=INFO message="', line)
    assert log.read_text().startswith("earlier\n")
    assert mounted.log() == ""


@pytest.mark.parametrize("severity", ["error", "OFF"])
def test_a_high_severity_silences_a_healthy_mount(mount, severity):
    mounted = mount("--log-severity", severity)
    assert mounted.unmount() == 0
    assert mounted.log() == ""


def test_trace_logs_stay_json_whatever_the_names(bucket, mount):
    name = 'quote" %s%n \\'
    bucket.put(name, b"data")
    mounted = mount("--log-severity=trace")
    assert (mounted.path / name).read_bytes() == b"data"
    assert not (mounted.path / "line\nbreak\udcff").exists()
    assert mounted.unmount() == 0
    severities = {json.loads(line)["severity"] for line in mounted.log().splitlines()}
    assert severities & {"TRACE", "DEBUG"}
