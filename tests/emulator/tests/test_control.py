"""Faults, counters, the network model and the life of the process."""

import http.client
import os
import select
import ssl
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from emulator.client import Emulator, EmulatorError
from emulator.tests.api import MIB, OBJECTS, Api, multipart_body, path_of


def test_fault_strikes_only_what_it_names(emu, api):
    emu.put_many("b", {"a": b"", "z": b""})
    emu.add_fault("status", op="stat", name="^a$", skip=1, times=2, status=429)
    assert [api("GET", path_of(name)).status for name in "azaaa"] == [200, 200, 429, 429, 200]
    assert [request["status"] for request in emu.requests()] == [200, 200, 429, 429, 200]
    assert emu.counters().requests == {"stat": 5}


def test_random_faults_follow_the_seed(emu, api):
    def statuses(seed):
        emu.configure(seed=seed)
        return [api("GET", OBJECTS).status for _ in range(20)]

    emu.add_fault("status", times=None, probability=0.5)
    assert statuses(1) == statuses(1) != statuses(2)


@pytest.mark.parametrize("kind, names", [("reset", []), ("lose_reply", ["f"])])
def test_reset_comes_before_the_change_and_a_lost_reply_after(emu, api, kind, names):
    emu.add_fault(kind, op="upload", name="f")
    with pytest.raises(ConnectionError):
        api.multipart(multipart_body({"name": "f"}, b"data"))
    assert emu.names("b") == names


@pytest.mark.parametrize("after", [0, 10, MIB + 1])
def test_cut_delivers_exactly_what_it_says(emu, api, after):
    emu.put_generated("b", "f", 3 * MIB)
    emu.add_fault("cut", op="read", after=after)
    with pytest.raises(http.client.IncompleteRead) as cut:
        api.read("f")
    assert cut.value.partial == emu.get("b", "f")[:after]


@pytest.mark.parametrize("after", [None, 2])
def test_stall_holds_the_connection(emu, after):
    emu.put("b", "f", b"data")
    emu.add_fault("stall", after=after)
    with pytest.raises(TimeoutError):
        Api(emu.url, timeout=0.2).read("f")


def test_flip_changes_one_bit_in_either_direction(emu, api):
    emu.put("b", "f", bytes(2 * MIB))
    emu.add_fault("flip", op="read", after=MIB + 3)
    assert api.read("f").data == bytes(MIB + 3) + b"\1" + bytes(MIB - 4)
    emu.add_fault("flip", op="upload")
    assert [api.upload("f", b"123456789", {"X-Goog-Hash": "crc32c=4waSgw=="}).status
            for _ in range(2)] == [400, 200]


def test_abandoned_read_stops_being_sent(emu, api):
    emu.put_generated("b", "f", 32 * MIB)
    with api.connect() as connection:
        connection.request("GET", "/b/f")
        connection.getresponse().close()
    while emu.counters().in_flight:
        time.sleep(0.01)
    assert emu.counters().bytes_down < 32 * MIB


def test_delayed_requests_overlap(emu, api):
    emu.add_fault("delay", ms=500, times=3)
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: api("GET", OBJECTS).status, range(3))) == {200}
    assert emu.counters().peak_in_flight["list"] == 3


def test_model_is_never_faster_than_its_figures(emu, api):
    emu.configure(model="regional")
    started = time.monotonic()
    api.upload("f", bytes(10_000_000))
    uploaded = time.monotonic()
    api.read("f")
    timer_error = 0.004
    assert uploaded - started > 0.060 + 0.100 - timer_error
    assert time.monotonic() - uploaded > 0.030 + 0.050 - timer_error


def test_mistaken_control_calls_are_errors(emu):
    for mistake in (lambda: emu.add_fault("status", op="get"), lambda: emu.configure(speed=1),
                    lambda: emu.create_bucket("c", "round"), lambda: emu.get("b", "missing")):
        with pytest.raises(EmulatorError):
            mistake()


def test_load_keeps_files_symlinks_and_empty_directories(emu, tmp_path):
    (tmp_path / "d/empty").mkdir(parents=True)
    (tmp_path / "d/f").write_bytes(b"data")
    (tmp_path / "link").symlink_to("d")
    emu.load("b", tmp_path, "tree/")
    emu.load("b", tmp_path / "d/f")
    assert emu.names("b") == ["f", "tree/d/empty/", "tree/d/f", "tree/link"]
    assert emu.stat("b", "tree/link")["metadata"] == {"gcsfuse_symlink_target": "d"}
    assert emu.get("b", "tree/d/f") == b"data"


def test_https(tmp_path):
    cert, key = tmp_path / "cert", tmp_path / "key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key],
                   check=True, capture_output=True)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cert)))
    with Emulator(["b"], tls=(cert, key)) as emu:
        link = emu.put_generated("b", "f", 3 * MIB)["mediaLink"]
        assert link.startswith("https://")
        assert opener.open(link, timeout=20).read() == emu.get("b", "f")


def test_exits_with_its_parent_and_leaves_no_files(tmp_path):
    script = ("from emulator.client import Emulator; emu = Emulator(['b']).__enter__();"
              "emu.put_generated('b', 'f', 1 << 22); print(emu.pid, flush=True); input()")
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2],
                          env=os.environ | {"TMPDIR": str(tmp_path)},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        with open(os.pidfd_open(int(parent.stdout.readline()))) as child:
            parent.kill()
            assert select.select([child], [], [], 20)[0]
    assert not any(tmp_path.iterdir())
