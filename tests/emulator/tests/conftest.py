import grpc
import pytest

from emulator.client import Emulator
from emulator.tests.api import Api
from emulator.tests.rpcs import OPTIONS, Rpcs
from emulator.tests.s3 import S3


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


@pytest.fixture
def s3(emu, api):
    emu.create_bucket("s", kind="s3")
    return S3(api)


@pytest.fixture
def rpc(emu):
    emu.create_bucket("r", kind="rapid")
    emu.configure(redirects="never")
    with grpc.insecure_channel(emu.grpc_url.removeprefix("http://"), OPTIONS) as channel:
        rpcs = Rpcs(channel)
        yield rpcs
        for stream in rpcs.streams:
            stream.call.cancel()
            stream.half_close()
