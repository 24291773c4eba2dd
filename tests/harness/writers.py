"""A writer that cannot hear what its `close` returns."""

import marshal
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import marshal, os, sys
flags, pieces = marshal.loads(sys.stdin.buffer.read())
try:
    fd = os.open(sys.argv[1], os.O_WRONLY | flags)
    for offset, data in pieces:
        while data:
            count = os.pwrite(fd, data, offset)
            offset, data = offset + count, data[count:]
except OSError as error:
    os._exit(error.errno)
os._exit(0)
"""


def write_and_exit(path: Path, flags: int, pieces: list[tuple[int, bytes]]) -> None:
    """A process writes at each offset and exits with the file open. Raises what it was told."""
    child = subprocess.run([sys.executable, "-ISc", SCRIPT, path],
                           input=marshal.dumps((flags, pieces)))
    if child.returncode:
        raise OSError(child.returncode, os.strerror(child.returncode))
