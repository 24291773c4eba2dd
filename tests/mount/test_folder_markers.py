"""On a hierarchical bucket, names are listed without the markers of folders, which are slow."""

import os
import stat

import pytest
from support import listing

pytestmark = pytest.mark.kinds("hns")
NAMES = [f"d{number:02}" for number in range(60)]
MODES = dict.fromkeys(NAMES, 0o755) | {"d07": 0o700, "d41": 0o750}


@pytest.fixture
def folders(emulator, bucket, mount):
    emulator.put_many(bucket.name, {f"{name}/f": b"" for name in NAMES})
    writer = mount().path
    for name in "d07", "d41":
        (writer / name).chmod(MODES[name])


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("late_prefixes", [False, True])
def test_markers_are_listed_once_a_folder_is_looked_at(emulator, folders, mount, late_prefixes):
    emulator.configure(late_prefixes=late_prefixes)
    root = mount().path
    emulator.reset_counters()
    assert sorted(entry.name for entry in os.scandir(root) if entry.is_dir()) == NAMES
    assert "includeTrailingDelimiter" not in str(emulator.requests())
    emulator.reset_counters()
    assert {name: mode_of(root / name) for name in reversed(NAMES)} == MODES
    assert "includeTrailingDelimiter" in str(emulator.requests())
    assert emulator.counters().total <= 1 + late_prefixes


@pytest.mark.parametrize("ttl", [0, 60])
def test_attributes_are_right_on_every_page(emulator, folders, mount, ttl):
    emulator.configure(page_size=16)
    root = mount(f"--metadata-cache-ttl-secs={ttl}").path
    for _ in range(2):
        assert listing(root) == NAMES
        assert {name: mode_of(root / name) for name in NAMES} == MODES


def test_an_open_folder_is_renewed_by_a_listing_of_names(folders, mount):
    root = mount().path
    folder = os.open(root / "d07", os.O_RDONLY)
    try:
        (mount().path / "d07").chmod(0o711)
        assert listing(root) == NAMES
        assert mode_of(folder) == 0o711
    finally:
        os.close(folder)


def test_a_failure_to_list_markers_shows_no_wrong_mode(emulator, folders, mount):
    root = mount().path
    assert listing(root) == NAMES
    emulator.add_fault("status", op="list", status=403, times=1)
    assert mode_of(root / "d07") == 0o700


def test_few_folders_are_listed_again_with_their_markers(emulator, bucket, mount):
    bucket.put("d/f", b"")
    root = mount().path
    assert listing(root) == ["d"]
    emulator.reset_counters()
    assert listing(root) == ["d"] and (root / "d").stat()
    assert emulator.counters().total == 1
