"""The runner on somebody's bucket, which here is the emulator's, and the checks in its jobs."""

import subprocess
from pathlib import Path

import pytest
from bench import jobs, results
from emulator.client import Emulator
from emulator.content import MIB, generate

RUN = Path(__file__).parents[1] / "run"


@pytest.mark.parametrize("kind", ["flat", "rapid"])
def test_a_run_on_a_bucket_keeps_to_its_prefix(kind, tmp_path):
    with Emulator() as emulator:
        emulator.create_bucket("theirs", kind=kind)
        emulator.put_many("theirs", {"d/0": b"kept", "model": b"kept"})
        before = emulator.names("theirs"), emulator.folders("theirs")
        subprocess.run(
            [RUN, "--bucket=theirs", f"--endpoint={emulator.url}", f"--output={tmp_path}",
             f"--grpc-endpoint={emulator.grpc_url}", "--workloads=epoch,checkpoint",
             "--clients=ours", "--runs=2", "--shrink=64", "--cold-memory"],
            check=True, timeout=100,
        )
        assert (emulator.names("theirs"), emulator.folders("theirs")) == before
        names = {request["name"] for request in emulator.requests() if request["name"]}
        assert names and all(name.startswith("gcsfuse-c-check-") for name in names)
    runs = results.read(tmp_path.iterdir())
    assert [(run.workload, run.repeat) for run in runs] == [
        ("epoch", 1), ("epoch", 2), ("checkpoint", 1), ("checkpoint", 2)
    ]
    assert {(r.status, r.bucket_kind, r.model) for r in runs} == {("finished", kind, "endpoint")}


def test_a_scan_notices_a_misplaced_block(tmp_path):
    first, second = generate(2 * MIB)
    (tmp_path / "big").write_bytes(first + second + second)
    with pytest.raises(SystemExit, match=f"offset {2 * MIB}"):
        jobs.scan(jobs.Stopwatch(), str(tmp_path / "big"))


def test_an_epoch_notices_another_files_bytes(tmp_path):
    for name in "01":
        (tmp_path / name).write_bytes(b"".join(generate(100, seed=0)))
    with pytest.raises(SystemExit, match="/1$"):
        jobs.epoch(jobs.Stopwatch(), str(tmp_path), "1", "1")


def test_an_object_with_a_period_repeats_it():
    with Emulator(["bucket"]) as emulator:
        stored = emulator.put_generated("bucket", "big", 250, period=100)
        expected = (b"".join(generate(100)) * 3)[:250]
        assert emulator.get("bucket", "big") == expected
        assert stored["crc32c"] == emulator.put("bucket", "plain", expected)["crc32c"]
