"""Writes partitioned Parquet under DIRECTORY, overwrites it, reads it back and checks the rows.

The job first runs in a local directory, which warms Spark up and gives the rows to compare with.
The last line printed is the seconds that the run under DIRECTORY took.
"""

import argparse
import hashlib
import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from session import start_spark

ROWS = 20_000
TASKS = 2
# The second version has fewer days, so a partition that outlived the overwrite shows.
DAYS = {"old": 8, "new": 6}

Rows = list[tuple[int, str, int]]


def table(spark: SparkSession, version: str) -> DataFrame:
    return spark.range(0, ROWS, 1, TASKS).selectExpr(
        "id", f"sha2(concat('{version}', id), 256) AS digest", f"id % {DAYS[version]} AS day")


def expected_rows(version: str) -> Rows:
    return [(n, hashlib.sha256(f"{version}{n}".encode()).hexdigest(), n % DAYS[version])
            for n in range(ROWS)]


def run(spark: SparkSession, directory: Path) -> tuple[Rows, float]:
    url = f"file://{directory.absolute()}/table"
    start = time.monotonic()
    for version in DAYS:
        table(spark, version).write.mode("overwrite").partitionBy("day").parquet(url)
    rows = spark.read.parquet(url).collect()
    seconds = time.monotonic() - start
    return sorted((row.id, row.digest, row.day) for row in rows), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    directory = parser.parse_args().directory

    with start_spark() as spark, tempfile.TemporaryDirectory() as local:
        local_rows, _ = run(spark, Path(local))
        rows, seconds = run(spark, directory)
    if local_rows != expected_rows("new"):
        sys.exit("Spark gives wrong rows even in a local directory")
    if rows != local_rows:
        sys.exit(f"{directory} gives {len(rows)} rows and a local directory {len(local_rows)}; "
                 f"{len(set(rows) ^ set(local_rows))} are in only one of them")
    print(f"{seconds:.3f}")


if __name__ == "__main__":
    main()
