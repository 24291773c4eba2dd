"""What is fetched ahead of a program that reads many files, and what many lookups cost."""

import os
import random
import subprocess

import pytest
from support import KIB, MIB, noise, opened, settled_counters

FLAT = pytest.mark.kinds("flat")
LISTS_LOOKUPS = pytest.mark.kinds("flat", "hns")


def fill(bucket, count, size=100):
    files = {f"d/{index:04}": noise(size, index) for index in range(count)}
    bucket.put_many(files)
    return files


def read_all(root, files, names):
    for name in names:
        assert (root / name).read_bytes() == files[name]


def listed(mounted):
    os.listdir(mounted.path / "d")
    return mounted.path


def reads(emulator):
    return settled_counters(emulator).requests["read"]


def test_files_read_in_order_are_fetched_ahead_once_each(emulator, bucket, mount):
    files = fill(bucket, 100)
    names, root = list(files), listed(mount())
    read_all(root, files, names[:20])
    assert 20 * 100 < settled_counters(emulator).bytes_down <= 60 * 100
    read_all(root, files, names[20:])
    assert settled_counters(emulator).bytes_down == 100 * 100


@FLAT
def test_sorted_order_needs_no_listing_by_the_program(emulator, bucket, mount):
    files = fill(bucket, 200)
    read_all(mount().path, files, list(files)[:30])
    assert 30 < reads(emulator) <= 90


@FLAT
@pytest.mark.parametrize("command", ["cat d/*", "tar c d | cat", 'cp -r d "$0"'])
def test_tools_have_several_files_on_their_way(emulator, bucket, mount, tmp_path, command):
    fill(bucket, 100)
    root = mount().path
    emulator.configure(latency_ms=20)
    subprocess.run(
        ["sh", "-c", command, tmp_path], cwd=root, check=True, capture_output=True, timeout=60
    )
    counters = emulator.counters()
    assert counters.peak_in_flight["read"] >= 8
    assert counters.requests["read"] == 100


@FLAT
@pytest.mark.parametrize("lists", [True, False])
def test_a_shuffle_is_taken_for_no_order(emulator, bucket, mount, lists):
    files = fill(bucket, 900)
    root = listed(mount()) if lists else mount().path
    read_all(root, files, random.Random(1).sample(list(files), 50))
    assert reads(emulator) == 50


@FLAT
def test_files_that_the_kernel_has_cached_are_not_fetched_again(emulator, bucket, mount):
    files = fill(bucket, 60)
    root = listed(mount())
    read_all(root, files, list(files) * 2)
    assert reads(emulator) == 60


@FLAT
def test_a_file_replaced_after_it_was_fetched_gives_the_new_bytes(emulator, bucket, mount):
    files = fill(bucket, 100)
    mounted = mount()
    read_all(listed(mounted), files, list(files)[:20])
    assert reads(emulator) > 22
    files["d/0020"], files["d/0021"] = noise(100, -1000), noise(100, -1001)
    bucket.put("d/0020", files["d/0020"])
    (mounted.path / "d/0021").write_bytes(files["d/0021"])
    read_all(listed(mounted), files, ["d/0020", "d/0021"])


@FLAT
def test_only_the_start_of_a_large_file_is_fetched(emulator, bucket, mount):
    files = fill(bucket, 100)
    bucket.put("d/0020", large := noise(6 * MIB))
    root = listed(mount())
    read_all(root, files, list(files)[:20])
    assert MIB < settled_counters(emulator).bytes_down < MIB + 10 * KIB
    assert (root / "d/0020").read_bytes() == large


@FLAT
def test_files_fetched_ahead_fit_in_a_small_pool(emulator, bucket, mount):
    files = fill(bucket, 60, 512 * KIB)
    bucket.put_many({f"d/z{index}": b"x" for index in range(300)})  # or it is a set
    names, root = list(files), listed(mount("--memory-limit=32"))
    read_all(root, files, names[:20])
    assert 20 < reads(emulator) <= 30
    (root / "out").write_bytes(noise(12 * MIB))
    read_all(root, files, names[20:])


@LISTS_LOOKUPS
def test_many_lookups_turn_into_a_listing(emulator, bucket, mount):
    files = fill(bucket, 200)
    root = mount().path
    assert all((root / name).is_file() for name in random.Random(1).sample(list(files), 200))
    requests = emulator.counters().requests
    assert requests["stat"] < 20 and requests["list"] < 15


@FLAT
def test_a_few_lookups_list_no_page(emulator, bucket, mount):
    files = fill(bucket, 200)
    root = mount().path
    assert all((root / name).is_file() for name in list(files)[20:29:2])
    bucket.put("d/0100x", b"")
    assert (root / "d/0100x").exists()
    assert emulator.counters().requests["stat"] == 7


@LISTS_LOOKUPS
def test_a_page_says_nothing_of_the_names_outside_it(emulator, bucket, mount, tmp_path):
    files = fill(bucket, 400)
    bucket.put_many({"d/0100.a": b"", "d/0100/f": b"", "d/z/f": b""})
    root = mount("--memory-limit=32", f"--write-back={tmp_path}/journal").path
    for name in [*list(files)[50:], *list(files)[:50]]:
        assert (root / name).is_dir() == (name == "d/0100")
        assert (root / name).exists()
        assert not (root / f"{name}x").exists()
    assert (root / "d/z").is_dir() and (root / "d/0100\n").is_file()
    assert emulator.counters().requests["stat"] < 200


@LISTS_LOOKUPS
@pytest.mark.parametrize("sidecars", [False, True])
def test_a_reader_finds_each_file_that_another_machine_announces(bucket, mount, sidecars):
    root = mount().path
    for index in range(40):
        bucket.put(f"d/{index}", b"")
        assert (root / f"d/{index}").exists()
        assert not (sidecars and (root / f"d/.{index}.crc").exists())


@LISTS_LOOKUPS
def test_new_files_in_an_old_directory_stop_paying_a_lookup_each(emulator, bucket, mount):
    fill(bucket, 10)
    root = mount().path
    for index in range(60):
        with opened(root / f"d/new-{index}", os.O_CREAT | os.O_EXCL | os.O_WRONLY):
            pass
    assert emulator.counters().requests["stat"] < 20


@FLAT
@pytest.mark.parametrize("flag", ["ttl", "negative-ttl"])
def test_a_page_does_not_outlast_a_ttl_of_zero(bucket, mount, flag):
    files = fill(bucket, 30)
    root = mount(f"--metadata-cache-{flag}-secs=0").path
    assert not any((root / f"{name}x").exists() for name in files)
    bucket.put("d/new", b"")
    assert (root / "d/new").exists()


@FLAT
def test_a_page_that_fails_leaves_the_lookup_to_ask(emulator, bucket, mount):
    files = fill(bucket, 30)
    root = mount().path
    assert all((root / name).is_file() for name in list(files)[16:24])
    emulator.add_fault("status", op="list", status=403)
    assert all((root / name).is_file() for name in files)
