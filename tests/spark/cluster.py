"""A standalone Spark cluster on loopback, whose workers each see a mount of their own."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Sequence

from harness.mount import ROOT, Argument, isolated_environment
from harness.process import wait_until

PATIENCE = 120
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


def seeing_at(path: Path, source: Path) -> list[Argument]:
    """A wrapper whose command finds `source` at `path`, as on a machine of its own."""
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh", source, path]


class Cluster(ExitStack):
    """A master, and a worker of one core for each of `sources`, which it sees at `path`."""

    def __init__(self, scratch: Path, path: Path, sources: Sequence[Path]) -> None:
        super().__init__()
        self._scratch, self._path, self._sources = scratch, path, sources
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = str(free.getsockname()[1])
        self.url = f"spark://127.0.0.1:{self._port}"

    def __enter__(self) -> "Cluster":
        try:
            self._start("master", [], "master.Master", "--port", self._port)
            for index, source in enumerate(self._sources):
                self._start(f"worker-{index}", seeing_at(self._path, source), "worker.Worker",
                            "--cores", "1", "--memory", "1g",
                            "--work-dir", self._scratch / f"worker-{index}", self.url)
            log = self._scratch / "master.log"
            wait_until(lambda: log.read_text().count("Registering worker") >= len(self._sources),
                       "the workers to register", PATIENCE)
        except BaseException:
            self.close()
            raise
        return self

    def tasks_run(self) -> list[int]:
        """By each worker."""
        return [sum(log.read_text().count("Finished task") for log in folder.glob("*/*/stderr"))
                for folder in sorted(self._scratch.glob("worker-?"))]

    def _start(self, name: str, wrapper: Sequence[Argument], role: str, *words: Argument) -> None:
        prefix = Path(os.environ.get("SPARK", ROOT / "build/spark")).resolve()
        home = next(prefix.glob("lib/python3.*/site-packages/pyspark"))
        environment = isolated_environment(self._scratch) | {
            "JAVA_HOME": f"{prefix}/lib/jvm", "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(self._scratch),
            "PYSPARK_PYTHON": f"{prefix}/bin/python", "JAVA_TOOL_OPTIONS": JAVA_OPTIONS}
        with open(self._scratch / f"{name}.log", "w") as log:
            process = subprocess.Popen(
                [*wrapper, home / "bin/spark-class", f"org.apache.spark.deploy.{role}",
                 "--host", "127.0.0.1", "--webui-port", "0", *words], env=environment,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        self.callback(process.wait)
        self.callback(os.killpg, process.pid, signal.SIGKILL)
