"""A draft is saved even if the daemon has no descriptor to spare when its upload fails."""

import os

import pytest
from harness.copies import has_copy
from harness.disk import descriptors_limited
from harness.process import wait_until
from support import noise


@pytest.mark.kinds("flat")
def test_a_save_waits_for_descriptors(emulator, bucket, mount, tmp_path):
    data = noise(5000, 1)
    mounted = mount(f"--temp-dir={tmp_path}")
    fd = os.open(mounted.path / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, data)
    bucket.put("f", b"another client's")
    with descriptors_limited(mounted.pid):
        with pytest.raises(OSError):
            os.close(fd)
        wait_until(lambda: "Waiting to save f" in mounted.log(), "the save to meet the shortage")
    assert mounted.unmount() == 0
    assert has_copy(data, [tmp_path], emulator.url)
