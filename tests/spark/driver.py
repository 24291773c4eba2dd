"""Runs one of the Spark programs in this folder, from a Python that has no Spark."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Callable, Sequence

from harness.mount import ROOT, Argument, isolated_environment
from harness.process import wait_until

PATIENCE = 300


class Driver:
    """A context manager. Its errors go to ours, and its temporary files under `scratch`."""

    def __init__(self, script: str, directory: Path, scratch: Path,
                 wrapper: Sequence[Argument] = (), master: str = "local[2]") -> None:
        python = Path(os.environ.get("SPARK", ROOT / "build/spark")).resolve() / "bin/python"
        environment = isolated_environment(scratch) | {
            "MASTER": master,
            "TMPDIR": str(scratch), "JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={scratch}"}
        self.process = subprocess.Popen(
            [*wrapper, python, "-B", Path(__file__).with_name(script), directory], env=environment,
            cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            start_new_session=True)

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        """Kills its Python and its JVM, and waits until both have closed their files."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.finish()

    def finish(self) -> int:
        """Waits for it to end, and returns its status."""
        self.process.communicate(timeout=PATIENCE)
        return self.process.returncode

    def run_until(self, condition: Callable[[], object], what: str) -> None:
        wait_until(lambda: condition() or self.process.poll() is not None, what, PATIENCE)
        assert self.process.returncode is None, f"Spark ended before {what}"

    def ask(self) -> str:
        """Sends an empty line, and returns the line that answers it."""
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        answer: str = self.process.stdout.readline()
        assert answer, "Spark ended without an answer"
        return answer
