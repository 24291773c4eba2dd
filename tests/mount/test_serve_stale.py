"""--serve-stale: what is cached is served while the server is silent, and only then."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from commands import report
from harness.process import wait_until
from journaling import files_under
from support import MIB, fails_with, listing, noise

pytestmark = pytest.mark.kinds("flat", "s3")
FILES = {"small": b"small", "d/large": noise(5 * MIB), "d/e/deep": b"deep"}
CUT_OFF, BACK = "The server does not answer", "The server answers again"


@pytest.fixture
def stale(bucket, mount, tmp_path):
    bucket.put_many({f"data/set/{name}": data for name, data in FILES.items()})
    return lambda: mount("--serve-stale", f"--cache-dir={tmp_path}", "--metadata-cache-ttl-secs=0")


def cut_off(emulator, kind="stall"):
    emulator.add_fault(kind, times=None)


@pytest.mark.parametrize("kind", ["stall", "reset", "status"])
def test_what_was_read_is_served_until_the_server_returns(emulator, bucket, stale, kind):
    mounted = stale()
    path = mounted.path / "data/set"
    assert files_under(path) == FILES
    cut_off(emulator, kind)
    bucket.put("data/set/small", b"newer")
    assert files_under(path) == FILES and not (path / "absent").exists()
    assert mounted.log().count(CUT_OFF) == 1
    emulator.clear_faults()
    wait_until(lambda: BACK in mounted.log(), "the probe")
    assert (path / "small").read_bytes() == b"newer"


def test_a_warmed_tree_mounts_and_is_served_with_no_server(emulator, bucket, stale):
    bucket.put("data/", b"", {"goog-reserved-posix-mode": "750", "mode": "040750"})
    bucket.put("elsewhere", b"not warmed")
    with stale() as first:
        report("warm", first.path / "data/set")
    cut_off(emulator)
    mounted = stale()
    assert files_under(mounted.path / "data/set") == FILES
    assert (mounted.path / "data").stat().st_mode & 0o777 == 0o750
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit((mounted.path / "elsewhere").read_bytes)
        assert listing(mounted.path / "data/set") == ["d", "small"] and not waiting.done()
        emulator.clear_faults()
        assert waiting.result(40) == b"not warmed"


def test_a_denial_or_a_missing_object_is_not_covered_up(emulator, bucket, stale):
    mounted = stale()
    path = mounted.path / "data/set"
    report("warm", path)
    assert files_under(path) == FILES
    bucket.delete("data/set/small")
    assert not (path / "small").exists()
    cut_off(emulator)
    assert not (path / "small").exists()
    emulator.clear_faults()
    emulator.add_fault("status", status=403, times=None)
    wait_until(lambda: BACK in mounted.log(), "the probe")
    with fails_with(errno.EACCES):
        os.stat(path / "d/large")
    emulator.clear_faults()
    cut_off(emulator, "reset")
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(os.stat, path / "d/large")
        wait_until(lambda: mounted.log().count(CUT_OFF) == 2, "the second outage")
        with pytest.raises(TimeoutError):
            waiting.result(0.3)
        emulator.clear_faults()
