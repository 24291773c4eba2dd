"""A FUSE daemon and its mount point, with a time limit and a clean-up that always runs."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Mapping, Sequence

from emulator.client import Emulator

from harness import process
from harness.process import wait_until

ROOT = Path(__file__).resolve().parents[2]
CLOSED_PORT = "127.0.0.1:1"
SANITIZER_REPORT = re.compile(r"(ERROR|SUMMARY): \w+Sanitizer|runtime error: ")
# ASan says this of any program with coroutines, even one that tells it of every switch.
COROUTINE_NOTICE = re.compile(r"==\d+==WARNING: ASan doesn't fully support makecontext.*\n")
RECOVERY = re.compile("another takes over.*?has taken over the mount", re.DOTALL)
LIFETIME = 60.0
EXIT_TIMEOUT = 10.0

Argument = str | Path
Environment = Mapping[str, str]


def default_binary() -> Path:
    """The daemon under test, which `make check` builds with sanitizers."""
    return Path(os.environ.get("GCSFUSE", ROOT / "build/gcsfuse")).resolve()


def release_binary() -> Path:
    """The optimised daemon, for measuring memory and speed."""
    return Path(os.environ.get("GCSFUSE_RELEASE", ROOT / "build/gcsfuse")).resolve()


def isolated_environment(home: Path) -> dict[str, str]:
    """An environment that leads to no credentials, proxy or metadata server."""
    inherited = ("PATH", "TMPDIR", "LSAN_OPTIONS", "G_SLICE", "G_DEBUG")
    # A detached daemon has no stderr, so reports go to files. Status 1 means a start-up error.
    reporting = f"exitcode=99:log_path={home.parent}/sanitizer"
    return {
        **{name: os.environ[name] for name in inherited if name in os.environ},
        "HOME": str(home),
        "GCE_METADATA_HOST": CLOSED_PORT,
        "AWS_EC2_METADATA_DISABLED": "true",
        "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:{reporting}",
        "TSAN_OPTIONS": f"{os.environ.get('TSAN_OPTIONS', '')}:{reporting}",
        "UBSAN_OPTIONS": f"halt_on_error=1:print_stacktrace=1:{reporting}",
    }


def users_environment() -> dict[str, str]:
    """What leads a daemon to the user's own credentials, for a run on the real service."""
    names = ("HOME", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "GCE_METADATA_HOST",
             "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY", "SSL_CERT_FILE")
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    return {"GCE_METADATA_HOST": "metadata.google.internal", **inherited}


class MountError(Exception):
    """The command ended without leaving a mount."""

    def __init__(self, status: int | None, stderr: str, log: str) -> None:
        super().__init__(f"the mount failed with status {status}:\n{log}")
        self.status = status
        self.stderr = stderr
        self.log = log


class Mount:
    """Mounts on construction, or raises MountError. Use it as a context manager.

    Leaving the context unmounts, and fails on a sanitizer report, on a daemon that outlived
    `timeout` seconds, and on a bad exit status that the caller has not collected itself through
    unmount(), wait() or kill().
    """

    path: Path
    pid: int

    def __init__(
        self,
        url: str,
        bucket: str,
        *flags: Argument,
        binary: Argument | None = None,
        env: Environment | None = None,
        path: Path | None = None,
        anonymous: bool = True,
        foreground: bool = True,
        wrapper: Sequence[Argument] = (),
        timeout: float = LIFETIME,
    ) -> None:
        """`anonymous=False` has the daemon find credentials; `wrapper` must exec its operands."""
        self._prepare(path)
        argv = [*wrapper, binary or default_binary(), f"--custom-endpoint={url}"]
        # Never left to its default, which is the real service.
        argv += [f"--grpc-endpoint={Emulator.grpc_urls.get(url, f'http://{CLOSED_PORT}')}"]
        argv += ["--foreground"] if foreground else []
        argv += ["--anonymous-access"] if anonymous else []
        scheme = "s3://" * ((url, bucket) in Emulator.s3_buckets)
        self._start([*argv, *flags, scheme + bucket, self.path], env, foreground, timeout)

    @classmethod
    def of_command(
        cls,
        argv: Sequence[Argument],
        path: Argument,
        env: Environment | None = None,
        timeout: float = LIFETIME,
    ) -> "Mount":
        """Runs any FUSE daemon that stays in the foreground and mounts `path`."""
        mount = cls.__new__(cls)
        mount._prepare(Path(path))
        mount._start(argv, env, True, timeout)
        return mount

    def __enter__(self) -> "Mount":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except AssertionError:
            if error_type is not KeyboardInterrupt:
                raise

    def log(self) -> str:
        """What the daemon has written to stdout and stderr, and any sanitizer report."""
        if not self._scratch.exists():
            return self._final_log
        files = [self._scratch / "stdout", self._scratch / "stderr"]
        files += self._scratch.glob("sanitizer.*")
        text = "".join(file.read_text(errors="replace") for file in files if file.exists())
        return COROUTINE_NOTICE.sub("", text)

    def peak_rss(self) -> int:
        return process.peak_rss(self.pid)

    def cpu_seconds(self) -> float:
        return process.cpu_seconds(self.pid)

    def reload(self) -> None:
        done = subprocess.run([default_binary(), "reload", self.path], text=True, timeout=LIFETIME,
                              capture_output=True, env=isolated_environment(self._scratch / "home"))
        if done.returncode != 0:
            raise MountError(done.returncode, done.stderr, done.stderr)

    def supervised_pid(self) -> int:
        """That of the daemon under --supervise, where `pid` is its parent's; 0 between two."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return int(children[-1]) if children else 0

    def crash(self) -> None:
        """Kills a supervised daemon, and waits until the next has taken over."""
        def successions() -> int:
            return len(RECOVERY.findall(self.log()))

        wait_until(lambda: "successfully mounted" in self.log(), "the first daemon")
        before = successions()
        os.kill(self.supervised_pid(), signal.SIGKILL)
        wait_until(lambda: successions() > before, "the next daemon", 30)

    def table_entry(self) -> list[str] | None:
        """The fields of this mount's line in /proc/mounts."""
        escaped = re.sub(r"[ \t\n\\]", lambda match: f"\\{ord(match[0]):03o}", str(self.path))
        lines = Path("/proc/self/mounts").read_text(errors="replace").splitlines()
        return next((line.split(" ") for line in lines if line.split(" ")[1] == escaped), None)

    def is_mounted(self) -> bool:
        return self.table_entry() is not None

    def wait(self) -> int:
        """Waits for the daemon to exit, killing it if it will not, and returns its status."""
        try:
            wait_until(self._has_exited, "the daemon to exit", EXIT_TIMEOUT)
        except TimeoutError:
            self.kill()
        assert self._status is not None
        self._status_collected = True
        return self._status

    def unmount(self) -> int:
        self._detach()
        # Any mount namespace made meanwhile has a copy, which only removing the directory ends.
        if self.path == self._scratch / "mnt":
            with suppress(OSError):
                self.path.rmdir()
                self.path.mkdir()
        return self.wait()

    def terminate(self, patience: float = EXIT_TIMEOUT) -> int:
        """Stops a daemon whose files stay open. It has `patience` seconds to send them."""
        os.kill(self.pid, signal.SIGTERM)
        wait_until(lambda: not self.is_mounted(), "the mount to be detached")
        # Each further signal cuts one wait short: that for programs, then that for the bucket.
        for seconds in (patience, EXIT_TIMEOUT):
            with suppress(TimeoutError):
                if not self._has_exited():
                    os.kill(self.pid, signal.SIGTERM)
                wait_until(self._has_exited, "the daemon to exit", seconds)
        return self.wait()

    def kill(self) -> None:
        if not self._has_exited():
            os.kill(self.pid, signal.SIGKILL)
            wait_until(self._has_exited, "the killed daemon to exit")
        self._status_collected = True
        self._detach()

    def close(self) -> None:
        if not self._scratch.exists():
            return
        collected = self._status_collected
        try:
            status = self.unmount()
        finally:
            self._remove_scratch()
        assert not self._timed_out, f"the mount passed its time limit:\n{self.log()}"
        assert not SANITIZER_REPORT.search(self.log()), self.log()
        assert collected or status == 0, f"the daemon exited with {status}:\n{self.log()}"

    def _prepare(self, path: Path | None) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="gcsfuse-mount-")).resolve()
        (self._scratch / "home").mkdir()
        (self._scratch / "mnt").mkdir()
        self.path = path.resolve() if path else self._scratch / "mnt"
        self._status: int | None = None
        self._status_collected = False
        self._timed_out = False
        self._final_log = ""

    def _start(
        self, argv: Sequence[Argument], env: Environment | None, foreground: bool, timeout: float
    ) -> None:
        if not foreground:
            process.adopt_orphans()
        try:
            self._spawn(argv, env, timeout)
        except OSError:
            self._remove_scratch()
            raise
        try:
            if foreground:
                wait_until(lambda: self._is_serving() or self._has_exited(), "the mount", timeout)
            else:
                self._follow_detached(timeout)
            if self._has_exited():
                assert not SANITIZER_REPORT.search(self.log()), self.log()
                stderr = (self._scratch / "stderr").read_text(errors="replace")
                raise MountError(self._status, stderr, self.log())
        except BaseException:
            self.kill()
            self._remove_scratch()
            raise

    def _spawn(self, argv: Sequence[Argument], env: Environment | None, timeout: float) -> None:
        with open(self._scratch / "stdout", "w") as out, open(self._scratch / "stderr", "w") as err:
            self._command = subprocess.Popen(
                argv,
                env={**isolated_environment(self._scratch / "home"),
                     "TMPDIR": str(self._scratch), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self._command.pid
        self._watchdog = process.Watchdog(self.pid, self.path, timeout)

    def _follow_detached(self, timeout: float) -> None:
        """Waits for the command to return, then takes the daemon it left as our process."""
        wait_until(self._has_exited, "the command to return", timeout)
        daemon = process.find_child("HOME", str(self._scratch / "home"))
        if self._status == 0 and daemon is not None:
            self.pid, self._status = daemon, None
            self._watchdog = process.Watchdog(self.pid, self.path, timeout)
            assert self._is_serving(), "the command returned before the mount was usable"
        elif daemon is not None:
            os.kill(daemon, signal.SIGKILL)
            os.waitpid(daemon, 0)

    def _is_serving(self) -> bool:
        return self.is_mounted() and os.path.isdir(self.path)

    def _has_exited(self) -> bool:
        if self._status is None:
            self._status = self._poll()
            if self._status is not None:
                self._timed_out |= self._watchdog.dismiss()
        return self._status is not None

    def _poll(self) -> int | None:
        if self.pid == self._command.pid:
            return self._command.poll()
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None

    def _detach(self) -> None:
        if self.is_mounted():
            # This frees the mount's page cache, which may be most of the machine's memory.
            subprocess.run(["fusermount3", "-uzq", self.path], timeout=LIFETIME)

    def _remove_scratch(self) -> None:
        self._final_log = self.log()
        # Removing a tree that is still mounted would delete the bucket's objects.
        assert not self.is_mounted(), f"{self.path} is still mounted"
        shutil.rmtree(self._scratch)
