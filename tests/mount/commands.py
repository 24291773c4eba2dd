"""Running the commands that act on paths."""

import json
import subprocess

from harness.mount import CLOSED_PORT, default_binary

ENVIRONMENT = {"GCE_METADATA_HOST": CLOSED_PORT, "AWS_EC2_METADATA_DISABLED": "true"}


def run(*words, binary=None, **options):
    return subprocess.run([binary or default_binary(), *words], capture_output=True, text=True,
                          timeout=50, env=ENVIRONMENT, **options)


def report(*words, **options):
    done = run(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def complaint(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 1, done
    return done.stderr
