"""Operations that begin before a mount has learnt what kind of bucket it has."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.process import wait_until
from support import listing


@pytest.mark.kinds("rapid")
@pytest.mark.parametrize("finalized", [False, True])
def test_a_rename_by_copy_moves_where_the_bucket_cannot_copy(emulator, bucket, mount, finalized):
    emulator.configure(json_refuses=["layout"])
    bucket.append("old", b"data")
    if finalized:
        bucket.finalize("old")
    emulator.add_fault("status", op="layout", status=403, times=None)
    root = mount("--enable-atomic-rename-object=false").path
    assert (root / "old").is_file()
    emulator.clear_faults()
    (root / "old").rename(root / "new")
    assert bucket.names() == ["new"]
    assert bucket.get("new") == b"data"
    requests = emulator.counters().requests
    # An object that is not finalized gives the bucket's kind away before a copy is tried.
    assert (requests["rewrite"], requests["move"]) == (int(finalized), 1)


@pytest.mark.kinds("flat")
def test_a_lookup_that_waited_for_the_layout_looks_in_the_cache_again(emulator, bucket, mount):
    bucket.put("f", b"data")
    emulator.add_fault("status", op="layout", status=403)
    root = mount().path
    emulator.add_fault("delay", op="layout", ms=1000)
    with ThreadPoolExecutor() as pool:
        lookup = pool.submit(os.stat, root / "f")
        wait_until(lambda: emulator.counters().requests["layout"] == 2, "the lookup to wait")
        assert listing(root) == ["f"]
        assert lookup.result().st_size == 4
    assert emulator.counters().requests["stat"] == 0
