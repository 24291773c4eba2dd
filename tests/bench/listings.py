"""The names that the listing workloads find in the bucket."""


def big_directory(files: int) -> dict[str, int]:
    return {f"d/file-{index:06}": 0 for index in range(files)}


def tree(tops: int) -> dict[str, int]:
    """Each top directory has 5 below it, and each of those 10, which share 500 files."""
    return {
        f"t{top}/m{index % 5}/l{index // 5 % 10}/file-{index}": 0
        for top in range(tops)
        for index in range(500)
    }
