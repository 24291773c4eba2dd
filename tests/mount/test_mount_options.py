"""What -o accepts, and what it says about the rest."""

import os
import subprocess
from pathlib import Path

import pytest
from harness.mount import default_binary, isolated_environment

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def run(emulator, bucket, tmp_path):
    def run(*flags):
        (tmp_path / "point").mkdir(exist_ok=True)
        command = [default_binary(), f"--custom-endpoint={emulator.url}", "--anonymous-access"]
        done = subprocess.run([*command, *flags, bucket.name, tmp_path / "point"], text=True,
                              env=isolated_environment(tmp_path / "home"), timeout=30,
                              capture_output=True)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("flags, kib", [((), 2048), (("--max-read-ahead-kb=512",), 512)])
def test_read_ahead_kb_is_honoured_unless_the_flag_is_given(mount, flags, kib):
    mounted = mount("-o", "noatime,read_ahead_kb=2048", *flags, foreground=False)
    device = mounted.path.stat().st_dev
    setting = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/read_ahead_kb")
    assert "noatime" in mounted.table_entry()[3]
    if os.access(setting, os.W_OK):
        assert int(setting.read_text()) == kib
    else:
        mounted.unmount()
        assert "Kernel read-ahead stays at its default" in mounted.log()


@pytest.mark.parametrize("option, message", [
    ("ro,bogus,noatime", "bad -o option 'bogus'; see mount.fuse3(8)\n"),
    ("max_read=lots", "bad -o option 'max_read=lots'; see mount.fuse3(8)\n"),
    ("read_ahead_kb=lots", "invalid value 'lots' for -o read_ahead_kb"),
])
def test_a_refused_option_is_named_by_a_mount_and_by_check(run, option, message):
    for flags in ((), ("--check",)):
        status, said = run(*flags, "-o", option)
        assert status != 0 and message in said


def test_check_accepts_good_options(run):
    status, said = run("--check", "-o", "ro,read_ahead_kb=1024,max_read=65536")
    assert status == 0, said
