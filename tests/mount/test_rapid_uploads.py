"""Making and replacing objects on a Rapid bucket, through redirects and faults."""

import errno
import os

import pytest
from support import KIB, MIB, digest, fails_with, noise
from writing import contents, metadata

pytestmark = pytest.mark.kinds("rapid")

DATA = noise(3 * MIB + 5)
FINALIZE = "--finalize-file-for-rapid"


def is_finalized(bucket, name):
    return "timeFinalized" in bucket.stat(name)


def assert_only_file(mounted, bucket, data):
    assert mounted.unmount() == 0
    assert bucket.names() == ["f"]
    assert digest(bucket.get("f")) == digest(data)


@pytest.mark.parametrize("settings", [
    {},
    {"redirects": "late", "takeover_reply": "persisted_size"},
    {"creation_metadata": False, "redirects": "never"},
    {"creation_metadata": False, "json_refuses": ["patch"]},
    {"persisted_trails": True, "persisted_checksums": False},
    {"finalize_changes_generation": True, "finalize_checks_crc": False},
    {"json_shows_zone": False},
    {"json_refuses": ["layout"]},
], ids=lambda settings: "-".join(settings) or "defaults")
@pytest.mark.parametrize("flags", [[], [FINALIZE]], ids=["appendable", "finalized"])
def test_a_file_is_made_and_replaced(emulator, bucket, mount, settings, flags):
    emulator.configure(**settings)
    mounted = mount(*flags)
    file = mounted.path / "f"
    with open(file, "wb", opener=lambda path, how: os.open(path, how, 0o600)) as stream:
        stream.write(b"first")
    assert bucket.get("f") == b"first"
    file.write_bytes(DATA)
    assert file.stat().st_size == len(DATA)
    assert_only_file(mounted, bucket, DATA)
    assert metadata(bucket, "f")["goog-reserved-posix-mode"] == "600"
    assert is_finalized(bucket, "f") == bool(flags)


def test_what_cannot_grow_is_finalized(bucket, mount):
    root = mount().path
    (root / "link").symlink_to("target")
    os.mkfifo(root / "fifo")
    (root / "dir").mkdir(0o700)
    assert all(is_finalized(bucket, name) for name in ("link", "fifo", "dir/"))


@pytest.mark.parametrize("op, kind, details", [
    *[("bidi_write", "status", {"code": code}) for code in (4, 8, 13, 14)],
    ("bidi_write", "reset", {}),
    ("bidi_write", "lose_reply", {}),
    ("bidi_write", "cut", {"after": 100 * KIB + 1}),
    ("bidi_write", "flip", {"after": 100 * KIB}),
    ("bidi_write", "redirect", {"after": 2 * MIB + 1}),
    ("flush", "status", {"code": 14}),
    ("flush", "lose_reply", {}),
])
@pytest.mark.parametrize("replacing", [False, True], ids=["new", "replacing"])
def test_an_upload_survives(emulator, bucket, mount, op, kind, details, replacing):
    if replacing:
        bucket.put("f", b"old")
    mounted = mount(FINALIZE)
    emulator.add_fault(kind, op=op, **details)
    (mounted.path / "f").write_bytes(DATA)
    assert_only_file(mounted, bucket, DATA)
    assert emulator.counters().requests["bidi_write"] > 2


def test_a_lost_reply_to_the_move_is_no_failure(emulator, bucket, mount):
    bucket.put("f", b"old", contentType="text/x-old")
    mounted = mount()
    emulator.configure(idempotency=False)
    emulator.add_fault("lose_reply", op="move")
    (mounted.path / "f").write_bytes(b"newer")
    assert_only_file(mounted, bucket, b"newer")
    assert bucket.stat("f")["contentType"] == "text/x-old"


@pytest.mark.parametrize("op, details", [
    ("bidi_write", {"code": 7, "after": 2}),
    ("move", {"status": 403}),
])
def test_a_failed_replacement_leaves_only_the_old_object(emulator, bucket, mount, op, details):
    bucket.put("f", b"old")
    file = mount().path / "f"
    emulator.add_fault("status", op=op, times=None, **details)
    with fails_with(errno.EACCES):
        file.write_bytes(b"newer")
    assert contents(bucket) == {"f": b"old"}


def test_a_failed_creation_leaves_no_object(emulator, bucket, mount):
    root = mount().path
    emulator.add_fault("status", op="bidi_write", code=7, after=2)
    with fails_with(errno.EACCES):
        (root / "link").symlink_to("target")
    assert bucket.names() == []


def test_an_edit_does_not_drop_what_another_writer_has_appended(bucket, mount):
    bucket.append("f", b"one\n")
    with fails_with(errno.ESTALE), open(mount().path / "f", "r+b", buffering=0) as file:
        file.write(b"ONE")
        bucket.append("f", b"two\n")
    assert contents(bucket) == {"f": b"one\ntwo\n"}


def test_a_refused_upload_has_the_layout_looked_up_again(emulator, bucket, mount):
    emulator.add_fault("status", op="layout", status=403, times=2)
    mounted = mount()
    (mounted.path / "f").write_bytes(b"data")
    assert_only_file(mounted, bucket, b"data")


FOLDER_CALLS = ["folder_get", "folder_create", "folder_delete", "folder_rename", "operation"]


def grpc_calls(emulator, op):
    return [r for r in emulator.requests() if r["method"] == "gRPC" and r["op"] == op]


@pytest.mark.parametrize("acted", [False, True])
def test_folder_changes_outlast_an_unknown_status_under_one_id(emulator, bucket, mount, acted):
    changes = ["folder_create", "folder_rename", "folder_delete"]
    emulator.configure(json_refuses=FOLDER_CALLS)
    root = mount().path
    (root / "first").mkdir()
    for op in changes:
        emulator.add_fault("status", op=op, code=2, acted=acted)
    (root / "a").mkdir()
    (root / "a").rename(root / "b")
    (root / "first").rmdir()
    assert bucket.folders() == ["b/"]
    ids = [{call["request_id"] for call in grpc_calls(emulator, op)[-2:]} for op in changes]
    assert [len(each) for each in ids] == [1, 1, 1] and len(set.union(*ids) - {""}) == 3


def test_a_rename_by_grpc_is_followed_by_name_and_names_no_project(emulator, bucket, mount):
    emulator.configure(json_refuses=FOLDER_CALLS, rename_polls=1)
    root = mount("--billing-project=payer").path
    (root / "a").mkdir()
    (root / "a").rename(root / "b")
    for op, payer in ("folder_create", "payer"), ("folder_rename", None), ("operation", None):
        assert grpc_calls(emulator, op)[0]["headers"].get("x-goog-user-project") == payer
    name = grpc_calls(emulator, "operation")[0]["query"]["name"]
    assert name.startswith(f"projects%2F_%2Fbuckets%2F{bucket.name}%2Foperations%2F")


@pytest.mark.parametrize("polls", [0, 2])
def test_folder_calls_that_json_refuses_go_by_grpc(emulator, bucket, mount, polls):
    emulator.configure(json_refuses=FOLDER_CALLS, rename_polls=polls)
    bucket.put("a/f", b"data")
    root = mount().path
    (root / "b").mkdir()
    (root / "c").mkdir()
    (root / "a").rename(root / "b")
    (root / "c").rmdir()
    assert bucket.folders() == ["b/"]
    assert contents(bucket) == {"b/f": b"data"}
