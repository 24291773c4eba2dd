"""Requests with ids that the daemon never gave, as one that takes a mount over may get.

The test shares the mount's /dev/fuse with the daemon. While the daemon is stopped it answers a
call itself, with a made-up id, which the kernel then uses in what it asks of the daemon.
"""

import errno
import os
import select
import signal
import socket
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from harness.mount import CLOSED_PORT, default_binary, isolated_environment
from support import MIB

pytestmark = pytest.mark.kinds("flat")

PATIENCE = 20
MADE_UP = 0x7F00_DEAD_BEE8
LOOKUP, OPEN, OPENDIR = 1, 14, 27
# An entry that is valid for no time: ids and timeouts, then attributes.
ENTRY = struct.pack("Q32x", MADE_UP) + struct.pack("Q52xII20x", MADE_UP, stat.S_IFDIR | 0o777, 2)
DIRECT_HANDLE = struct.pack("QI4x", MADE_UP, 1)
ANSWERS = {LOOKUP: ENTRY, OPEN: DIRECT_HANDLE, OPENDIR: DIRECT_HANDLE}


def mount_unserved(path):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run(["fusermount3", "--", path], pass_fds=[theirs.fileno()], check=True,
                       env={**os.environ, "_FUSE_COMMFD": str(theirs.fileno())}, timeout=PATIENCE)
        return socket.recv_fds(ours, 1, 1)[1][0]


class SharedMount:
    def __init__(self, path, device, daemon, caller):
        self.path, self.device, self.daemon, self.caller = path, device, daemon, caller

    def call(self, function, *arguments):
        return self.caller.submit(function, *arguments).result(PATIENCE)

    def open(self, name, flags):
        return self.call(os.open, self.path / name, flags)

    def open_with_made_up_id(self, name, flags):
        self.daemon.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.daemon.pid, os.WSTOPPED)
        opening = self.caller.submit(os.open, self.path / name, flags)
        assert select.select([self.device], [], [], PATIENCE)[0]
        opcode, unique = struct.unpack_from("4xIQ", os.read(self.device, 2 * MIB))
        answer = ANSWERS[opcode]
        os.write(self.device, struct.pack("IiQ", 16 + len(answer), 0, unique) + answer)
        self.daemon.send_signal(signal.SIGCONT)
        return opening.result(PATIENCE)

    def assert_stale(self, function, *arguments):
        with pytest.raises(OSError) as failure:
            self.call(function, *arguments)
        assert failure.value.errno == errno.ESTALE, function


@pytest.fixture
def shared(emulator, bucket, tmp_path):
    """Afterwards the daemon must still serve, and end well with the bucket unchanged."""
    bucket.put("f", b"data")
    path = tmp_path / "mnt"
    path.mkdir()
    with ThreadPoolExecutor(1) as caller, ExitStack() as stack:
        device = mount_unserved(path)
        stack.callback(subprocess.run, ["fusermount3", "-uzq", path], timeout=PATIENCE)
        stack.callback(os.close, device)
        argv = [default_binary(), "--foreground", "--anonymous-access",
                f"--custom-endpoint={emulator.url}", f"--grpc-endpoint=http://{CLOSED_PORT}",
                bucket.name, f"/dev/fd/{device}"]
        environment = isolated_environment(tmp_path / "home")
        daemon = stack.enter_context(subprocess.Popen(argv, env=environment, pass_fds=[device]))
        stack.callback(daemon.kill)
        mounted = SharedMount(path, device, daemon, caller)
        mounted.call(os.stat, path / "f")
        yield mounted
        assert mounted.call((path / "f").read_bytes) == b"data"
        subprocess.run(["fusermount3", "-u", path], check=True, timeout=PATIENCE)
        path.rmdir()  # ends the copies in other tests' mount namespaces
        assert daemon.wait(PATIENCE) == 0
    assert bucket.get("f") == b"data"


def test_an_unknown_node_is_stale_and_may_be_forgotten(shared):
    ghost = shared.open_with_made_up_id("ghost", os.O_PATH)
    shared.assert_stale(os.stat, ghost)
    shared.assert_stale(os.listdir, f"/proc/self/fd/{ghost}")
    shared.assert_stale(os.mkdir, f"/proc/self/fd/{ghost}/d")
    shared.assert_stale(os.rename, shared.path / "f", f"/proc/self/fd/{ghost}/g")
    os.close(ghost)
    assert not shared.call((shared.path / "ghost").exists)


def test_an_unknown_file_handle_is_stale(shared):
    ghost = shared.open_with_made_up_id("f", os.O_RDWR)
    real = shared.open("f", os.O_RDWR)
    shared.assert_stale(os.pread, ghost, 1, 0)
    shared.assert_stale(os.pwrite, ghost, b"x", 0)
    shared.assert_stale(os.fsync, ghost)
    shared.assert_stale(os.ftruncate, ghost, 0)
    shared.assert_stale(os.posix_fallocate, ghost, 0, 100)
    shared.assert_stale(os.copy_file_range, ghost, real, 1, 0, 2)
    shared.assert_stale(os.copy_file_range, real, ghost, 1, 0, 2)
    shared.assert_stale(os.close, ghost)
    shared.call(os.close, real)


def test_an_unknown_directory_handle_is_stale(shared):
    ghost = shared.open_with_made_up_id(".", os.O_DIRECTORY)
    shared.assert_stale(os.listdir, ghost)
    shared.assert_stale(os.fsync, ghost)
    shared.call(os.close, ghost)
