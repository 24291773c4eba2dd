"""Many processes that read and write a mount, each checking what it reads against its own copy.

    crowd.py MOUNT_POINT PROCESSES SECONDS SEED REPORT_DIR

Each leaves a JSON report: how many operations it did, and the digest of every file that it kept.
"""

import json
import multiprocessing
import os
import random
import sys
import time
from pathlib import Path

from support import KIB, MIB, digest, noise, opened

SHARED_SIZE = 8 * MIB
SHARED_NAMES = [f"shared/{number}" for number in range(4)]
NAMES_EACH = 4
# The last is too much for one request at --memory-limit=64.
SIZES, SIZE_WEIGHTS = (4 * KIB, 256 * KIB, 2 * MIB, 20 * MIB), (60, 30, 9.5, 0.5)


def shared_content(seed):
    return {name: noise(SHARED_SIZE, f"{seed} {name}") for name in SHARED_NAMES}


def expect(path, start, expected):
    """Reads from the daemon, and not from what the kernel remembers."""
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        file.seek(start)
        assert file.read(len(expected)) == expected, f"wrong bytes in {path} from {start} on"


class Worker:
    def __init__(self, root, number, seed, shared):
        self.root = root
        self.shared = shared
        self.dice = random.Random(f"{seed} {number}")
        self.names = [f"{number}/{index}" for index in range(NAMES_EACH)]
        self.files = {}

    def some_bytes(self, most):
        size = self.dice.randint(1, most)
        pattern = self.dice.randbytes(min(size, 4099))
        return (pattern * (size // len(pattern) + 1))[:size]

    def replace(self, name):
        data = self.some_bytes(*self.dice.choices(SIZES, SIZE_WEIGHTS))
        with open(self.root / name, "wb") as file:
            file.write(data)
        self.files[name] = bytearray(data)

    def append(self, name):
        data = self.some_bytes(64 * KIB)
        with open(self.root / name, "ab", buffering=0) as file:
            file.write(data[:100])
            os.fsync(file.fileno())
            file.write(data[100:])
        self.files[name] += data

    def edit(self, name):
        with opened(self.root / name, os.O_RDWR) as fd:
            for _ in range(self.dice.randint(1, 8)):
                offset = self.dice.randrange(len(self.files[name]))
                data = self.some_bytes(8 * KIB)
                assert os.pwrite(fd, data, offset) == len(data)
                self.files[name][offset:offset + len(data)] = data

    def read(self, name):
        assert (self.root / name).stat().st_size == len(self.files[name]), f"wrong size of {name}"
        expect(self.root / name, 0, self.files[name])

    def read_shared(self, _):
        name = self.dice.choice(SHARED_NAMES)
        start = self.dice.randrange(SHARED_SIZE)
        expect(self.root / name, start, self.shared[name][start:start + self.dice.randint(1, MIB)])

    def rename(self, name):
        target = self.dice.choice(self.names)
        os.rename(self.root / name, self.root / target)
        self.files[target] = self.files.pop(name)

    def remove(self, name):
        os.unlink(self.root / name)
        del self.files[name]

    def list(self, name):
        found = sorted(os.listdir((self.root / name).parent))
        assert found == sorted(map(os.path.basename, self.files)), f"{found} beside {name}"

    def step(self):
        name = self.dice.choice(self.names)
        choices = [self.replace, self.append, self.edit, self.rename, self.remove, self.list]
        choices += [self.read, self.read_shared] * 2
        (self.dice.choice(choices) if name in self.files else self.replace)(name)

    def run(self, start, seconds, report):
        start.wait()
        deadline = time.monotonic() + seconds
        (self.root / self.names[0]).parent.mkdir()
        operations = 0
        while operations < NAMES_EACH or time.monotonic() < deadline:
            self.step()
            operations += 1
        files = {name: digest(data) for name, data in self.files.items()}
        report.write_text(json.dumps({"operations": operations, "files": files}))


def main(root, count, seconds, seed, reports):
    shared = shared_content(seed)
    forking = multiprocessing.get_context("fork")
    start = forking.Barrier(int(count))
    processes = [
        forking.Process(
            name=f"{number} of seed {seed}",
            target=Worker(Path(root), number, seed, shared).run,
            args=(start, float(seconds), Path(reports, f"{number}.json")),
        )
        for number in range(int(count))
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return any(process.exitcode for process in processes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
