"""Where the log goes, and its rotation."""

import gzip
import json
import os
import re
import socket
import subprocess

import pytest
from harness.mount import CLOSED_PORT, default_binary, isolated_environment
from support import MIB

pytestmark = pytest.mark.kinds("flat")

# Every record carries this, so that a few requests fill a file.
BULKY = "--log-severity=trace", "--log-rotate-max-file-size-mb=1", f"--mount-id={'x' * 100_000}"
OLD = [f"mount-200{year}-01-01T00-00-00.000.log" for year in range(3)]


def make_records(mounted, count):
    for number in range(count):
        assert not (mounted.path / f"absent-{number}.").exists()
    assert mounted.unmount() == 0


@pytest.mark.parametrize("compress", [True, False])
def test_rotation_loses_no_record(mount, tmp_path, compress):
    flags = (
        "--log-rotate-backup-file-count=0",
        f"--log-rotate-compress={compress}",
        "--metadata-cache-ttl-secs=0",  # so that every name is asked for, and logged
    )
    (tmp_path / "mount.log").touch(0o600)
    make_records(mount(f"--log-file={tmp_path}/mount.log", *BULKY, *flags), 20)
    *backups, current = sorted(tmp_path.iterdir())
    assert len(backups) >= 2 and current.name == "mount.log"
    texts = [current.read_bytes()]
    for backup in backups:
        assert re.fullmatch(r"mount-[\d-]{10}T[\d-]{8}\.\d{3}\.log" + ".gz" * compress, backup.name)
        texts.append(gzip.decompress(backup.read_bytes()) if compress else backup.read_bytes())
        assert MIB * 0.8 < len(texts[-1]) <= MIB
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    messages = "".join(json.loads(line)["message"] for line in b"".join(texts).splitlines())
    assert all(f"absent-{number}." in messages for number in range(20))


def test_only_the_oldest_backups_are_deleted(mount, tmp_path):
    others = {"mount-notes.log", f"other-{OLD[0]}", f"{OLD[0]}.saved"}
    for name in *others, OLD[0], f"{OLD[1]}.gz", OLD[2]:
        (tmp_path / name).write_text("old")
    (tmp_path / "mount.log").write_bytes(b"\n" * MIB)
    flags = "--log-rotate-max-file-size-mb=1", "--log-rotate-backup-file-count=2"
    assert mount(f"--log-file={tmp_path}/mount.log", *flags).unmount() == 0
    kept, _, current = sorted(set(os.listdir(tmp_path)) - others)
    assert (kept, current) == (f"{OLD[2]}.gz", "mount.log")
    assert others < set(os.listdir(tmp_path))


@pytest.mark.parametrize("kind", ["link", "descriptor"])
def test_only_a_regular_file_is_rotated(mount, tmp_path, kind):
    (tmp_path / "link").symlink_to("log")
    wrapper = ["sh", "-c", 'exec "$@" 7>>"$0"', tmp_path / "log"]
    path = tmp_path / "link" if kind == "link" else "/dev/fd/7"
    make_records(mount(f"--log-file={path}", *BULKY, wrapper=wrapper), 12)
    assert sorted(os.listdir(tmp_path)) == ["link", "log"]
    assert (tmp_path / "log").stat().st_size > MIB


def test_a_log_that_is_moved_away_starts_anew(mount, tmp_path):
    mounted = mount(f"--log-file={tmp_path}/log", "--log-severity=trace")
    os.rename(tmp_path / "log", tmp_path / "log.1")
    make_records(mounted, 1)
    assert "absent-0." in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    "form, field",
    [("json", r'"mount-id":"test-bucket-a b-[0-9a-f]{8}"}'),
     ("text", r' mount-id="test-bucket-a b-[0-9a-f]{8}"\n')],
)
def test_mount_id(mount, form, field):
    mounted = mount("--mount-id=a b", f"--log-format={form}")
    assert mounted.unmount() == 0
    assert re.search(field, mounted.log())


# The mount, its daemon and this /dev exist only in namespaces that end with the script.
WITH_OWN_DEV = """
set -e
for device in null fuse; do touch dev/$device; mount --bind /dev/$device dev/$device; done
mount --rbind dev /dev
"$@" mnt
umount mnt
"""


def test_a_detached_daemon_logs_to_syslog(emulator, bucket, tmp_path):
    (tmp_path / "dev").mkdir()
    (tmp_path / "mnt").mkdir()
    unshare = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    daemon = [default_binary(), f"--custom-endpoint={emulator.url}", "--anonymous-access"]
    daemon += [f"--grpc-endpoint=http://{CLOSED_PORT}", bucket.name]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(tmp_path / "dev/log"))
        syslog.settimeout(10)
        subprocess.run([*unshare, "sh", "-c", WITH_OWN_DEV, "sh", *daemon], cwd=tmp_path,
                       env=isolated_environment(tmp_path / "home"), check=True, timeout=30)
        while "successfully mounted" not in (record := syslog.recv(4096).decode()):
            pass
    local7_info = 23 * 8 + 6
    match = re.fullmatch(rf"<{local7_info}>.* gcsfuse\[\d+\]: (.*)\n", record)
    assert json.loads(match[1])["severity"] == "INFO"
