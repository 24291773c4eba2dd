"""--prometheus-port serves true figures, in a form that Prometheus takes, to any client."""

import errno
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest
from harness.mount import ROOT
from harness.process import wait_until
from support import KIB, MIB, fails_with, noise, opened, settled_counters
from watching import Watched

pytestmark = pytest.mark.kinds("flat")

every_kind = pytest.mark.kinds("flat", "hns", "rapid")
NAMING_ADVICE = re.compile(
    r'\w+ (counter metrics should have "_total" suffix'
    r'|non-histogram and non-summary metrics should not have "_count" suffix)'
)
GCSFUSE_NAMES = {
    "counter": "fs_ops_count fs_ops_error_count gcs_request_count gcs_retry_count gcs_reader_count "
    "gcs_read_count gcs_read_bytes_count gcs_download_bytes_count file_cache_read_count "
    "file_cache_read_bytes_count",
    "histogram": "fs_ops_latency file_cache_read_latencies gcs_request_latencies read_block_sizes",
}


@pytest.fixture
def watched(mount):
    return Watched(mount)


def do_a_bit_of_everything(path):
    (path / "d").mkdir()
    (path / "d/f").write_bytes(b"data")
    (path / "d/f").chmod(0o600)
    (path / "d/f").rename(path / "d/g")
    with fails_with(errno.ENOTEMPTY):
        (path / "d").rmdir()
    assert not (path / "absent").exists()
    with opened(path / "d/g", os.O_RDONLY | os.O_DIRECT) as fd:
        assert os.read(fd, 4096) == b"data"
    (path / "d/g").unlink()
    (path / "d").rmdir()


def test_promtool_has_only_advice_on_gcsfuses_names(watched):
    do_a_bit_of_everything(watched.path)
    page = watched.page()
    promtool = shutil.which("promtool") or ROOT / "build/promtool"
    check = subprocess.run(
        [promtool, "check", "metrics"], input=page, text=True, capture_output=True, timeout=30
    )
    advice = (check.stdout + check.stderr).splitlines()
    assert [line for line in advice if not NAMING_ADVICE.fullmatch(line)] == []
    assert set() < {line.split()[0] for line in advice} <= set(GCSFUSE_NAMES["counter"].split())
    for kind, names in GCSFUSE_NAMES.items():
        for name in names.split():
            assert f"# TYPE {name} {kind}\n" in page


def test_the_manual_lists_every_metric(watched):
    manual = (ROOT / "docs/monitoring.md").read_text()
    served = re.findall(r"^# TYPE (\w+)", watched.page(), re.MULTILINE)
    assert sorted(served) == sorted(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE))


@every_kind
def test_operations_and_requests_go_by_gcsfuses_labels(watched):
    do_a_bit_of_everything(watched.path)
    samples = watched.samples()
    for op, count in {"MkDir": 1, "CreateFile": 1, "Rename": 1, "Unlink": 1, "RmDir": 2}.items():
        assert samples[f'fs_ops_count{{fs_op="{op}"}}'] == count
    assert samples['fs_ops_error_count{fs_op="RmDir",fs_error_category="DIR_NOT_EMPTY"}'] == 1
    assert samples['fs_ops_error_count{fs_op="LookUpInode",fs_error_category="NO_FILE_OR_DIR"}'] > 0
    assert samples['gcs_request_count{gcs_method="MoveObject"}'] == 1
    assert samples['gcs_request_count{gcs_method="UpdateObject"}'] == 1
    assert samples['gcs_request_count{gcs_method="Others"}'] == 1  # The test of permissions.


@every_kind
def test_a_write_is_one_request_from_the_kernel(watched):
    def requests():
        return sum(n for name, n in watched.samples().items() if name.startswith("fs_ops_count"))

    with open(watched.path / "new", "wb", buffering=0) as file:
        before = requests()
        for _ in range(100):
            file.write(bytes(4096))
        assert 100 <= requests() - before < 110


def test_bytes_are_counted_once_in_each_direction(bucket, watched):
    size = 20 * MIB + 5
    bucket.put_generated("down", size)
    assert len((watched.path / "down").read_bytes()) == size
    (watched.path / "up").write_bytes(noise(size))
    samples = watched.samples()
    for name in ("read", "written", "uploaded"):
        assert samples[f"gcsfuse_{name}_bytes_total"] == size
    assert samples["gcs_read_bytes_count"] == samples["read_block_sizes_sum"] == size
    assert samples["gcsfuse_read_ahead_used_bytes_total"] > size / 2
    assert samples["gcsfuse_read_ahead_wasted_bytes_total"] == 0
    assert samples["gcsfuse_unsent_bytes"] == 0


def test_what_a_reader_leaves_behind_is_wasted(emulator, bucket, watched):
    bucket.put_generated("f", 100 * MIB)
    with opened(watched.path / "f") as fd:
        for _ in range(8):
            os.read(fd, MIB)
        settled_counters(emulator)
        assert watched["gcsfuse_buffer_bytes"] > 0
    wait_until(lambda: watched["gcsfuse_buffer_bytes"] == 0, "the buffers to be freed")
    samples = watched.samples()
    unread = samples["gcs_read_bytes_count"] - samples["gcsfuse_read_bytes_total"]
    assert samples["gcsfuse_read_ahead_wasted_bytes_total"] == unread > 0


def test_a_download_dropped_while_it_waits_for_the_rate_is_not_left_open(bucket, mount):
    bucket.put_generated("f", 100 * MIB)
    watched = Watched(mount, f"--limit-bytes-per-sec={8 * MIB}")
    with opened(watched.path / "f") as fd:
        for _ in range(10):
            os.read(fd, MIB)
    wait_until(lambda: watched["gcsfuse_buffer_bytes"] == 0, "the buffers to be freed")
    began, ended = (watched[f'gcs_reader_count{{io_method="{m}"}}'] for m in ("opened", "closed"))
    assert began == ended > 0


@every_kind
def test_bytes_are_unsent_until_fsync(watched):
    with opened(watched.path / "f", os.O_WRONLY | os.O_CREAT) as fd:
        for size in (300 * KIB, 7):
            os.write(fd, bytes(size))
            assert watched["gcsfuse_unsent_bytes"] == size
            os.fsync(fd)
            assert watched["gcsfuse_unsent_bytes"] == 0


def test_a_listing_turns_misses_into_hits(bucket, watched):
    def lookups():
        name = "gcsfuse_metadata_cache_lookups_total"
        return [watched[f'{name}{{cache_hit="{hit}"}}'] for hit in ("true", "false")]

    assert not (watched.path / "a").exists()
    assert lookups() == [0, 1]
    os.listdir(watched.path)
    # O_EXCL has the kernel ask again.
    (watched.path / "a").touch(exist_ok=False)
    assert lookups() == [1, 1]
    assert not (watched.path / "b").exists()
    assert watched["gcsfuse_metadata_cache_bytes"] > 0


def test_retries_are_counted(emulator, watched):
    emulator.add_fault("status", status=503, times=2)
    os.listdir(watched.path)
    assert watched['gcs_retry_count{retry_error_category="OTHER_ERRORS"}'] == 2


@pytest.mark.parametrize("foreground", [True, False])
def test_a_port_in_use_fails_the_mount(mount_error, foreground):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = mount_error(f"--prometheus-port={port}", foreground=foreground)
    assert f"port {port}: Address already in use" in line


def connect(watched):
    return socket.create_connection(("127.0.0.1", watched.port), timeout=5)


def test_each_request_gets_its_status(watched):
    for request, status in {
        b"GET /metrics?x=1 HTTP/1.0\n\n": 200,
        b"HEAD /metrics HTTP/1.1\r\n\r\n": 200,
        b"GET /metricsx HTTP/1.1\r\n\r\n": 404,
        b"POST /metrics HTTP/1.1\r\n\r\n": 405,
        b"\r\n\r\n": 400,
        b"\0\xff \n\n": 400,
        b"GET /" + b"x" * 9 * KIB: 431,
    }.items():
        with connect(watched) as client, client.makefile("rb") as replies:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            head, _, body = replies.read().partition(b"\r\n\r\n")
        assert int(head.split()[1]) == status
        assert bool(body) != request.startswith(b"HEAD")


def test_silent_clients_neither_pile_up_nor_shut_others_out(watched):
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(watched)) for _ in range(20)]
        assert watched["gcsfuse_memory_limit_bytes"] > 0
        assert [client.recv(1) for client in silent[:13]] == [b""] * 13
