"""What `gcsfuse stats` says of requests, their price, and bytes read against bytes downloaded."""

import json
import os
import re
import subprocess

import pytest
from bench.prices import cost
from harness.mount import default_binary
from support import KIB, MIB, opened, settled_counters
from test_stats import environment, stats

pytestmark = pytest.mark.kinds("flat")


def run(*arguments):
    argv = [default_binary(), "stats", *arguments]
    return subprocess.run(argv, env=environment(), text=True, capture_output=True, timeout=10)


def report(path):
    text = run("--json", path).stdout
    assert text.isascii()
    return json.loads(text)


def traffic(figures):
    return [(f["name"], f["bytes_read"], f["bytes_downloaded"]) for f in figures["busiest_files"]]


def test_kinds_and_price_agree_with_what_the_server_saw(emulator, bucket, mount):
    bucket.put("d/in", b"data")
    path = mount().path
    assert os.listdir(path / "d") == ["in"]
    (path / "d/out").write_bytes((path / "d/in").read_bytes())
    (path / "d/in").unlink()
    seen = settled_counters(emulator)
    figures = report(path)
    kinds = {kind["kind"]: kind for kind in figures["requests_by_kind"]}
    assert sum(kind["count"] for kind in kinds.values()) == figures["requests"] == seen.total
    for name, price_class in ("NewReader", "B"), ("CreateObject", "A"), ("DeleteObject", "free"):
        assert (kinds[name]["count"], kinds[name]["class"]) == (1, price_class)
        assert 0 < kinds[name]["mean_ms"] <= kinds[name]["p99_ms"]
    assert figures["price"]["usd"] == pytest.approx(cost(seen.requests) * 0.0004 / 1000)
    assert f"about ${figures['price']['usd']:.6f} " in stats(path).stdout


def test_the_steps_of_a_resumable_upload_are_free(emulator, bucket, mount):
    path = mount("--memory-limit=32", "--parallel-uploads=false").path
    (path / "big").write_bytes(bytes(40 * MIB))
    seen = settled_counters(emulator).requests
    assert seen["resumable_chunk"] > 0
    assert report(path)["price"]["usd"] == pytest.approx(cost(seen) * 0.0004 / 1000)


def test_bytes_that_are_held_unread_or_read_twice_do_not_count_as_delivered(bucket, mount):
    bucket.put("small", bytes(512 * KIB))
    path = mount().path
    with opened(path / "small", os.O_RDONLY | os.O_DIRECT) as fd:
        for _ in range(3):
            assert len(os.pread(fd, 64 * KIB, 0)) == 64 * KIB
        figures = report(path)
        page = stats(path).stdout
    assert figures["download_delivered"] == 64 * KIB
    assert traffic(figures) == [("small", 192 * KIB, 512 * KIB)]
    assert re.search(r"^Reached the kernel +64.0 KiB +12% of 512.0 KiB$", page, re.MULTILINE)
    assert re.search(r"^ +192.0 KiB +512.0 KiB +small$", page, re.MULTILINE)


def test_read_ahead_counts_while_the_file_is_open(emulator, bucket, mount):
    bucket.put_generated("left", 64 * MIB)
    bucket.put_generated("whole", 3 * MIB + 5)
    path = mount().path
    (path / "whole").read_bytes()
    with opened(path / "left", os.O_RDONLY | os.O_DIRECT) as fd:
        for _ in range(6):
            os.read(fd, MIB)
        settled_counters(emulator)
        figures = report(path)
    (name, read, downloaded), whole = traffic(figures)
    assert (name, read) == ("left", 6 * MIB) and downloaded > read
    assert whole == ("whole", 3 * MIB + 5, 3 * MIB + 5)
    assert figures["download_delivered"] == 9 * MIB + 5
    assert figures["bytes_downloaded"] == downloaded + 3 * MIB + 5


def test_names_stay_text(bucket, mount):
    name = 'é "%s\\\x1b[2J\x9b\u202e\t'
    bucket.put(name, b"data")
    path = mount().path
    (path / name).read_bytes()
    assert traffic(report(path)) == [(name, 4, 4)]
    assert stats(path).stdout.endswith(r' é "%s\\\u001b[2J\u009b\u202e\u0009' + "\n")


def test_json_needs_a_mount(tmp_path):
    for arguments in ["--json"], [tmp_path, "--json"], ["--json", "--json"]:
        result = run(*arguments)
        assert result.returncode == 1 and "takes the mount point" in result.stderr
