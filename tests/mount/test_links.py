"""link(2), which makes a copy in one step if the name is free."""

import errno
import os
import subprocess

import pytest

from support import MIB, digest, fails_with, listing, noise, opened, together


@pytest.fixture(params=["at-once", "write-back"])
def flags(request, tmp_path):
    return [f"--write-back={tmp_path}/journal"] * (request.param == "write-back")


def test_the_new_name_is_in_the_bucket_with_content_and_attributes(bucket, mount, flags):
    root = mount(*flags).path
    (root / "a").write_text("content")
    os.chmod(root / "a", 0o600)
    os.utime(root / "a", (5, 7))
    os.setxattr(root / "a", "user.colour", b"red")
    os.link(root / "a", root / "b")
    assert bucket.get("b") == b"content"
    other = mount().path / "b"
    assert (other.stat().st_mode & 0o777, other.stat().st_mtime) == (0o600, 7)
    assert os.getxattr(other, "user.colour") == b"red"


def test_the_two_names_are_separate_files(bucket, mount):
    bucket.put("a", b"old")
    root = mount().path
    os.link(root / "a", root / "b")
    (root / "a").write_text("new")
    assert (root / "b").read_text() == "old"
    assert (root / "a").stat().st_ino != (root / "b").stat().st_ino
    assert (root / "a").stat().st_nlink == (root / "b").stat().st_nlink == 1


@pytest.mark.parametrize("size", [0, 10, 20 * MIB])
def test_an_open_source_is_copied_and_not_published(bucket, mount, size):
    root, data = mount().path, noise(size)
    with opened(root / "staged", os.O_WRONLY | os.O_CREAT | os.O_EXCL) as fd:
        os.write(fd, data)
        os.link(root / "staged", root / "final")
        assert digest(bucket.get("final")) == digest(data)
        assert not bucket.stat("staged")
        os.unlink(root / "staged")
    assert listing(root) == ["final"]


def test_of_many_mounts_one_gets_the_name(bucket, mount):
    roots = [mount().path for _ in range(3)]
    for index, root in enumerate(roots):
        (root / f"mine-{index}").write_text(str(index))
        assert not (root / "prize").exists()

    def race(index):
        try:
            os.link(roots[index] / f"mine-{index}", roots[index] / "prize")
            return True
        except FileExistsError:
            return False

    won = together(race, range(3))
    assert won.count(True) == 1
    assert [(root / "prize").read_text() for root in roots] == [str(won.index(True))] * 3
    assert bucket.names() == ["mine-0", "mine-1", "mine-2", "prize"]


@pytest.mark.kinds("flat")
def test_a_lost_reply_is_not_taken_for_a_rival(emulator, bucket, mount):
    bucket.put("a", b"x")
    emulator.configure(idempotency=False)
    root = mount().path
    emulator.add_fault("lose_reply", op="rewrite")
    os.link(root / "a", root / "b")
    assert bucket.get("b") == b"x"


@pytest.mark.kinds("flat")
def test_it_is_refused_across_directories_and_with_the_flag(bucket, mount):
    bucket.put_many({"a": b"x", "d/": b""})
    root, refusing = mount().path, mount("--disable-link").path
    for source, target in (root / "a", root / "d/a"), (refusing / "a", refusing / "b"):
        with fails_with(errno.EPERM):
            os.link(source, target)
    assert bucket.names() == ["a", "d/"]


@pytest.mark.kinds("flat")
def test_a_local_git_clone_still_copies(mount):
    script = """git init -q a && cd a && echo x > f && git add f &&
        git -c user.name=a -c user.email=a@example.com commit -qm one &&
        git clone -q . ../b && git -C ../b fsck --strict && cat ../b/f"""
    result = subprocess.run(script, shell=True, cwd=mount().path, capture_output=True, timeout=50)
    assert (result.returncode, result.stdout) == (0, b"x\n"), result.stderr
