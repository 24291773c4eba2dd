"""What else runs on the machine does not make the harness blame the daemon."""

import os
import subprocess

import pytest


@pytest.mark.kinds("flat")
def test_a_copy_in_another_namespace_does_not_hold_up_unmounting(mount):
    mounted = mount()
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    with subprocess.Popen([*unshare, "sh", "-c", "echo; read line"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"\n"
        assert mounted.unmount() == 0
