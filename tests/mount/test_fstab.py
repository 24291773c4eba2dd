"""fstab lines through the real mount(8), in namespaces that hold the helper and a /dev/fuse."""

import os
import shutil
import subprocess

import pytest
from harness.mount import CLOSED_PORT, ROOT, default_binary

pytestmark = pytest.mark.kinds("flat")

# Nothing here shows outside the namespaces, and every daemon ends with them. The private copies
# of other tests' mounts go first, or they would keep those tests' daemons from exiting.
SET_UP = """
umount --all --lazy --no-canonicalize -t fuse.gcsfuse || true
mount -t tmpfs -o mode=755 none /run
mkdir -m 755 /run/sbin /run/mount /run/a /run/b
mkdir -m 1777 /run/reports
cp gcsfuse daemon mount.gcsfuse /run/sbin
ln -s mount.gcsfuse /run/sbin/mount.fuse.gcsfuse
mknod -m 666 /run/fuse c 10 229
echo user_allow_other >/run/fuse.conf
mount --bind /run/fuse /dev/fuse
mount --bind /run/fuse.conf /etc/fuse.conf
mount --bind fstab /etc/fstab
mount -t tmpfs none /mnt
mount --bind /run/sbin /sbin
chown 65534 /run/b
cd /run
as_user() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
fails() { if "$@" 2>&1; then echo "this succeeded: $*" >&2; exit 1; fi; }
daemons() { grep -lx daemon /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3; }
"""
TEAR_DOWN = """
umount -a -t fuse.gcsfuse
while [ -n "$(daemons)" ]; do sleep 0.02; done
if grep -rE 'Sanitizer|runtime error' /run/reports >&2; then exit 1; fi
"""
# The helper passes on little of its environment, so this stands between it and the daemon.
LAUNCHER = f"""#!/bin/sh
export GCE_METADATA_HOST={CLOSED_PORT} HOME=/nonexistent
export ASAN_OPTIONS=log_path=/run/reports/asan UBSAN_OPTIONS=log_path=/run/reports/ubsan
exec /sbin/daemon "$@"
"""


@pytest.fixture
def local(emulator):
    """The options that lead to the emulator."""
    return f"anonymous_access,custom_endpoint={emulator.url},grpc-endpoint={emulator.grpc_url}"


@pytest.fixture
def system(bucket, local, tmp_path):
    """system(script, *fstab_lines) runs a script as root and returns its output. $O is `local`."""
    bucket.put("f", b"data\n")
    shutil.copy(default_binary(), tmp_path / "daemon")
    shutil.copy(default_binary().with_name("mount.fuse.gcsfuse"), tmp_path / "mount.gcsfuse")
    (tmp_path / "gcsfuse").write_text(LAUNCHER)
    (tmp_path / "gcsfuse").chmod(0o755)

    def run(script, *lines):
        (tmp_path / "fstab").write_text("".join(f"{line},{local} 0 0\n" for line in lines))
        command = [] if os.getuid() == 0 else ["sudo", "-n"]
        command += ["env", "-i", "PATH=/usr/bin", f"GCE_METADATA_HOST={CLOSED_PORT}", f"O={local}"]
        command += ["timeout", "-sKILL", "40", "unshare", "--mount", "--pid", "--fork"]
        command += ["--kill-child", "--mount-proc", "bash", "-ec", SET_UP + script + TEAR_DOWN]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.replace("File system has been successfully mounted.\n", "")

    return run


@pytest.mark.parametrize("kind", ["gcsfuse", "fuse.gcsfuse"])
def test_both_types_even_where_a_file_has_the_buckets_name(system, bucket, kind):
    output = system(f"""touch test-bucket; mount -t {kind} -o $O test-bucket a
                        cp a/f a/copy; grep ' /run/a ' /proc/mounts""")
    assert output.startswith("test-bucket /run/a fuse.gcsfuse rw,nosuid,nodev,")
    assert bucket.get("copy") == b"data\n"


def test_the_sample_fstab_mounts_once_and_honours_noauto(system, bucket):
    bucket.put("models/m", b"")
    text = (ROOT / "contrib/fstab").read_text().replace("my-bucket", bucket.name)
    lines = [" ".join(line.split()[:4]) for line in text.splitlines() if line[:1].isalpha()]
    script = """mkdir /mnt/data /mnt/models /mnt/mine; mount -a; mount -a
                grep ' /mnt/.* fuse.gcsfuse' /proc/mounts | cut -d' ' -f2
                mount /mnt/models; ls /mnt/models; fails touch /mnt/models/new"""
    mounted, listed, refusal = system(script, *lines).splitlines()
    assert (mounted, listed) == ("/mnt/data", "m")
    assert "Read-only" in refusal


@pytest.mark.parametrize("option", ["user", "users"])
def test_an_ordinary_user_mounts_and_unmounts(system, bucket, option):
    script = """as_user mount /run/b; as_user cp b/f b/copy; as_user stat -c %u b/copy
                as_user umount /run/b; ls b"""
    assert system(script, f"test-bucket /run/b gcsfuse noauto,{option}") == "65534\n"
    assert bucket.get("copy") == b"data\n"


def test_mount_flags_reach_the_kernel(system):
    line = "test-bucket /run/a gcsfuse ro,noexec,noatime,nodiratime,sync,dirsync,nofail,comment=x"
    flags = system("mount -n /run/a; findmnt -no OPTIONS /run/a", line).strip().split(",")
    assert {"ro", "noexec", "noatime", "sync", "dirsync"} <= set(flags)


def test_the_flags_that_every_mount_could_do_without(system):
    script = "/sbin/mount.gcsfuse test-bucket a -o atime,async,exec,suid,dev,relatime -o $O; ls a"
    assert system(script) == "f\n"


def test_an_unknown_option_fails_unless_sloppy(system):
    script = "fails mount /run/a; fails mount -f /run/a; mount -s /run/a; cat a/f"
    real, fake, content = system(script, "test-bucket /run/a gcsfuse bogus").splitlines()
    assert "bogus" in real and "bogus" in fake and content == "data"


def test_a_fake_mount_only_checks(system, emulator):
    script = "mount -fv /run/a; ls a; fails mount -f -o uid=1,file_mode=9 /run/a"
    output = system(script, "test-bucket /run/a gcsfuse implicit_dirs")
    assert "--implicit-dirs=true" in output and "file-mode" in output
    assert emulator.counters().total == 0


def test_others_need_allow_other_and_then_obey_modes(system):
    script = """mount -a; fails as_user ls a
                as_user cat b/f; fails as_user touch b/new
                chmod 600 b/f; fails as_user cat b/f"""
    lines = "test-bucket /run/a gcsfuse rw", "test-bucket /run/b gcsfuse allow_other"
    private, content, create, read = system(script, *lines).splitlines()
    assert content == "data"
    assert all("Permission denied" in line for line in (private, create, read))


@pytest.mark.parametrize("option", ["rw", "allow_other"])
def test_only_the_owner_and_root_may_ask_for_stats(system, option):
    script = f"""export STORAGE_EMULATOR_HOST=http://{CLOSED_PORT}; as_user mount /run/b
        /sbin/gcsfuse stats b | grep -c Unsent; as_user /sbin/gcsfuse stats b | grep -c Unsent
        fails setpriv --reuid=60002 --regid=60002 --clear-groups /sbin/gcsfuse stats b"""
    output = system(script, f"test-bucket /run/b gcsfuse noauto,user,{option}")
    root, owner, stranger = output.splitlines()
    assert (root, owner) == ("1", "1")
    assert "only the user who mounted it and root" in stranger


def test_a_config_file_cannot_keep_mount_waiting(system):
    script = "echo 'foreground: true' >c.yaml; mount /run/a; cat a/f"
    assert system(script, "test-bucket /run/a gcsfuse config_file=/run/c.yaml") == "data\n"


@pytest.mark.parametrize("who", ["", "as_user"], ids=["root", "user"])
@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_the_path_of_a_killed_daemon_mounts_again(system, who, signal):
    script = f"""{who} mount /run/b; kill -{signal} $(daemons)
                 while [ -n "$(daemons)" ]; do sleep 0.02; done
                 {who} mount /run/b; {who} cat b/f; grep -c ' /run/b ' /proc/mounts"""
    assert system(script, "test-bucket /run/b gcsfuse noauto,user") == "data\n1\n"


def test_a_mount_that_someone_else_made_is_served_through_its_descriptor(system):
    script = """exec 3<>/dev/fuse
        mount -i -t fuse.gcsfuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other x a
        chmod 600 /dev/fuse
        as_user /sbin/gcsfuse --foreground --uid 0 --gid 0 --anonymous-access --log-severity off \
            $(echo "--${O#*,}" | sed 's/_/-/; s/,/ --/') test-bucket /dev/fd/3 &
        exec 3>&-; cat a/f; kill -TERM $(daemons); kill -INT $(daemons); wait $!
        grep -c ' /run/a ' /proc/mounts; umount -l /run/a"""
    assert system(script) == "data\n1\n"


def test_the_kernels_read_ahead(system):
    script = """mount /run/a
                cat /sys/class/bdi/$(mountpoint -d a)/read_ahead_kb"""
    assert system(script, "test-bucket /run/a gcsfuse max_read_ahead_kb=2048") == "2048\n"
