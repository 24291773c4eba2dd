"""Streams the distinct numbers in the text files of DIRECTORY/input into DIRECTORY/sink.

Each file is one batch, and the checkpoint is DIRECTORY/checkpoint. It runs until it fails or is
killed.
"""

import sys

from session import start_spark

# Spark's defaults first compact after ten batches, and clean up after a hundred and ten minutes.
SETTINGS = {
    "spark.sql.streaming.fileSink.log.compactInterval": "3",
    "spark.sql.streaming.fileSource.log.compactInterval": "3",
    "spark.sql.streaming.fileSink.log.cleanupDelay": "0",
    "spark.sql.streaming.fileSource.log.cleanupDelay": "0",
    "spark.sql.streaming.minBatchesToRetain": "2",
    "spark.sql.streaming.pollingDelay": "200ms",
}


def main(directory: str) -> None:
    url = f"file://{directory}"
    lines = start_spark(SETTINGS).readStream.option("maxFilesPerTrigger", 1).text(f"{url}/input")
    numbers = lines.selectExpr("int(value) AS number").dropDuplicates()
    sink = numbers.writeStream.format("parquet").option("checkpointLocation", f"{url}/checkpoint")
    sink.start(f"{url}/sink").awaitTermination()


if __name__ == "__main__":
    main(*sys.argv[1:])
