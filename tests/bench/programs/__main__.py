"""`make MODULE.SET SEED SHRINK` fills the current directory.

`run MODULE.PROGRAM SEED SHRINK` prints a digest of the program's answer, then its seconds.
"""

import hashlib
import sys
from importlib import import_module
from pathlib import Path

from bench.stopwatch import Stopwatch


def main(verb: str, name: str, seed: str, shrink: str) -> None:
    module, _, function = name.partition(".")
    action = getattr(import_module(f"bench.programs.{module}"), f"{verb}_{function}")
    if verb == "make":
        action(Path.cwd(), int(seed), int(shrink))
    else:
        watch = Stopwatch()
        answer = action(watch, int(seed), int(shrink))
        print(int(hashlib.sha256(repr(answer).encode()).hexdigest(), 16), watch.seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
