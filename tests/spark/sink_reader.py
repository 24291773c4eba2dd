"""For each line of its input, prints the sorted numbers now in DIRECTORY/sink as a line of JSON."""

import json
import sys

from session import start_spark


def main(directory: str) -> None:
    spark = start_spark()
    for _ in sys.stdin:
        rows = spark.read.schema("number int").parquet(f"file://{directory}/sink").collect()
        print(json.dumps(sorted(row.number for row in rows)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
