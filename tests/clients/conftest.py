"""Fixtures that mount the emulator with other people's clients."""

from contextlib import ExitStack

import pytest
from emulator.client import Emulator
from harness import network, peers
from harness.bucket import Bucket


@pytest.fixture
def emulator():
    assert network.is_isolated(), "run these tests with `make check-clients`"
    network.raise_loopback()
    with Emulator(buckets=[]) as emulator:
        yield emulator


@pytest.fixture
def bucket(emulator):
    return Bucket(emulator, "test-bucket")


@pytest.fixture(params=[peers.mount_gcsfuse, peers.mount_rclone], ids=["gcsfuse", "rclone"])
def mount_peer(request, emulator, bucket, tmp_path):
    """mount_peer() returns the path of a mount that lasts until the test ends."""
    with ExitStack() as mounts:

        def start():
            mounted = mounts.enter_context(request.param(emulator.url, bucket.name, tmp_path))
            mounts.callback(lambda: print(mounted.log()))
            return mounted.path

        yield start
