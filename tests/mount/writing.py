"""Helpers shared by the tests that change a bucket."""

import os
import subprocess

from support import MIB, opened

SCRATCH = ".gcsfuse-c_tmp/"
# The lowest limit, at which a few MiB are too much for one request.
TIGHT = "--memory-limit=32"
LARGE = 10 * MIB + 123
CHANGES = ("upload", "resumable_start", "compose", "rewrite", "move", "patch", "delete")


def created(path):
    return opened(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def visible(bucket):
    """The names in the bucket, apart from parts, which are deleted in the background."""
    return [name for name in bucket.names() if not name.startswith(SCRATCH)]


def contents(bucket):
    return {name: bucket.get(name) for name in visible(bucket)}


def metadata(bucket, name):
    return bucket.stat(name).get("metadata", {})


def changes(emulator):
    """How many requests of each kind have tried to change a bucket."""
    return {op: count for op, count in emulator.counters().requests.items() if op in CHANGES}


def remount(mount, mounted, *flags):
    """Returns the root of a new daemon, which knows only what is in the bucket."""
    assert mounted.unmount() == 0
    return mount(*flags).path


def shell(directory, script):
    """Runs `script`, which must succeed, and returns its output."""
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C", "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(
        ["bash", "-euc", script], cwd=directory, env=environment, text=True, timeout=50
    )
