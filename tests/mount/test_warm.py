"""`gcsfuse warm` and `refresh`, the names on disk, and what is written entering the cache."""

import os
import pty
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from commands import ENVIRONMENT, complaint, report, run
from harness.mount import Mount, default_binary, release_binary
from harness.process import wait_until
from journaling import files_under, sync
from support import KIB, MIB, digest, listing, noise, opened, settled_counters
from writing import TIGHT, created

flat_only = pytest.mark.kinds("flat")
every_kind = pytest.mark.kinds("flat", "hns", "rapid", "s3")
FILES = {f"d{index % 3}/e/f{index}": noise(index * 97, index) for index in range(70)}
FILES |= {"big": noise(9 * MIB + 5), "d0.txt": b"sorts between d0 and d0/"}
NOBODY = {"user": 65534, "group": 65534, "extra_groups": [77]}


@pytest.fixture
def cached(mount, tmp_path):
    return lambda *flags, **options: mount(f"--cache-dir={tmp_path}/cache", *flags, **options)


@pytest.fixture
def tree(bucket):
    bucket.put_many({f"data/set/{name}": data for name, data in FILES.items()})


def downloads(emulator):
    counts = settled_counters(emulator).requests
    return counts["read"] + counts["range"]


@every_kind
def test_a_warmed_tree_is_read_without_downloads(emulator, tree, cached):
    mounted = cached(TIGHT)
    path = mounted.path / "data/set"
    size = sum(map(len, FILES.values()))
    assert report("warm", "--status", path)["cached_bytes"] == 0
    assert report("warm", path) == {"files": len(FILES), "bytes": size, "errors": []}
    assert run("warm", "--status", path).stdout.startswith(f"Cached: {len(FILES)} of {len(FILES)}")
    emulator.reset_counters()
    assert files_under(path) == FILES
    assert report("warm", path)["bytes"] == size
    assert downloads(emulator) == 0
    assert report("warm", "--evict", path)["bytes"] == size
    assert report("warm", "--status", path)["cached_bytes"] == 0


@pytest.mark.kinds("flat", "s3")
def test_one_listing_revalidates_after_a_remount(emulator, bucket, tree, cached):
    with cached() as first:
        report("warm", first.path / "data/set")
    bucket.put("data/set/d1/new", b"new")
    bucket.delete("data/set/big")
    path = cached("--disable-guessing").path / "data/set"
    path.stat()
    emulator.reset_counters()
    expected = {name: data for name, data in FILES.items() if name != "big"} | {"d1/new": b"new"}
    assert not (path / "big").exists() and not (path / "d2/absent").exists()
    assert files_under(path) == expected
    requests = settled_counters(emulator).requests
    assert (requests["list"], requests["read"]) == (1, 1)
    # On S3 the new file, and the directories, have to be described.
    assert requests["stat"] <= (8 if bucket.kind == "s3" else 0)


@flat_only
def test_a_large_tree_is_revalidated_in_ranges_and_listed_in_pages(emulator, bucket, cached):
    names = [f"{index:04}" + "/f" * (index % 7 == 0) for index in range(2500)]
    bucket.put_many({f"t/{name}": b"" for name in names})
    with cached() as first:
        report("warm", first.path / "t")
    mounted = cached("--memory-limit=256")
    (mounted.path / "t").stat()
    emulator.reset_counters()
    assert sorted(os.listdir(mounted.path / "t")) == [name[:4] for name in names]
    assert settled_counters(emulator).requests["list"] == 3


@every_kind
def test_changes_show_in_a_warmed_tree(bucket, tree, cached):
    path = cached("--stat-cache-max-size-mb=1").path / "data/set"
    report("warm", path)
    (path / "d0/e/f3").unlink()
    (path / "d0/e/new").write_bytes(b"new")
    (path / "d1").rename(path / "moved")
    (path / "d2/e/f2").write_bytes(b"rewritten")
    expected = {name.replace("d1/", "moved/"): data for name, data in FILES.items()}
    del expected["d0/e/f3"]
    assert files_under(path) == expected | {"d0/e/new": b"new", "d2/e/f2": b"rewritten"}
    bucket.put("data/set/d2/e/f5", b"from elsewhere")
    with open(path / "d2/e/f5", "ab") as file:
        file.write(b"!")
    assert bucket.get("data/set/d2/e/f5") == b"from elsewhere!"


@flat_only
def test_damaged_names_cost_only_requests(tree, cached, tmp_path):
    with cached() as first:
        report("warm", first.path / "data/set")
    [names] = tmp_path.glob("cache/gcsfuse-c-names-v1/*/*")
    sound = names.read_bytes()
    for damaged in (b"", sound[:-3], sound[:100] + b"\xff" + sound[101:]):
        names.write_bytes(damaged)
        with cached() as mounted:
            assert files_under(mounted.path / "data/set") == FILES


@flat_only
def test_a_list_of_paths_as_people_save_it(tree, cached, tmp_path):
    path = cached().path / "data/set"
    names = sorted(FILES) * 6
    (tmp_path / "list").write_bytes(("\ufeff" + "\r\n\r\n".join(names) + "\r\n").encode())
    assert report("warm", "--from", tmp_path / "list", cwd=path)["files"] == len(names)
    assert report("warm", "--status", path)["cached_files"] == len(FILES)
    assert "absent: No such file" in complaint("warm", path / "big", path / "absent")


@flat_only
def test_pins_outlast_other_reading_and_count_against_the_cap(bucket, cached):
    bucket.put_many({name: noise(8 * MIB, name) for name in ("kept", "a", "b", "c")})
    bucket.put("large", noise(15 * MIB))
    with cached("--file-cache-max-size-mb=20") as first:
        report("warm", "--pin", first.path / "kept")
    path = cached("--file-cache-max-size-mb=20").path
    for name in "abc":
        report("warm", path / name)
    assert report("warm", "--status", path / "kept")["pinned_bytes"] == 8 * MIB
    assert report("warm", "--status", path / "a")["cached_bytes"] < 8 * MIB
    assert "cannot fit" in complaint("warm", path / "large")
    assert report("warm", "--status", path / "large")["cached_bytes"] == 0
    report("warm", "--evict", path / "kept")
    report("warm", path / "large")


@flat_only
def test_a_warm_resumes_and_outlasts_a_reload(emulator, bucket, cached):
    bucket.put_generated("big", 40 * MIB)
    mounted = cached(TIGHT)
    emulator.add_fault("stall", op="read", skip=80, times=None)
    terminal, theirs = pty.openpty()
    with subprocess.Popen([default_binary(), "warm", mounted.path / "big"], env=ENVIRONMENT,
                          stderr=theirs) as warming:
        wait_until(lambda: emulator.counters().requests["read"] > 80, "the stall")
        assert b"%" in os.read(terminal, 4096)
        emulator.clear_faults()
        mounted.reload()
        while warming.poll() is None:
            os.set_blocking(terminal, False)
            with open(terminal, "rb", buffering=0, closefd=False) as screen:
                screen.read()
    os.close(terminal)
    os.close(theirs)
    assert warming.returncode == 0
    assert emulator.counters().bytes_down < 46 * MIB


@flat_only
def test_wrong_bytes_are_not_kept(emulator, bucket, cached):
    bucket.put("big", noise(9 * MIB))
    path = cached().path / "big"
    emulator.add_fault("flip", op="read", after=5)
    assert "Input/output error" in complaint("warm", path)
    wait_until(lambda: report("warm", "--status", path)["cached_bytes"] == 0, "the discarding")


@flat_only
def test_warming_stays_within_the_memory_limit(bucket, cached):
    bucket.put_many({f"t/{index}": b"x" * KIB for index in range(3000)})
    bucket.put_generated("t/big", 150 * MIB)
    mounted = cached(TIGHT, binary=release_binary())
    assert report("warm", mounted.path / "t")["files"] == 3001
    assert mounted.peak_rss() <= 32 * MIB


@every_kind
@pytest.mark.parametrize("size", [5000, 3 * MIB + 1, 30 * MIB])
@pytest.mark.parametrize("write_back", [False, True])
def test_what_is_written_is_not_downloaded(emulator, cached, tmp_path, size, write_back):
    with cached(TIGHT, *[f"--write-back={tmp_path}/journal"] * write_back) as writer:
        (writer.path / "part").write_bytes(noise(size))
        sync(writer.path)
        (writer.path / "part").rename(writer.path / "whole")
    emulator.reset_counters()
    assert digest((cached().path / "whole").read_bytes()) == digest(noise(size))
    assert downloads(emulator) == 0


@pytest.mark.kinds("flat", "rapid")
def test_bytes_that_were_written_over_are_not_cached(cached):
    data = bytearray(noise(30 * MIB))
    with cached(TIGHT) as writer, created(writer.path / "f") as fd:
        for offset in range(0, len(data), MIB):
            os.pwrite(fd, data[offset:offset + MIB], offset)
            data[offset // 2 + 7:offset // 2 + 10] = b"new"
            os.pwrite(fd, b"new", offset // 2 + 7)
    with opened(cached().path / "f") as fd:
        for offset in reversed(range(0, len(data), MIB // 2)):
            assert os.pread(fd, 16, offset) == data[offset:offset + 16]


@every_kind
def test_refresh_forgets_a_tree_in_the_kernel_too(bucket, mount):
    bucket.put_many({"t/changed": b"old", "t/d/gone": b"", "other": b"old"})
    path = mount("--metadata-cache-ttl-secs=-1", "--metadata-cache-negative-ttl-secs=-1",
                 "--kernel-list-cache-ttl-secs=-1").path
    before = files_under(path)
    assert not (path / "t/new").exists()
    bucket.put_many({"t/changed": b"newer", "t/new": b"", "other": b"newer"})
    bucket.delete("t/d/gone")
    with opened(path / "t") as held:
        assert run("refresh", path / "t").returncode == 0
        assert os.readlink(f"/proc/self/fd/{held}") == f"{path}/t"
    assert (path / "t/new").exists() and not (path / "t/d/gone").exists()
    assert (path / "t/changed").stat().st_size == 5 and "new" in listing(path / "t")
    assert (path / "other").stat().st_size == len(before["other"])


@flat_only
def test_a_caller_gets_no_further_than_its_permissions(bucket, cached):
    def put(name, mode, gid=0):
        bucket.put(name, b"" if name.endswith("/") else b"data",
                   {"goog-reserved-posix-mode": mode, "goog-reserved-posix-gid": str(gid)})

    for arguments in (("t/open", "644"), ("t/group", "640", 77), ("t/shut", "600"),
                      ("t/private/", "700"), ("t/private/inner", "644")):
        put(*arguments)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        os.mkdir(f"{folder}/mnt")
        user = {"binary": shutil.copy(release_binary(), folder), **NOBODY}
        with cached("-o", "allow_other", path=Path(folder, "mnt")) as mounted:
            path = mounted.path / "t"
            words = complaint("warm", path, **user)
            assert "may not read" in words and "inner" not in words
            assert report("warm", "--status", path)["cached_files"] == 2
            for command in (["warm"], ["warm", "--evict"], ["refresh"], ["versions"], ["restore"]):
                assert "denied" in complaint(*command, path / "private/inner", **user)


@flat_only
def test_mistakes_are_named(mount, tmp_path):
    path = mount().path
    (tmp_path / "file").touch()
    assert "--cache-dir" in complaint("warm", path)
    assert "not in a gcsfuse mount" in complaint("warm", tmp_path / "file")
    assert "not in a gcsfuse mount" in complaint("warm", "--pin", tmp_path)
    assert "only one of" in complaint("warm", "--pin", "--evict", path)
    assert "--help" in complaint("warm")
    assert "--status" in run("warm", "--help").stdout


@flat_only
@pytest.mark.parametrize("name", ["warm", "refresh", "versions", "restore"])
def test_a_bucket_with_the_name_of_a_command_still_mounts(emulator, bucket, tmp_path, name):
    emulator.create_bucket(name)
    emulator.put(name, "f", b"")
    (tmp_path / "mnt").mkdir()
    line = [default_binary(), name, tmp_path / "mnt", "--foreground", "--anonymous-access",
            f"--custom-endpoint={emulator.url}"]
    with Mount.of_command(line, tmp_path / "mnt") as mounted:
        assert os.listdir(mounted.path) == ["f"]
