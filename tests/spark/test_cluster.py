"""A master and two workers, with a daemon for the driver and for each worker, and no flags."""

import json

import pytest
from spark.cluster import Cluster
from spark.test_spark import (
    BATCHES, LIFETIME, assert_compacted_and_cleaned, await_batch, feed, rows_of, run_batch)

pytestmark = pytest.mark.timeout(LIFETIME)


@pytest.fixture
def root(mount):
    return mount(timeout=LIFETIME).path


@pytest.fixture
def cluster(mount, root, tmp_path):
    with Cluster(tmp_path, root, [mount(timeout=LIFETIME).path for _ in range(2)]) as started:
        yield started


def test_the_batch_job_gives_the_rows_of_a_local_directory(bucket, root, cluster, spark):
    assert spark("batch_job.py", root, master=cluster.url).finish() == 0
    assert min(cluster.tasks_run()) > 0
    assert not [name for name in bucket.names() if "_temporary" in name]


def test_the_stream_writes_each_row_once_across_a_restart(bucket, root, cluster, spark):
    feed(bucket, 0)
    job = spark("stream_job.py", root, master=cluster.url)
    await_batch(job, bucket, 0)
    for batch in range(1, BATCHES):
        if batch == 4:
            job.kill()
            job = spark("stream_job.py", root, master=cluster.url)
        run_batch(job, bucket, batch)
    assert json.loads(spark("sink_reader.py", root).ask()) == rows_of(BATCHES)
    assert min(cluster.tasks_run()) > 0
    assert_compacted_and_cleaned(bucket)
