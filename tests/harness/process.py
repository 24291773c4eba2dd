"""Measuring, adopting and guarding the process behind a mount."""

import ctypes
import os
import subprocess
import time
from pathlib import Path
from typing import Callable

PR_SET_CHILD_SUBREAPER = 36


def wait_until(condition: Callable[[], object], what: str, timeout: float = 10) -> None:
    """Polls until `condition` is true, or raises TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.01)


def peak_rss(pid: int) -> int:
    """The largest resident size the process has had, in bytes."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def cpu_seconds(pid: int) -> float:
    """User and system time of all the process's threads."""
    return _cpu_seconds_in(Path(f"/proc/{pid}/stat"))


def main_thread_cpu_seconds(pid: int) -> float:
    return _cpu_seconds_in(Path(f"/proc/{pid}/task/{pid}/stat"))


def _cpu_seconds_in(stat: Path) -> float:
    fields = stat.read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def adopt_orphans() -> None:
    """Makes a daemon that detaches our child, so that its exit status reaches us."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def find_child(variable: str, value: str) -> int | None:
    """The child of this process that was started with the given environment variable."""
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((entry / "stat").read_text().rpartition(")")[2].split()[1])
            if parent != os.getpid():
                continue
            if f"{variable}={value}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                return int(entry.name)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return None


class Watchdog:
    """Kills a daemon and detaches its mount after `timeout` seconds, or if we die first.

    Killing the daemon aborts its FUSE connection, which frees every caller. This is a process
    and not a thread because a caller stuck in a page fault holds the interpreter's lock.
    """

    SCRIPT = 'read -r -t "$1" || { kill -KILL "$2"; fusermount3 -uzq "$3"; exit 1; }'

    def __init__(self, pid: int, path: Path, timeout: float) -> None:
        self._process = subprocess.Popen(
            ["bash", "-c", self.SCRIPT, "watchdog", str(timeout), str(pid), str(path)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def dismiss(self) -> bool:
        """Ends the watch and says whether the watchdog had struck."""
        if self._process.returncode is None:
            self._process.communicate(b"\n")
        return self._process.returncode != 0
