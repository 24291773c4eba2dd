"""Helpers for the tests of --write-back."""

import os

from support import opened

CHANGES = ["upload", "delete", "move", "patch", "folder_create"]
# The environment of a daemon for which a refusal soon counts as a failure.
IMPATIENT = {"GCSFUSE_TEST_PATIENCE_MS": "300"}


def sync(path):
    with opened(path) as fd:
        os.fsync(fd)


def files_of(bucket):
    return {name: bucket.get(name) for name in bucket.names() if not name.endswith("/")}


def files_under(path):
    return {str(p.relative_to(path)): p.read_bytes() for p in path.rglob("*") if p.is_file()}


def stall_changes(emulator, **details):
    emulator.add_fault("stall", op=CHANGES, times=None, **details)


def refuse_changes(emulator, **details):
    emulator.add_fault("status", op=CHANGES, times=None, status=403, **details)
