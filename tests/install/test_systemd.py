"""The package on a machine that systemd boots. packaging/try-install runs this, in a network
namespace of its own, with the package installed in TRIAL_ROOT and a copy at its /package.deb."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from emulator.client import Emulator
from harness import network
from harness.mount import CLOSED_PORT
from harness.process import wait_until

ROOT = Path(os.environ["TRIAL_ROOT"])
PATIENCE = 45
DATA, UNIT_DATA, UNIT = "/mnt/data", "/mnt/gcs/trial", "gcsfuse@trial"
# The emulator is on this loopback, so the machine really does lose its bucket.
NETWORK = """[Unit]
DefaultDependencies=no
Conflicts=shutdown.target
Wants=network.target
Before=network.target shutdown.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip link set lo up
ExecStop=ip link set lo down
"""


def write(path, text):
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_text(text)


class Machine:
    def __init__(self, nspawn):
        self.nspawn = nspawn
        wait_until(self.find_init, "systemd", PATIENCE)
        wait_until(lambda: Path(f"/proc/{self.init}/root/run/systemd/private").exists(),
                   "systemd's socket", PATIENCE)
        self.run("systemctl is-system-running --wait || true")

    def find_init(self):
        assert self.nspawn.poll() is None, "systemd-nspawn has ended"
        found = subprocess.run(["pgrep", "-xP", str(self.nspawn.pid), "systemd"],
                               capture_output=True, text=True)
        self.init = found.stdout.strip()
        return self.init

    def run(self, script):
        environment = {"PATH": "/usr/sbin:/usr/bin", "GCE_METADATA_HOST": CLOSED_PORT}
        command = ["nsenter", "--all", "--target", self.init, "bash", "-ec", script]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True,
                              check=True, timeout=PATIENCE).stdout

    def power_off(self):
        self.nspawn.terminate()
        assert self.nspawn.wait(PATIENCE) == 0
        network.raise_loopback()


@contextmanager
def booted():
    command = ["systemd-nspawn", "--boot", "--register=no", "--keep-unit", "--bind=/dev/fuse",
               "--capability=CAP_NET_ADMIN", "--console=pipe", "--directory", ROOT]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as nspawn:
        try:
            machine = Machine(nspawn)
            yield machine
            machine.power_off()
        finally:
            # The machine would outlive systemd-nspawn, and spoil the next test.
            if nspawn.poll() is None:
                subprocess.run(["pkill", "-KILL", "--parent", str(nspawn.pid)])
            subprocess.run(["journalctl", "--root", ROOT, "--no-pager", "--lines=80"])


@pytest.fixture
def emulator():
    assert network.is_isolated(), "the machine takes its network down"
    network.raise_loopback()
    with Emulator(["trial"]) as emulator:
        emulator.put("trial", "f", b"first\nsecond\n")
        for folder in "var/log/journal", "var/tmp":
            for entry in (ROOT / folder).glob("*/"):
                shutil.rmtree(entry)
        write("etc/systemd/system/trial-network.service", NETWORK)
        write("etc/systemd/system/sysinit.target.d/trial.conf",
              "[Unit]\nWants=trial-network.service\n")
        write("etc/systemd/system.conf.d/trial.conf",
              f"[Manager]\nDefaultEnvironment=GCE_METADATA_HOST={CLOSED_PORT}\n")
        write("etc/gcsfuse/trial.yaml", "gcs-auth: {anonymous-access: true}\n"
              f"gcs-connection: {{custom-endpoint: '{emulator.url}'}}\n")
        write("etc/gcsfuse/trial.env", "GCSFUSE_FLAGS=--config-file=/etc/gcsfuse/trial.yaml "
              "--write-back=/var/tmp/unit-journal\n")
        write("etc/fstab", f"trial {DATA} gcsfuse _netdev,config_file=/etc/gcsfuse/trial.yaml,"
              "temp_dir=/var/tmp,write_back=/var/tmp/journal 0 0\n")
        yield emulator


@pytest.fixture
def machine(emulator):
    with booted() as machine:
        machine.run(f"mountpoint {DATA}; systemctl start {UNIT}")
        yield machine


def across(machine, event):
    """Both mounts have a file half read and one half written while `event` runs."""
    return machine.run(f"""
        exec 3<{DATA}/f 4<{UNIT_DATA}/f 5>{DATA}/a 6>{UNIT_DATA}/b
        read -u3; read -u4; printf one >&5; printf one >&6
        ({event}) 3<&- 4<&- 5>&- 6>&- >&2
        printf two >&5; printf two >&6; exec 5>&- 6>&-; sync {DATA}/a {UNIT_DATA}/b
        cat <&3; cat <&4""")


def replaced_daemons(machine):
    """How many daemons still run a program that has been replaced. A supervisor is older."""
    return machine.run("""for unit in mnt-data.mount gcsfuse@trial.service; do
        readlink /proc/$(pgrep -nx gcsfuse --cgroup $(systemctl show -P ControlGroup $unit))/exe
        done""").count("(deleted)")


def test_an_upgrade_reloads_every_mount(machine, emulator):
    assert across(machine, "dpkg --install /package.deb") == "second\n" * 2
    assert replaced_daemons(machine) == 0
    assert emulator.get("trial", "a") == emulator.get("trial", "b") == b"onetwo"


def test_a_reload_that_is_refused_fails_no_upgrade_but_fails_systemctl(machine):
    write("etc/gcsfuse/trial.yaml", "no: [yaml")
    event = f"dpkg --install /package.deb && ! systemctl reload {UNIT}"
    assert across(machine, event) == "second\n" * 2
    assert replaced_daemons(machine) == 2


def test_the_unit_reloads_with_a_new_config(machine, emulator):
    config = (ROOT / "etc/gcsfuse/trial.yaml").read_text()
    write("etc/gcsfuse/trial.yaml", config + "logging: {file-path: /run/reloaded.log}\n")
    assert across(machine, f"systemctl reload {UNIT}") == "second\n" * 2
    assert emulator.get("trial", "b") == b"onetwo"
    machine.run(f"test -e /run/reloaded.log; systemctl stop {UNIT}; ! mountpoint {UNIT_DATA}")
    assert machine.run(f"systemctl show -P Result {UNIT}") == "success\n"


@pytest.mark.parametrize("unit, path", [("mnt-data.mount", DATA), (UNIT, UNIT_DATA)])
def test_a_reader_outlives_the_daemon(machine, unit, path):
    assert machine.run(f"""exec 3<{path}/f
        pkill -KILL -nx gcsfuse --cgroup $(systemctl show -P ControlGroup {unit})
        cat <&3; systemctl is-active {unit}""") == "first\nsecond\nactive\n"


@pytest.mark.parametrize("path", [DATA, UNIT_DATA], ids=["fstab", "unit"])
def test_unsent_changes_go_before_the_network(machine, emulator, path):
    emulator.add_fault("status", op="upload", times=4, status=503)
    emulator.add_fault("delay", op="upload", times=None, ms=3000)
    machine.run(f"echo late >{path}/late; mv {path}/late {path}/later; rm {path}/f")
    assert emulator.names("trial") == ["f"]
    machine.power_off()
    assert emulator.names("trial") == ["later"] and emulator.get("trial", "later") == b"late\n"
