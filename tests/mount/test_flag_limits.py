"""The flags that shape and bound requests, retries and memory."""

import errno
import os
import time
from pathlib import Path

import pytest
from support import KIB, MIB, digest, fails_with, noise, opened, settled_counters, together
from writing import created

pytestmark = pytest.mark.kinds("flat")

both_transports = pytest.mark.kinds("flat", "rapid")
READS = ["read", "bidi_read"]
UPLOADS = ["upload", "bidi_write"]


def descriptors(mounted):
    """What each of the daemon's descriptors refers to."""
    links = [Path(link).resolve() for link in Path(f"/proc/{mounted.pid}/fd").iterdir()]
    return [str(link) for link in links]


def local_addresses(mounted):
    """The source of each TCP connection of the daemon, as /proc writes it."""
    held = " ".join(descriptors(mounted))
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in held]


def count_failures(emulator, ops):
    return sum(r["op"] in ops and r["status"] in (503, 14) for r in emulator.requests())


def seconds_for(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


@both_transports
def test_app_name_is_in_every_request(emulator, mount):
    (mount("--app-name=my-job").path / "f").write_bytes(b"data")
    assert {r["headers"]["User-Agent"].split()[1] for r in emulator.requests()} == {"my-job"}


@both_transports
def test_connections_come_from_the_local_address(mount):
    mounted = mount("--experimental-local-socket-address=127.0.0.77")
    (mounted.path / "f").write_bytes(b"data")
    assert set(local_addresses(mounted)) == {"4D00007F"}


@pytest.mark.kinds("flat")
@pytest.mark.parametrize(
    "flag, most",
    [
        ("--max-conns-per-host=1", 1),
        ("--max-idle-conns-per-host=2", 2),
        ("--max-idle-conns-per-host=0", 0),
    ],
)
def test_ceilings_on_connections(emulator, bucket, mount, flag, most):
    names = [str(index) for index in range(6)]
    bucket.put_many(dict.fromkeys(names, b"data"))
    mounted = mount(flag)
    emulator.configure(latency_ms=20)
    assert together(lambda name: (mounted.path / name).read_bytes(), names) == [b"data"] * 6
    assert len(local_addresses(mounted)) <= most


@pytest.mark.kinds("flat")
def test_http_timeout_ends_a_slow_request(emulator, mount):
    root = mount("--http-client-timeout=500ms", "--max-retry-attempts=1").path
    emulator.add_fault("delay", op="upload", ms=3000)
    with fails_with(errno.EIO):
        (root / "d").mkdir()


@both_transports
def test_downloads_keep_to_their_rate(bucket, mount):
    bucket.put("f", noise(3 * MIB))
    path = mount(f"--limit-bytes-per-sec={2 * MIB}").path / "f"
    assert seconds_for(path.read_bytes) >= 0.45  # The first second's worth is free.


@both_transports
def test_requests_keep_to_their_rate(emulator, bucket, mount):
    bucket.put("f", b"data")
    root = mount("--limit-ops-per-sec=40", "--metadata-cache-ttl-secs=0").path
    emulator.reset_counters()
    seconds = seconds_for(lambda: [(root / str(index)).exists() for index in range(30)])
    assert 60 <= emulator.counters().total <= 40 * (1 + seconds) + 1


@both_transports
def test_max_retry_attempts(emulator, mount):
    root = mount("--max-retry-attempts=3").path
    emulator.add_fault("status", op=UPLOADS, times=None)
    with fails_with(errno.EIO):
        (root / "f").write_bytes(b"data")
    assert count_failures(emulator, UPLOADS) == 3


@both_transports
@pytest.mark.parametrize(
    "flag, failures", [("--max-retry-sleep=1ms", 30), ("--retry-multiplier=1", 14)]
)
def test_pauses_can_be_kept_short(emulator, bucket, mount, flag, failures):
    """Pauses that doubled would outlast the mount's lifetime."""
    bucket.put("f", b"data")
    root = mount(flag).path
    emulator.add_fault("status", op=READS, times=failures)
    assert (root / "f").read_bytes() == b"data"
    assert count_failures(emulator, READS) == failures


@both_transports
def test_chunk_retry_deadline_ends_a_failing_upload(emulator, mount):
    root = mount("--chunk-retry-deadline-secs=1").path
    emulator.add_fault("status", op=UPLOADS, times=None)
    with fails_with(errno.EIO):
        (root / "f").write_bytes(b"data")
    assert count_failures(emulator, UPLOADS) > 1


@both_transports
def test_chunk_transfer_timeout_resends_a_silent_upload(emulator, bucket, mount):
    path = mount("--chunk-transfer-timeout-secs=1").path / "f"
    emulator.add_fault("stall", op=UPLOADS)
    assert 1 <= seconds_for(lambda: path.write_bytes(b"data")) < 20  # The default is 30.
    assert bucket.get("f") == b"data"


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("blocks", [0, 1])
def test_ceiling_on_read_ahead(emulator, bucket, mount, blocks):
    bucket.put_generated("f", 64 * MIB)
    flags = [f"--read-global-max-blocks={blocks}", "--read-block-size-mb=1"]
    with opened(mount("--experimental-o-direct", *flags).path / "f") as fd:
        for _ in range(64):
            os.read(fd, 128 * KIB)
        ahead = settled_counters(emulator).bytes_down - 8 * MIB
    assert (blocks - 1) * MIB < ahead <= blocks * MIB


@both_transports
@pytest.mark.parametrize("blocks, spills", [(0, True), (1, True), (4, False)])
def test_ceiling_on_unsent_data_in_memory(bucket, mount, tmp_path, blocks, spills):
    data = noise(2 * MIB)
    temp = tmp_path / "spill"
    temp.mkdir()
    flags = [f"--write-global-max-blocks={blocks}", "--write-block-size-mb=1"]
    mounted = mount("--temp-dir", temp, *flags)
    with created(mounted.path / "f") as fd:
        os.write(fd, data)
        assert any(name.startswith(f"{temp}/") for name in descriptors(mounted)) == spills
    assert digest(bucket.get("f")) == digest(data)
