"""Fixtures for tests on real mounts of the emulator."""

import os
import zlib
from contextlib import ExitStack

import pytest
from emulator.client import Emulator
from harness.bucket import Bucket
from harness.certificates import Authority
from harness.mount import Mount, MountError

# The kinds of bucket for a test that has no @pytest.mark.kinds(...) of its own.
DEFAULT_KINDS = ("flat", "hns", "rapid")
EVERY_KIND = bool(os.environ.get("EVERY_KIND") or os.environ.get("SOAK"))


def default_kinds(test_name):
    """Outside a soak, a flat bucket and one of the other two, so that `make check` stays short."""
    others = DEFAULT_KINDS[1:]
    chosen = others[zlib.crc32(test_name.encode()) % len(others)]
    return DEFAULT_KINDS if EVERY_KIND else ("flat", chosen)


def pytest_configure(config):
    config.addinivalue_line("markers", "kinds(*kinds): run only on these kinds of bucket")


def pytest_generate_tests(metafunc):
    if "bucket_kind" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("kinds")
        kinds = marker.args if marker else default_kinds(metafunc.function.__name__)
        metafunc.parametrize("bucket_kind", kinds)


@pytest.fixture(scope="session")
def emulator_process():
    with Emulator(buckets=[]) as emulator:
        yield emulator


@pytest.fixture
def emulator(emulator_process):
    """This worker's emulator, with no buckets, faults, counts or settings."""
    emulator_process.reset()
    return emulator_process


@pytest.fixture
def bucket(emulator, bucket_kind):
    return Bucket(emulator, "test-bucket", bucket_kind)


@pytest.fixture
def mount(emulator, bucket):
    """mount(*flags, source=BUCKET, url=URL, **Mount's options) mounts until the test ends."""
    with ExitStack() as mounts:

        def start(*flags, source=bucket.name, url=emulator.url, **options):
            mounted = mounts.enter_context(Mount(url, source, *flags, **options))
            mounts.callback(lambda: print(mounted.log()))
            return mounted

        yield start


@pytest.fixture
def mount_error(mount):
    """Like `mount`, but expects status 1 and one line on stderr, and returns that line."""

    def start(*flags, **options):
        with pytest.raises(MountError) as failure:
            mount(*flags, **options)
        assert failure.value.status == 1, failure.value.log
        assert len(failure.value.stderr.splitlines()) == 1, failure.value.stderr
        return failure.value.stderr.strip()

    return start


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def trusting(authority):
    return {"SSL_CERT_FILE": str(authority.certificate)}
