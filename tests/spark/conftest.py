"""The fixtures of the mount tests, and one that runs Spark."""

from contextlib import ExitStack

import pytest
from mount.conftest import (  # noqa: F401
    bucket, emulator, emulator_process, mount, pytest_generate_tests)
from spark.driver import Driver


@pytest.fixture
def spark(mount, tmp_path):  # noqa: F811
    """spark(script, directory) runs until the test ends, and is killed before the mounts go."""
    with ExitStack() as drivers:
        yield lambda script, directory, **options: drivers.enter_context(
            Driver(script, directory, tmp_path, **options))
