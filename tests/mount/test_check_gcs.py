"""`make check-gcs` touches nothing outside its prefix. Here it runs on the emulator."""

import os
import subprocess
import sys
from functools import partial

import pytest
from gcs.prefix import OutsidePrefix, Prefix, Service, fresh_prefix
from harness.mount import ROOT

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def prefix(emulator, bucket):
    return Prefix(Service(emulator.url), bucket.name, fresh_prefix())


@pytest.mark.parametrize("name", ["..", "../theirs", "a/../../theirs"])
def test_a_name_that_climbs_out_is_refused_unsent(emulator, prefix, name):
    emulator.reset_counters()
    put = partial(prefix.put, data=b"")
    for call in (prefix.get, prefix.stat, prefix.patch, prefix.delete, put):
        with pytest.raises(OutsidePrefix):
            call(name)
    assert emulator.counters().total == 0


def test_the_guard_passes_only_names_inside(prefix):
    assert prefix.guard(prefix.prefix + "a/b") == prefix.prefix + "a/b"
    for name in ("", "theirs", prefix.prefix[:-1], prefix.prefix[:-1] + "x/f", fresh_prefix()):
        with pytest.raises(OutsidePrefix):
            prefix.guard(name)


def test_a_listing_that_strays_deletes_nothing(emulator, bucket, prefix):
    bucket.put("theirs", b"")
    emulator.add_fault("status", op="list", status=200, body='{"items": [{"name": "theirs"}]}')
    with pytest.raises(OutsidePrefix):
        prefix.clear()
    assert bucket.names() == ["theirs"]


@pytest.mark.parametrize("chosen", ["", "/", "data/", "gcsfuse-c-check-"])
def test_a_prefix_that_is_not_ours_is_refused(emulator, bucket, chosen):
    with pytest.raises(OutsidePrefix):
        Prefix(Service(emulator.url), bucket.name, chosen)


@pytest.mark.parametrize("flag", ["--only-dir=theirs", "only_dir=theirs", "--config-file=c.yaml"])
def test_a_mount_cannot_be_pointed_elsewhere(prefix, flag):
    with pytest.raises(OutsidePrefix):
        prefix.confine(flag)


@pytest.mark.kinds("hns")
def test_a_run_leaves_the_bucket_as_it_was(emulator, bucket):
    bucket.put_many(dict.fromkeys(["f", "d/f", ".gcsfuse-c_tmp/part", fresh_prefix() + "f"], b"x"))

    def state():
        return [bucket.stat(name) for name in bucket.names()], bucket.folders()

    before = state()
    command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "gcs.plugin"]
    command += [f"--bucket={bucket.name}", f"--endpoint={emulator.url}"]
    command += [ROOT / "tests/mount/test_making_names.py"]
    environment = os.environ | {"PYTHONPATH": ROOT / "tests"}
    subprocess.run(command, env=environment, check=True, timeout=100)
    assert emulator.counters().requests["upload"] > 0
    assert state() == before
