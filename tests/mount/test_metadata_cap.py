"""The metadata cache has a share of --memory-limit, and drops its oldest names to stay in it."""

import os

import pytest
from harness.mount import release_binary

pytestmark = pytest.mark.kinds("flat")


@pytest.mark.parametrize(
    "limit, all_fit",
    [
        ("--memory-limit=32", False),
        ("--memory-limit=512", True),
        ("--stat-cache-max-size-mb=1", False),
    ],
)
def test_names_that_the_kernel_does_not_hold_are_capped(mount, limit, all_fit):
    """Missing names pin no inode. No object can have these, so they cost no request."""
    flags = [limit, "--metadata-cache-negative-ttl-secs=-1"]
    mounted = mount(*flags, binary=release_binary())
    assert os.listdir(mounted.path) == []
    before = mounted.peak_rss()
    for index in range(20000):
        assert not os.path.exists(f"{mounted.path}/\r{index:0254}")
    # They take about 9 MiB in all, and the cache's share of 32 MiB is under 2.
    assert (mounted.peak_rss() - before > 4 << 20) == all_fit


def test_eviction_during_a_listing_hides_no_file(emulator, bucket, mount):
    names = [f"{index:03}" for index in range(400)]
    bucket.put_many(dict.fromkeys(names, b""))
    root = mount("--stat-cache-max-size-mb=1", "--metadata-cache-negative-ttl-secs=-1").path
    emulator.configure(page_size=100)
    with os.scandir(root) as entries:
        listed = [next(entries).name]
        # No object can have these names, so they fill the cache without a request.
        for index in range(4000):
            assert not os.path.exists(f"{root}/\r{index:0250}")
        listed += [entry.name for entry in entries]
    assert listed == names
    assert [name for name in names if not (root / name).exists()] == []
