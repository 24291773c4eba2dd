"""What the workload that reads many small files finds in the bucket, and what it runs."""

SCRIPT = "cat d/* | wc -c"


def directory(count: int, size: int) -> dict[str, int]:
    return {f"d/{index}": size for index in range(count)}
