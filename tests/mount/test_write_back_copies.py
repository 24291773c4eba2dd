"""`cp` within a mount that has --write-back."""

import subprocess

import pytest
from journaling import files_of, refuse_changes, sync
from support import MIB, noise

pytestmark = pytest.mark.kinds("flat")


def cp(*arguments):
    subprocess.run(["cp", *arguments], check=True, timeout=60)


def test_small_copies_return_early_and_outlive_their_sources(emulator, bucket, mount, tmp_path):
    sources = {f"from/{index}": noise(100 + 999 * index, index) for index in range(12)}
    bucket.put_many(sources)
    root = mount(f"--write-back={tmp_path}/journal").path
    refuse_changes(emulator)
    emulator.reset_counters()
    cp("-r", root / "from", root / "to")
    assert emulator.counters().requests["rewrite"] == 0
    assert emulator.counters().requests["read"] == len(sources)

    for name in sources:
        bucket.delete(name)
    emulator.clear_faults()
    sync(root)
    assert files_of(bucket) == {name.replace("from", "to"): data for name, data in sources.items()}


def test_a_large_copy_is_still_made_on_the_server(emulator, bucket, mount, tmp_path):
    data = noise(2 * MIB + 1)
    bucket.put("from", data)
    root = mount(f"--write-back={tmp_path}/journal").path
    emulator.reset_counters()
    cp(root / "from", root / "to")
    assert (emulator.counters().bytes_down, emulator.counters().bytes_up) == (0, 0)
    assert bucket.get("to") == data
