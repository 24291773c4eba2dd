"""Who pays, what a refusal is called, and requests that some buckets are slow at or refuse."""

import errno
import json

import pytest
from harness.credentials import TokenServer
from harness.process import wait_until
from support import MIB, fails_with, listing, noise

FOLDER_CALLS = ["folder_get", "folder_create", "folder_delete", "folder_rename", "operation"]


@pytest.fixture
def login(mount, tmp_path):
    """Mounts with a user's login, which has a quota project."""
    with TokenServer() as oauth:
        def start(*flags, **options):
            key = tmp_path / "login.json"
            key.write_text(json.dumps(oauth.authorized_user() | {"quota_project_id": "mine"}))
            return mount(f"--key-file={key}", *flags, anonymous=False, **options)

        yield start


def requests_of(emulator, op):
    return [request for request in emulator.requests() if request["op"] == op]


@pytest.mark.kinds("flat", "rapid")
def test_the_owner_pays_unless_the_bucket_says_otherwise(emulator, bucket, login):
    bucket.put("f", b"data")
    mounted = login()
    assert (mounted.path / "f").read_bytes() == b"data"
    assert set(emulator.counters().billed) == {"owner"} and "mine" not in mounted.log()


@pytest.mark.kinds("hns")
@pytest.mark.parametrize("flags, payer", [([], "mine"), (["--billing-project=other"], "other")])
def test_a_bucket_that_demands_a_project(emulator, bucket_kind, login, flags, payer):
    emulator.create_bucket("paid", kind=bucket_kind, requester_pays=True)
    emulator.put("paid", "a/f", b"data")
    emulator.configure(rename_polls=1)
    mounted = login(*flags, source="paid")
    (mounted.path / "a").rename(mounted.path / "b")
    assert (mounted.path / "b/f").read_bytes() == b"data"
    billed = emulator.counters().billed
    assert set(billed) == {payer, "owner"} and billed["owner"] == 2  # the rename and its poll
    assert mounted.log().count("quota project, mine") == (payer == "mine")


@pytest.mark.kinds("rapid")
@pytest.mark.parametrize("refused", [[], FOLDER_CALLS], ids=["json", "grpc"])
def test_a_rename_that_may_not_be_polled_is_followed_by_its_names(emulator, bucket, mount, refused):
    bucket.put("a/f", b"data")
    emulator.configure(denies_polls=True, rename_polls=1, json_refuses=refused)
    root = mount().path
    (root / "a").rename(root / "b")
    assert bucket.names() == ["b/f"] and listing(root) == ["b"]


@pytest.mark.kinds("hns")
def test_such_a_rename_can_fail(emulator, bucket, mount):
    bucket.put("a/f", b"data")
    emulator.configure(denies_polls=True, rename_polls=1, rename_error=13)
    mounted = mount()
    with fails_with(errno.EIO):
        (mounted.path / "a").rename(mounted.path / "b")
    assert listing(mounted.path) == ["a"] and "bucketOperations.get" in mounted.log()


@pytest.mark.kinds("flat", "rapid")
def test_an_organisation_policy_is_no_lost_race(emulator, bucket, mount):
    bucket.put("kept", b"data")
    emulator.configure(org_policy_forbids=["upload", "bidi_write", "delete"])
    mounted = mount()
    with fails_with(errno.EPERM):
        (mounted.path / "new").write_bytes(b"data")
    with fails_with(errno.EPERM):
        (mounted.path / "kept").unlink()
    assert "constraints/gcp.restrictNonCmekServices" in mounted.log()


@pytest.mark.kinds("flat", "hns", "rapid")
@pytest.mark.parametrize("flags", [[], ["--enable-hns=false"]])
def test_only_rapid_is_asked_when_an_object_was_finalized(emulator, bucket, bucket_kind, mount,
                                                          flags):
    bucket.put("f", b"data")
    root = mount(*flags).path
    assert listing(root) == ["f"]
    assert ("timeFinalized" in str(emulator.requests())) == (bucket_kind == "rapid")
    assert not requests_of(emulator, "bidi_read")  # as it would take to size an unfinalized one


@pytest.mark.kinds("rapid")
def test_a_hash_that_lags_does_not_fail_a_write(emulator, bucket, mount):
    emulator.configure(lagging_hashes=2)
    mounted = mount("--finalize-file-for-rapid")
    (mounted.path / "f").write_bytes(b"data")
    wait_until(lambda: "timeFinalized" in bucket.stat("f"), "the object to be finalized")
    assert mounted.unmount() == 0 and "checksum" not in mounted.log()


@pytest.mark.kinds("rapid")
@pytest.mark.parametrize("size", [4, 9 * MIB])
def test_a_hash_that_lags_does_not_fail_a_read(emulator, bucket, mount, size):
    data = noise(size)
    mounted = mount()
    emulator.configure(listed_size="stuck")
    emulator.append(bucket.name, "f", data)
    emulator.configure(lagging_hashes=3)
    emulator.finalize(bucket.name, "f")
    assert (mounted.path / "f").read_bytes() == data
    assert len(requests_of(emulator, "stat")) >= 3 and "CRC32C" not in mounted.log()
