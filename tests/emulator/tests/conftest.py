import pytest

from emulator.client import Emulator
from emulator.tests.api import Api


@pytest.fixture(scope="session")
def running_emulator():
    with Emulator() as emulator:
        yield emulator


@pytest.fixture
def emu(running_emulator):
    running_emulator.reset()
    running_emulator.create_bucket("b")
    return running_emulator


@pytest.fixture
def api(emu):
    return Api(emu.url)
