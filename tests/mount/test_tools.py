"""Real programs write to a mount, and check their work on a new one."""

import sqlite3
import subprocess
import zipfile
from contextlib import closing

from support import MIB, digest, noise
from writing import LARGE, TIGHT, remount, shell

TREE = "/usr/include/linux/netfilter"
GIT = "git -c user.name=test -c user.email=test@example.invalid -c init.defaultBranch=main"


def test_git_clone_commit_and_fsck(mount, tmp_path):
    shell(tmp_path, f"cp -r {TREE}/ipset .; {GIT} init -q; git add .; {GIT} commit -qm first")
    mounted = mount()
    shell(mounted.path, f"git clone -q {tmp_path} repo; cd repo; echo new > new; git add new;"
                        f"{GIT} commit -qm second")
    script = "git fsck --strict; git status --porcelain; git log --format=%s"
    assert shell(remount(mount, mounted) / "repo", script) == "second\nfirst\n"


def test_a_hundred_sqlite_commits(mount):
    mounted = mount()
    with closing(sqlite3.connect(mounted.path / "db")) as database:
        database.execute("create table numbers (n)")
        for number in range(100):
            database.execute("insert into numbers values (?)", [number])
            database.commit()
    with closing(sqlite3.connect(remount(mount, mounted) / "db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select count(*), sum(n) from numbers").fetchone() == (100, 4950)


def test_a_zip_written_with_seeks_back(mount):
    members = {"small": b"text", "large": noise(LARGE), "last": noise(MIB, 1)}
    mounted = mount(TIGHT)
    with zipfile.ZipFile(mounted.path / "a.zip", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with zipfile.ZipFile(remount(mount, mounted) / "a.zip") as archive:
        for name, data in members.items():
            assert digest(archive.read(name)) == digest(data)


def test_tar_restores_content_modes_times_and_links(mount, tmp_path):
    shell(tmp_path, f"cp -a {TREE}/ipset tree; chmod 600 tree/ip_set.h; ln -s ../out tree/link;"
                    "mkdir -m 700 tree/empty; tar cf a.tar tree")
    mounted = mount()
    shell(mounted.path, f"tar xpf {tmp_path}/a.tar")
    assert shell(remount(mount, mounted), f"tar df {tmp_path}/a.tar") == ""


def test_a_second_rsync_sends_nothing(emulator, mount, tmp_path):
    shell(tmp_path, f"cp -a {TREE} tree")
    command = f"rsync -a --itemize-changes {tmp_path}/tree ."
    mounted = mount()
    assert "ip_set.h" in shell(mounted.path, command)
    root = remount(mount, mounted)
    emulator.reset_counters()
    assert shell(root, f"{command}; diff -r {TREE} tree") == ""
    assert emulator.counters().bytes_up == 0


def test_chmod_and_run(mount):
    mounted = mount()
    assert shell(mounted.path, "cat /bin/echo > echo; chmod +x echo; ./echo one") == "one\n"
    assert shell(remount(mount, mounted), "./echo two") == "two\n"


def test_fio_verifies_random_writes(mount):
    job = "fio --name=f --rw=randwrite --bs=16k --size=8m --verify=crc32c --verify_state_save=0"
    mounted = mount(TIGHT)
    assert "err= 0" in shell(mounted.path, job)
    assert "err= 0" in shell(remount(mount, mounted), f"{job} --verify_only")


def test_flock_excludes_another_process(mount):
    lock = mount().path / "lock"
    attempt = ["flock", "--nonblock", "--conflict-exit-code=7", lock, "true"]
    assert subprocess.run(["flock", lock, *attempt]).returncode == 7
    assert subprocess.run(attempt).returncode == 0
