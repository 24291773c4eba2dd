"""How long parts and other hidden objects last."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness.process import wait_until
from saving import DAY, collect, scratch_names
from support import digest, noise, settled_counters
from writing import LARGE, SCRATCH, TIGHT, created, metadata


@pytest.fixture(scope="session")
def skip_time(tmp_path_factory):
    library = tmp_path_factory.mktemp("skip") / "skip_time.so"
    source = Path(__file__).with_name("skip_time.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def age_in_days(emulator, bucket, days):
    emulator.age(bucket.name, days * DAY)


@pytest.mark.kinds("flat", "rapid")
def test_a_file_that_is_open_for_over_a_week_keeps_its_parts(
    emulator, bucket, mount, skip_time, tmp_path
):
    hours = tmp_path / "hours"
    mounted = mount(TIGHT, env={"LD_PRELOAD": str(skip_time), "SKIPPED_HOURS": str(hours),
                                "ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=99"})
    data = noise(LARGE)
    with created(mounted.path / "f") as fd:
        os.write(fd, data)
        settled_counters(emulator)
        parts = scratch_names(bucket)
        assert parts and not any(name.endswith(".alive") for name in parts)

        for days in (4, 8):
            renewals = [int(bucket.stat(name)["metageneration"]) for name in parts]
            age_in_days(emulator, bucket, 4)
            hours.write_bytes(bytes(24 * days))
            os.statvfs(mounted.path)  # It wakes the daemon, which then sees the time.
            # Only this keeps them from a collector that knows no markers.
            wait_until(lambda: all(int(bucket.stat(name)["metageneration"]) > before
                                   for name, before in zip(parts, renewals)), "the renewal")
        (marker,) = set(scratch_names(bucket)) - set(parts)
        assert marker == parts[0].rpartition("_")[0] + ".alive"
        assert "gcsfuse-c-renewed" in metadata(bucket, parts[0])
        collect(emulator, mount)
        assert scratch_names(bucket) == [marker, *parts]
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.kinds("flat", "rapid")
def test_what_a_dead_mount_left_is_collected_after_a_week(emulator, bucket, mount):
    mounted = mount(TIGHT, "--only-dir=team")
    with suppress(OSError), created(mounted.path / "f") as fd:
        os.write(fd, noise(LARGE))
        settled_counters(emulator)
        mounted.kill()
    left = bucket.names()
    assert left and all(name.startswith(f"team/{SCRATCH}") for name in left)
    age_in_days(emulator, bucket, 6)
    collect(emulator, mount, "--only-dir=team")
    assert bucket.names() == left
    age_in_days(emulator, bucket, 2)
    collect(emulator, mount, "--only-dir=team")
    assert bucket.names() == []
    assert set(bucket.folders()) <= {"team/", f"team/{SCRATCH}"}


@pytest.mark.kinds("flat")
def test_a_marker_protects_the_objects_of_its_owner_alone(emulator, bucket, mount):
    def put(*names):
        bucket.put_many({SCRATCH + name: b"" for name in names})

    alive, dead, saved, forgotten, unmarked = (digit * 16 for digit in "12345")
    released = "1" * 15 + "f" * 17
    put(f"{forgotten}.saved", f"{forgotten}_a")
    age_in_days(emulator, bucket, 2)
    put(f"{saved}.saved", f"{saved}.alive", f"{saved}_a", f"{alive}_a", f"{alive}_b")
    age_in_days(emulator, bucket, 21)
    put(f"{dead}.alive", f"{dead}_a", f"{unmarked}_a", released)
    age_in_days(emulator, bucket, 8)
    put(f"{alive}.alive", f"{unmarked}_recent")
    emulator.configure(page_size=2)
    collect(emulator, mount)
    assert [name.removeprefix(SCRATCH) for name in bucket.names()] == [
        f"{alive}.alive", f"{alive}_a", f"{alive}_b", f"{saved}.saved", f"{saved}_a",
        f"{unmarked}_recent"]
