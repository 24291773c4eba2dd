"""The fixtures of the mount tests."""

from mount.conftest import (  # noqa: F401
    bucket, emulator, emulator_process, mount, pytest_generate_tests)
