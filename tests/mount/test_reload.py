"""`gcsfuse reload`: a new program takes over the mount, and its users notice nothing."""

import fcntl
import json
import mmap
import os
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.mount import MountError, default_binary, release_binary
from harness.process import wait_until
from harness.succession import Reloader
from journaling import files_of, refuse_changes, sync
from support import MIB, digest, noise, opened
from writing import TIGHT, created, visible

flat_only = pytest.mark.kinds("flat")
every_kind = pytest.mark.kinds("flat", "hns", "rapid", "s3")


def refusal(mounted):
    with pytest.raises(MountError) as failure:
        mounted.reload()
    assert len(failure.value.stderr.splitlines()) == 1
    return failure.value.stderr


@pytest.fixture
def installed(tmp_path):
    shutil.copy(default_binary(), tmp_path / "gcsfuse")
    return tmp_path / "gcsfuse"


def install(path, source):
    shutil.copy(source, f"{path}.new")
    os.rename(f"{path}.new", path)


@every_kind
def test_what_is_open_carries_on(emulator, bucket, mount):
    emulator.configure(page_size=40)
    data = noise(3 * MIB)
    bucket.put("d/e/big", data)
    bucket.put_many({f"many/{index:03}-{'x' * 100}": b"" for index in range(400)})
    mounted = mount()
    with (opened(mounted.path / "d/e/big") as fd, opened(mounted.path / "d/e") as cwd,
          os.scandir(mounted.path / "many") as entries,
          mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapped):
        names = [next(entries).name for _ in range(5)]
        before = os.fstat(fd)
        bucket.delete(f"many/{names[0]}")
        mounted.reload()
        assert mapped[2 * MIB:] == data[2 * MIB:] and os.pread(fd, 10, MIB) == data[MIB:MIB + 10]
        assert os.stat("big", dir_fd=cwd).st_ino == before.st_ino
        assert os.readlink(f"/proc/self/fd/{cwd}") == f"{mounted.path}/d/e"
        names += [entry.name[:3] for entry in entries]
    assert [int(name[:3]) for name in names] == list(range(400))


@every_kind
@pytest.mark.parametrize("size", [1000, 40 * MIB])
def test_a_half_written_file_carries_on_unpublished(bucket, mount, size):
    bucket.put("old", b"old content")
    data = noise(size)
    mounted = mount(TIGHT)
    with open(mounted.path / "old", "w+b", buffering=0) as file:
        file.write(data[:size // 2])
        os.fchmod(file.fileno(), 0o600)
        mounted.reload()
        mounted.reload()
        assert bucket.get("old") == b"old content"
        file.write(data[size // 2:])
    assert digest(bucket.get("old")) == digest(data)
    assert (mount().path / "old").stat().st_mode & 0o777 == 0o600
    mounted.close()
    assert visible(bucket) == ["old"]


def test_a_removed_file_stays_readable(bucket, mount):
    data = {"small": b"abc", "large": noise(20 * MIB)}
    bucket.put_many(data)
    mounted = mount(TIGHT)
    for name, content in data.items():
        with open(mounted.path / name, "rb") as file:
            os.unlink(mounted.path / name)
            mounted.reload()
            assert digest(file.read()) == digest(content)
    mounted.close()
    assert bucket.names() == []


@flat_only
def test_a_call_that_waits_for_the_server_is_answered_by_the_next_daemon(emulator, bucket, mount):
    bucket.put("f", noise(20 * MIB))
    mounted = mount()
    with opened(mounted.path / "f") as fd, ThreadPoolExecutor(1) as thread:
        emulator.add_fault("stall", op="read", times=None)
        reading = thread.submit(os.pread, fd, 100, 10 * MIB)
        wait_until(lambda: emulator.counters().requests["read"], "the read")
        mounted.reload()
        assert not reading.done()
        emulator.clear_faults()
        mounted.reload()
        assert reading.result(10) == noise(20 * MIB)[10 * MIB:][:100]


@every_kind
def test_busy_readers_and_writers_see_no_error(emulator, bucket, mount):
    emulator.configure(latency_ms=3)
    mounted = mount("--memory-limit=64")

    def work(index):
        for turn in range(4):
            data = noise((1 + 8 * index) * MIB + turn, turn)
            (mounted.path / str(index)).write_bytes(data)
            with opened(mounted.path / str(index)) as fd:
                os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
            assert digest((mounted.path / str(index)).read_bytes()) == digest(data)

    with Reloader(mounted, 1, longest_pause=0.1), ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))


@pytest.mark.kinds("flat", "hns")
def test_the_backlog_carries_on_even_while_it_is_refused(emulator, bucket, mount, tmp_path):
    bucket.put_many({"gone": b"1", "from": b"2"})
    mounted = mount(f"--write-back={tmp_path}/journal")
    refuse_changes(emulator)
    (mounted.path / "d").mkdir()
    (mounted.path / "d/new").write_bytes(b"3")
    (mounted.path / "gone").unlink()
    (mounted.path / "from").rename(mounted.path / "to")
    mounted.reload()
    assert sorted(os.listdir(mounted.path)) == ["d", "to"]
    assert (mounted.path / "d/new").read_bytes() == b"3"
    emulator.clear_faults()
    sync(mounted.path)
    assert files_of(bucket) == {"d/new": b"3", "to": b"2"}


@flat_only
@pytest.mark.parametrize("flags", [[], ["--shared-locks", "--shared-locks-lease-secs=4"]])
def test_locks_carry_on(bucket, mount, flags):
    bucket.put("f", b"")
    mounted = mount(*flags)
    rival = mount(*flags) if flags else mounted
    with (opened(mounted.path / "f") as holder, opened(mounted.path / "f") as waiter,
          opened(rival.path / "f") as other, ThreadPoolExecutor(1) as thread):
        fcntl.flock(holder, fcntl.LOCK_EX)
        waiting = thread.submit(fcntl.flock, waiter, fcntl.LOCK_SH)
        for _ in range(3):
            mounted.reload()
            with pytest.raises(BlockingIOError):
                fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
        assert not waiting.done()
        fcntl.flock(holder, fcntl.LOCK_UN)
        waiting.result(20)
        fcntl.flock(other, fcntl.LOCK_SH)


@flat_only
def test_the_installed_program_and_its_config_take_effect(bucket, mount, installed, tmp_path):
    bucket.put_many({"f": b"", "g": b""})
    (tmp_path / "config.yaml").write_text("file-system: {file-mode: '600'}\n")
    mounted = mount("--config-file=config.yaml", binary=installed, foreground=False,
                    wrapper=["env", "-C", tmp_path])
    assert (mounted.path / "f").stat().st_mode & 0o777 == 0o600
    (tmp_path / "config.yaml").write_text("file-system: {file-mode: '640'}\n")
    install(installed, release_binary())
    shown = subprocess.check_output([installed, "reload", "--json", mounted.path], timeout=30)
    assert json.loads(shown)["path"] == str(mounted.path)
    assert os.path.samefile(f"/proc/{mounted.pid}/exe", installed)
    assert (mounted.path / "g").stat().st_mode & 0o777 == 0o640


@flat_only
@pytest.mark.parametrize("config, cause", [
    ("file-system: {file-mode: purple}", "purple"),
    ("only-dir: other", "--only-dir cannot change"),
    ("gcs-auth: {key-file: /no/such/key}", "/no/such/key"),
    # The rehearsal does not open the log, so this one has the old program take the mount back.
    ("logging: {file-path: /no/such/log}", "/no/such/log"),
])
def test_a_bad_config_leaves_the_old_one_in_force(bucket, mount, tmp_path, config, cause):
    (tmp_path / "config.yaml").write_text("gcs-auth: {anonymous-access: true}")
    mounted = mount(f"--config-file={tmp_path}/config.yaml", anonymous="key" not in config)
    with open(mounted.path / "f", "wb", buffering=0) as file:
        file.write(b"before ")
        (tmp_path / "config.yaml").write_text(config)
        assert cause in refusal(mounted)
        file.write(b"after")
    assert bucket.get("f") == b"before after"


@flat_only
@pytest.mark.parametrize("program", ["/bin/true", "/bin/false", "/etc/passwd"])
def test_a_bad_program_is_refused(bucket, mount, installed, program):
    bucket.put("f", b"x")
    mounted = mount(binary=installed)
    install(installed, program)
    assert str(installed) in refusal(mounted)
    assert (mounted.path / "f").read_bytes() == b"x"


@flat_only
def test_state_of_an_unknown_version_is_refused(tmp_path):
    (tmp_path / "deed").write_bytes(b"\x63")
    done = subprocess.run([default_binary(), f"--rehearse-reload={tmp_path}/deed", "b", tmp_path],
                          capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and "version 99" in done.stdout


@flat_only
def test_a_dynamic_mount_keeps_its_buckets(bucket, mount):
    mounted = mount(source="_")
    with created(mounted.path / bucket.name / "f") as fd:
        os.write(fd, b"one ")
        mounted.reload()
        os.write(fd, b"two")
    assert bucket.get("f") == b"one two"


@flat_only
def test_thousands_of_open_files_cost_no_requests(emulator, bucket, mount):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    bucket.put_many({str(index): b"" for index in range(3000)})
    mounted = mount(binary=release_binary())
    with ExitStack() as stack:
        files = [stack.enter_context(opened(path)) for path in mounted.path.iterdir()]
        emulator.reset_counters()
        mounted.reload()
        assert all(os.read(fd, 1) == b"" for fd in files)
    assert emulator.counters().total < 10


@flat_only
def test_a_bucket_called_reload_still_mounts(emulator, mount):
    emulator.create_bucket("reload")
    assert os.listdir(mount(source="reload").path) == []


@flat_only
@pytest.mark.parametrize("flags", [[], ["--supervise"]], ids=["alone", "supervised"])
def test_a_signal_still_stops_it(bucket, mount, flags):
    mounted = mount(*flags)
    mounted.reload()
    os.kill(mounted.pid, signal.SIGTERM)
    assert mounted.wait() == 0 and not mounted.is_mounted()
