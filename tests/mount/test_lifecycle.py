"""Detaching, signals and unmounting."""

import os
import signal
from pathlib import Path

import pytest
from harness.process import wait_until
from support import MIB, listing, opened


def test_the_command_returns_once_the_detached_mount_is_usable(bucket, mount):
    bucket.put("f", b"data")
    mounted = mount(foreground=False)
    assert (mounted.path / "f").read_bytes() == b"data"
    assert os.readlink(f"/proc/{mounted.pid}/cwd") == "/"
    assert mounted.unmount() == 0


def test_a_detached_daemon_lets_go_of_the_callers_streams(mount):
    mounted = mount(foreground=False)
    # Otherwise `output=$(gcsfuse ...)` would wait for the unmount.
    streams = [os.readlink(f"/proc/{mounted.pid}/fd/{fd}") for fd in (0, 1, 2)]
    assert streams == ["/dev/null"] * 3


def test_a_relative_log_file_survives_detaching(mount, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert mount("--log-file=log", foreground=False).unmount() == 0
    assert "successfully mounted" in Path("log").read_text()


@pytest.mark.parametrize("foreground", [True, False], ids=["foreground", "detached"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_a_signal_unmounts(mount, number, foreground):
    mounted = mount(foreground=foreground)
    os.kill(mounted.pid, number)
    wait_until(lambda: not mounted.is_mounted(), "the unmount")
    assert mounted.wait() == 0


def test_a_busy_mount_keeps_serving_after_a_signal(bucket, mount):
    bucket.put("f", b"data")
    mounted = mount()
    with opened(mounted.path / "f") as fd:
        os.kill(mounted.pid, signal.SIGTERM)
        os.fstatvfs(fd)
        assert os.read(fd, 10) == b"data"
    wait_until(lambda: not mounted.is_mounted(), "the unmount")
    assert mounted.wait() == 0


def test_a_hang_up_and_the_signals_that_make_gcsfuse_profile_do_no_harm(mount):
    mounted = mount()
    os.kill(mounted.pid, signal.SIGHUP)
    os.kill(mounted.pid, signal.SIGUSR1)
    os.kill(mounted.pid, signal.SIGUSR2)
    assert listing(mounted.path) == []
    assert mounted.unmount() == 0


def test_unmounting_with_read_ahead_in_flight(emulator, bucket, mount):
    bucket.put_generated("f", 64 * MIB)
    emulator.configure(model="regional")
    mounted = mount()
    with opened(mounted.path / "f") as fd:
        assert len(os.read(fd, 8 * MIB)) == 8 * MIB
    assert mounted.unmount() == 0


def test_a_mount_point_with_awkward_characters(bucket, mount, tmp_path):
    bucket.put("f", b"")
    (tmp_path / "my files, 100%").mkdir()
    assert listing(mount(path=tmp_path / "my files, 100%").path) == ["f"]


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("closing", ["<&-", "<&- >&- 2>&-"])
def test_closed_standard_streams_in_the_foreground(bucket, mount, closing):
    bucket.put("file", b"data")
    mounted = mount(wrapper=["sh", "-c", f'exec "$@" {closing}', "sh"])
    assert (mounted.path / "file").read_bytes() == b"data"
    assert os.readlink(f"/proc/{mounted.pid}/fd/0") == "/dev/null"
    assert mounted.unmount() == 0
