"""Unmodified Spark on file:// paths inside a mount. `make check-spark` runs these."""

import errno
import json
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from spark.cluster import seeing_at

LIFETIME = 900
pytestmark = pytest.mark.timeout(LIFETIME)

LOG = "sink/_spark_metadata"
BATCHES = 9
ROWS_PER_BATCH = 100
COMPACTED = {2, 5, 8}


def rows_of(batches):
    return list(range(batches * ROWS_PER_BATCH))


def log_name(batch):
    return f"{batch}.compact" if batch in COMPACTED else str(batch)


def feed(bucket, batch):
    """Each input repeats all those before it, so a job that lost its state writes rows twice."""
    bucket.put(f"input/{batch}", "".join(f"{row}\n" for row in rows_of(batch + 1)).encode())


def run_batch(job, bucket, batch):
    feed(bucket, batch)
    await_batch(job, bucket, batch)


def await_batch(job, bucket, batch):
    job.run_until(lambda: bucket.stat(f"checkpoint/commits/{batch}"), f"batch {batch} was done")


def run_into_batch(job, emulator, bucket, batch, folder):
    """Returns while the batch's file in `folder` is on its way to the bucket."""
    name = rf"^{folder}/\.{batch}\..*\.tmp$"
    emulator.reset_counters()
    emulator.add_fault("delay", op=bucket.upload_op, name=name, ms=3000)
    feed(bucket, batch)
    job.run_until(lambda: any(
        request["op"] == bucket.upload_op and re.search(name, request["name"])
        for request in emulator.requests()), f"batch {batch} was written to {folder}")


def assert_compacted_and_cleaned(bucket):
    logs = {name.removeprefix(f"{LOG}/") for name in bucket.names() if name.startswith(LOG)}
    assert {"5.compact", "8.compact"} <= logs
    assert not {"0", "1", "2.compact", "3", "4"} & logs


def test_batch_job_gives_the_rows_of_a_local_directory(bucket, mount, spark):
    assert spark("batch_job.py", mount(timeout=LIFETIME).path).finish() == 0

    names = bucket.names()
    days = [name.split("/")[1] for name in names if name.endswith(".parquet")]
    assert days == [f"day={day}" for day in range(6) for _task in range(2)]
    assert "table/_SUCCESS" in names
    assert not [name for name in names + bucket.folders() if re.search("_temporary|day=[67]", name)]


def test_stream_writes_each_row_once_though_driver_and_daemon_are_killed(
        emulator, bucket, mount, spark, tmp_path):
    # The sink's log holds absolute paths.
    path = tmp_path / "mnt"
    path.mkdir()
    feed(bucket, 0)
    mounted = mount(path=path, timeout=LIFETIME)

    # The batch's rows are written but not yet in the sink's log, which is being compacted.
    job = spark("stream_job.py", path)
    await_batch(job, bucket, 0)
    run_batch(job, bucket, 1)
    run_into_batch(job, emulator, bucket, 2, LOG)
    job.kill()
    assert not bucket.stat(f"{LOG}/2.compact")

    # The batch is in the sink's log, but the checkpoint does not know.
    job = spark("stream_job.py", path)
    await_batch(job, bucket, 2)
    run_batch(job, bucket, 3)
    run_into_batch(job, emulator, bucket, 4, "checkpoint/commits")
    os.kill(mounted.pid, signal.SIGKILL)
    assert job.finish() != 0
    assert mounted.unmount() == -signal.SIGKILL
    assert bucket.stat(f"{LOG}/4") and not bucket.stat("checkpoint/commits/4")

    mount(path=path, timeout=LIFETIME)
    job, reader = spark("stream_job.py", path), spark("sink_reader.py", path)
    await_batch(job, bucket, 4)
    for batch in range(5, BATCHES):
        run_batch(job, bucket, batch)
    assert json.loads(reader.ask()) == rows_of(BATCHES)
    assert_compacted_and_cleaned(bucket)


def collect_logs(folder, stop):
    versions = set()
    while not stop.wait(0.05):
        for file in folder.glob("[0-9]*"):
            try:
                versions.add((file.name, file.read_bytes()))
            except OSError as error:
                assert error.errno in (errno.ENOENT, errno.ESTALE)
                assert file.name not in os.listdir(folder), "only clean-up may fail a read"
    return versions


@contextmanager
def watching_logs(folder):
    """Reads the log far more often than Spark can. Gives a future of each (name, content) seen."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            yield pool.submit(collect_logs, folder, stop)
        finally:
            stop.set()


def test_reader_on_a_second_mount_follows_the_sink(bucket, mount, spark):
    feed(bucket, 0)
    first, second, third = (mount(timeout=LIFETIME).path for _ in range(3))
    job = spark("stream_job.py", first)
    reader = spark("sink_reader.py", first, wrapper=seeing_at(first, second))
    await_batch(job, bucket, 0)
    logs = {("0", bucket.get(f"{LOG}/0"))}

    # The watcher has a mount to itself, so that its listings do not refresh the reader's cache.
    with watching_logs(third / LOG) as seen:
        for batch in range(1, BATCHES):
            # This must not hide the batch's files.
            os.listdir(second / "sink")
            feed(bucket, batch)
            while not bucket.stat(f"{LOG}/{log_name(batch)}"):
                assert job.process.poll() is None
                assert json.loads(reader.ask()) in (rows_of(batch), rows_of(batch + 1))
            assert json.loads(reader.ask()) == rows_of(batch + 1)
            logs.add((log_name(batch), bucket.get(f"{LOG}/{log_name(batch)}")))
        await_batch(job, bucket, BATCHES - 1)
        assert_compacted_and_cleaned(bucket)
        assert json.loads(reader.ask()) == rows_of(BATCHES)

    assert seen.result() == logs
