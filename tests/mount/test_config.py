"""The config file, flags that have no effect, and the shell completion."""

import errno
import os
import re
import subprocess

import pytest
from harness.mount import ROOT, default_binary, isolated_environment
from support import fails_with

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return f"--config-file={tmp_path}/config.yaml"

    return write


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_applies_below_the_flags(bucket, mount, config, encoding):
    bucket.put("d/f", b"data")
    text = 'Only-Dir: d\r\nfile-system:\r\n  uid: "7"\r\n  gid: 8\r\n  fuse-options: [ro]\r\n'
    path = mount(config(text, encoding), "--gid=9").path
    assert ((path / "f").stat().st_uid, (path / "f").stat().st_gid) == (7, 9)
    with fails_with(errno.EROFS):
        os.mkdir(path / "new")


def test_a_mistyped_key_fails_the_mount(mount_error, config):
    message = mount_error(config("logging:\n  severty: info\n"))
    assert "config.yaml:2: unknown key logging.severty; did you mean logging.severity?" in message


def test_each_ignored_flag_gets_one_log_line(mount, config):
    flags = ["--max-background=1", "--max-background=2", "--stackdriver-export-interval=1m"]
    log = mount(config("mrd: {pool-size: 2}"), "--log-format=text", *flags).log()
    assert sorted(re.findall(r'severity=(\w+) message="--(\S+) has no effect', log)) == [
        ("INFO", "max-background"),
        ("INFO", "mrd-pool-size"),
        ("WARNING", "stackdriver-export-interval"),
    ]


@pytest.mark.parametrize(
    "word, previous, expected",
    [
        ("--he", "b", ["--help", "--help-all"]),
        ("--debug_h", "b", ["--debug_http"]),
        ("w", "--log-severity", ["warning"]),
    ],
)
def test_bash_completion(tmp_path, word, previous, expected):
    script = '. "$0"; _gcsfuse "$@"; echo "${COMPREPLY[@]}"'
    argv = ["bash", "-c", script, ROOT / "contrib/gcsfuse.bash", default_binary(), word, previous]
    environment = isolated_environment(tmp_path / "home")
    assert subprocess.check_output(argv, env=environment, text=True, timeout=10).split() == expected
