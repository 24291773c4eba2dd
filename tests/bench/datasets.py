"""Folders of generated files, which are kept from one invocation to the next."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench import programs

TESTS = Path(__file__).resolve().parents[1]
FOLDER = TESTS.parent / "build/bench-data"
MAKING_SECONDS = 900


def programs_environment() -> Path:
    return Path(os.environ.get("PROGRAMS", TESTS.parent / "build/programs")).resolve()


@dataclass(frozen=True)
class Dataset:
    module: str  # of bench.programs
    name: str
    seed: int
    shrink: int

    def python(self) -> Path:
        is_plain = self.module == "files"
        return Path(sys.executable) if is_plain else programs_environment() / "bin/python"

    def script(self, program: str) -> str:
        """Runs one of the module's programs in the current directory."""
        return shlex.join(self._command("run", program))

    def provide(self, cache: Path) -> Path:
        """Makes the folder, unless this recipe has made it already. Invocations may share one."""
        folder = cache / f"{self.name}-{self.seed}-{self.shrink}-{self._recipe()}"
        cache.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                draft = folder.with_suffix(".partial")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                command = self._command("make", self.name)
                subprocess.run(command, cwd=draft, check=True, timeout=MAKING_SECONDS)
                draft.rename(folder)
        return folder

    def _recipe(self) -> str:
        sources = [Path(programs.__file__).with_name(f"{m}.py") for m in (self.module, "names")]
        text = b"".join(map(Path.read_bytes, sources)) + bytes(self.python().resolve())
        return hashlib.sha256(text).hexdigest()[:8]

    def _command(self, verb: str, function: str) -> list[str]:
        # Bytecode is to be found beside its source, and -P keeps the mount out of sys.path.
        command = ["env", "-u", "PYTHONPYCACHEPREFIX", f"PYTHONPATH={TESTS}"]
        if self.module == "packages":
            command.append(f"LD_LIBRARY_PATH={programs_environment()}/lib")
        command += [str(self.python()), "-PB", "-m", programs.__name__]
        return [*command, verb, f"{self.module}.{function}", str(self.seed), str(self.shrink)]
