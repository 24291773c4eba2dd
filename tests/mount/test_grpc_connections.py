"""Rapid buckets over TLS and proxies, and over connections that do not last."""

import errno
import os
from urllib.parse import urlsplit

import pytest
from emulator.client import Emulator
from harness.relay import EVERY_STREAM, Relay
from support import MIB, digest, noise

pytestmark = pytest.mark.kinds("rapid")


@pytest.fixture
def relay(emulator):
    with Relay(emulator.grpc_url) as relay:
        yield relay


def test_reading_and_writing_over_tls(authority, trusting, bucket, mount):
    data = noise(5 * MIB + 1)
    with Emulator([f"{bucket.name}:rapid"], tls=authority.issue()) as server:
        server.put(bucket.name, "old", data)
        mounted = mount(url=server.url, env=trusting)
        assert digest((mounted.path / "old").read_bytes()) == digest(data)
        (mounted.path / "new").write_bytes(data)
        assert digest(server.get(bucket.name, "new")) == digest(data)
        assert server.grpc_url.startswith("https:") and server.counters().ranges > 0


@pytest.mark.parametrize(
    "certificate, trusted, cause",
    [({}, False, "issuer"), ({"host": "elsewhere.invalid"}, True, "mismatch"),
     ({"days_left": -1}, True, "expired")],
    ids=["unknown authority", "wrong host", "expired"],
)
def test_a_bad_certificate(authority, trusting, bucket, mount, certificate, trusted, cause):
    bucket.put("file", b"data")
    with Emulator(tls=authority.issue(**certificate)) as server:
        mounted = mount(f"--grpc-endpoint={server.grpc_url}", env=trusting if trusted else {})
        with pytest.raises(OSError) as failure:
            (mounted.path / "file").read_bytes()
        assert failure.value.errno == errno.EIO
        assert "certificate" in mounted.log() and cause in mounted.log()
        assert server.counters().total == 0


@pytest.mark.parametrize("exempt", [False, True], ids=["https_proxy", "no_proxy"])
def test_a_proxy(authority, trusting, bucket, mount, exempt):
    # libcurl takes this name for loopback, but the rules for proxies do not.
    host = "storage.localhost"
    with Emulator([f"{bucket.name}:rapid"], tls=authority.issue(host)) as server:
        endpoint = server.grpc_url.replace("127.0.0.1", host)
        with Relay(server.grpc_url, proxy=True) as proxy:
            env = {"https_proxy": proxy.url, "no_proxy": host if exempt else ""}
            mounted = mount(f"--grpc-endpoint={endpoint}", env=trusting | env)
            (mounted.path / "new").write_bytes(b"data")
            assert server.get(bucket.name, "new") == b"data"
            assert set(proxy.tunnels) == (set() if exempt else {urlsplit(endpoint).netloc})


def test_a_read_outlives_its_connections(bucket, mount, relay):
    data = noise(16 * MIB)
    bucket.put("file", data)
    relay.cut_after = 3 * MIB
    mounted = mount(f"--grpc-endpoint={relay.url}")
    assert digest((mounted.path / "file").read_bytes()) == digest(data)
    assert len(relay.connections) > 16 // 3


@pytest.mark.parametrize(
    "mishap",
    [Relay.cut, lambda relay: relay.go_away(EVERY_STREAM), lambda relay: relay.go_away(0)],
    ids=["cut", "goaway sparing streams", "goaway refusing streams"],
)
def test_open_files_outlive_their_connections(bucket, mount, relay, mishap):
    data = noise(8 * MIB)
    bucket.put("file", data)
    mounted = mount(f"--grpc-endpoint={relay.url}")
    with open(mounted.path / "log", "wb", 0) as log, open(mounted.path / "file", "rb", 0) as file:
        for turn, offset in enumerate((7 * MIB, 2 * MIB, 5 * MIB)):
            log.write(b"%d" % turn)
            os.fsync(log.fileno())
            assert os.pread(file.fileno(), 100, offset) == data[offset:offset + 100]
            before = len(relay.connections)
            mishap(relay)
    (mounted.path / "next").write_bytes(b"next")
    assert (bucket.get("log"), bucket.get("next")) == (b"012", b"next")
    assert len(relay.connections) > before
