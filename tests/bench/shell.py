"""Running a workload's scripts."""

import os
import signal
import subprocess
from pathlib import Path

from harness.mount import ROOT

UNTIMED_SECONDS = 300


class WorkloadError(Exception):
    """The workload failed, or did not do the work it should have."""


def spark_environment() -> Path:
    return Path(os.environ.get("SPARK", ROOT / "build/spark")).resolve()


class Shell:
    """Gives the scripts their environment, and ends any that runs out of time."""

    def __init__(self, scratch: Path, binary: Path | None = None) -> None:
        self.local, self.cache = scratch / "local", scratch / "cache"
        self.local.mkdir()
        self.cache.mkdir(mode=0o700)
        self._env = os.environ | {
            "LC_ALL": "C",
            "LOCAL": str(self.local),
            "CACHE": str(self.cache),
            "GCSFUSE": str(binary or ""),
            "SPARK": str(spark_environment()),
            "PYTHONPATH": str(ROOT / "tests"),
        }

    def run(self, script: str, directory: Path, time_limit: float) -> str | None:
        """What the script prints, or None if it ran out of time."""
        shell = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=directory,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            output, _ = shell.communicate(timeout=time_limit)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if shell.returncode is None:
                os.killpg(shell.pid, signal.SIGKILL)
        if shell.returncode != 0:
            raise WorkloadError(f"it exited with status {shell.returncode}")
        return output

    def run_untimed(self, script: str, directory: Path) -> None:
        if script and self.run(script, directory, UNTIMED_SECONDS) is None:
            raise WorkloadError("its preparation passed the time limit")
