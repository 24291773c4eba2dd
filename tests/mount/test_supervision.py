"""Starting before the world is ready, and keeping systemd and the CSI driver informed."""

import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.credentials import TokenServer
from harness.mount import CLOSED_PORT, ROOT, default_binary
from harness.process import wait_until

pytestmark = pytest.mark.kinds("flat")


def logged(log, words):
    wait_until(lambda: log.exists() and words in log.read_text(), words, 20)


@pytest.mark.parametrize("flag", ["--mount-timeout=30s", "--enable-mount-retries"])
def test_a_metadata_server_that_is_late(mount, tmp_path, flag):
    server = TokenServer()
    server.socket.close()
    server.socket = socket.socket()
    server.socket.bind(server.server_address)  # refuses connections until it listens
    options = {"anonymous": False, "env": {"GCE_METADATA_HOST": server.host}}
    with ThreadPoolExecutor() as pool:
        mounting = pool.submit(mount, flag, "--log-file", tmp_path / "log", **options)
        logged(tmp_path / "log", "no metadata server")
        server.server_activate()
        with server:
            assert mounting.result().unmount() == 0
    assert server.requests == ["metadata"]


def test_a_server_that_starts_after_the_mount_command(mount, tmp_path):
    with socket.socket() as placeholder, ThreadPoolExecutor() as pool:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        port = placeholder.getsockname()[1]
        flags = "--log-file", tmp_path / "log", "--log-severity=trace"
        mounting = pool.submit(mount, *flags, url=f"http://127.0.0.1:{port}", foreground=False)
        logged(tmp_path / "log", "connect")
        command = [ROOT / "tests/emulator/run", f"--port={port}", "--bucket=test-bucket"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                assert mounting.result().unmount() == 0
            finally:
                server.kill()


def test_a_server_that_recovers_in_time(emulator, mount):
    emulator.add_fault("status", status=503, times=6)
    assert mount("--mount-timeout=20s").is_mounted()


def test_a_server_that_never_appears(mount_error):
    line = mount_error("--mount-timeout=200ms", url=f"http://{CLOSED_PORT}", foreground=False)
    assert "gave up after 0.2 s: cannot reach" in line


def test_a_metadata_server_that_never_appears(mount_error):
    line = mount_error("--mount-timeout=200ms", anonymous=False)
    assert "gave up after 0.2 s: found no credentials" in line


def test_a_missing_bucket_is_waited_for_only_on_request(mount_error):
    assert "gave up" not in mount_error("--mount-timeout=20s", source="absent")
    assert "gave up" in mount_error("--mount-timeout=1s", "--enable-mount-retries", source="absent")


@pytest.mark.parametrize("http, status", [(403, 7), (404, 5)])
def test_the_status_pipe_tells_of_each_failure_and_the_success(
    emulator, mount, tmp_path, http, status
):
    os.mkfifo(tmp_path / "pipe")
    emulator.add_fault("status", status=http, times=None)
    options = {"env": {"GCSFUSE_STATUS_FD": "7"}}
    options["wrapper"] = ["sh", "-c", 'exec "$@" 7>"$0"', tmp_path / "pipe"]
    with ThreadPoolExecutor() as pool:
        mounting = pool.submit(mount, "--enable-mount-retries", **options)
        with open(tmp_path / "pipe") as pipe:
            first = json.loads(pipe.readline())
            emulator.clear_faults()
            assert mounting.result().unmount() == 0
            last = json.loads(pipe.readlines()[-1])
    assert first["status"] == status and "test-bucket" in first["error"]
    assert last == {"status": 0, "error": ""}


@pytest.mark.parametrize("fd", ["1", "99", "three"])
def test_a_status_descriptor_that_is_no_pipe(mount, fd):
    assert "not a writable pipe" in mount(env={"GCSFUSE_STATUS_FD": fd}).log()


def test_a_mount_descriptor_that_is_not_fuse(mount_error):
    wrapper = ["bash", "-c", 'exec "${@:1:$#-1}" /dev/fd/0', "bash"]
    assert "/dev/fd/0 is not an open /dev/fuse" in mount_error(wrapper=wrapper)


def test_a_detached_daemons_stderr_goes_beside_its_log(mount, tmp_path):
    mounted = mount("--log-file", tmp_path / "log", foreground=False)
    assert os.readlink(f"/proc/{mounted.pid}/fd/2") == str(tmp_path / "log.stderr")


def test_a_signal_unmounts_a_path_given_as_a_symlink(mount, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    wrapper = ["bash", "-c", 'exec "${@:1:$#-1}" "$0"', tmp_path / "link"]
    mounted = mount(path=tmp_path / "real", wrapper=wrapper)
    os.kill(mounted.pid, signal.SIGTERM)
    assert mounted.wait() == 0 and not mounted.is_mounted()


def test_systemd_hears_of_readiness_life_and_stopping(mount, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "s"))
        systemd.settimeout(10)
        mounted = mount(env={"NOTIFY_SOCKET": str(tmp_path / "s"), "WATCHDOG_USEC": "400000"})
        messages = (systemd.recv(4096).split(b"\n")[0] for _ in range(50))
        assert b"READY=1" in messages
        assert [next(messages), next(messages)] == [b"WATCHDOG=1"] * 2
        os.kill(mounted.pid, signal.SIGTERM)
        assert b"STOPPING=1" in messages
        assert mounted.wait() == 0


def test_systemd_accepts_the_units(tmp_path):
    names = {"gcsfuse@.service": "gcsfuse@my-bucket.service"}
    for name in "gcsfuse@.service", "mnt-data.mount", "mnt-data.automount":
        text = (ROOT / "contrib" / name).read_text()
        text = text.replace("/usr/bin/gcsfuse", str(default_binary()))
        (tmp_path / names.get(name, name)).write_text(text)
    command = ["systemd-analyze", "verify", "--man=no", *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and str(tmp_path) not in done.stderr, done.stderr
