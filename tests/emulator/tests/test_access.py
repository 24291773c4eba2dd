"""Identities, scopes, policies and the bill."""

import time

import pytest

from emulator import crc
from emulator.tests.api import OBJECTS, path_of
from emulator.tests.rpcs import BUCKET, CONTROL, fails

B = "/storage/v1/b/b"
READING = {"list", "layout", "read"}
CREATING = READING | {"create", "compose", "copy"}
CHANGING = CREATING | {"replace", "move", "delete", "consume"}


def allowed(emu, api, under=""):
    emu.put_many("b", {under + name: b"x" for name in "abcde"})
    a, b, c, d, e = (path_of(under + name) for name in "abcde")
    target = path_of(under + "target").removeprefix(OBJECTS)
    statuses = {
        "bucket": api("GET", B),
        "list": api("GET", OBJECTS, prefix=under),
        "layout": api("GET", B + "/storageLayout", prefix=under),
        "read": api.read(under + "a"),
        "create": api.upload(under + "new", b"y"),
        "replace": api.upload(under + "b", b"y"),
        "compose": api("POST", e + "1/compose", {"sourceObjects": [{"name": under + "e"}]}),
        "consume": api("POST", e + "2/compose", {"sourceObjects": [{"name": under + "e"}],
                                                 "deleteSourceObjects": True}),
        "copy": api("POST", f"{a}/rewriteTo/b/b/o{target}1", {}),
        "move": api("POST", f"{c}/moveTo/o{target}2", {}),
        "patch": api("PATCH", a, {"metadata": {"k": "v"}}),
        "delete": api("DELETE", d),
    }
    assert {reply.status for reply in statuses.values()} <= {200, 204, 403}
    return {call for call, reply in statuses.items() if reply.status != 403}


@pytest.mark.parametrize("identity, scope, expected", [
    ("viewer", "cloud-platform", READING),
    ("creator", "cloud-platform", CREATING),
    ("objectUser", "cloud-platform", CHANGING | {"patch"}),
    ("admin", "cloud-platform", CHANGING | {"patch", "bucket"}),
    ("admin", "read_write", CHANGING | {"bucket"}),
    ("admin", "read_only", READING | {"bucket"}),
])
def test_roles_and_scopes(emu, api, identity, scope, expected):
    emu.configure(identity=identity, scope=scope)
    assert allowed(emu, api) == expected


def test_a_grant_on_a_prefix_ends_there(emu, api):
    emu.configure(identity="objectUser", granted_prefix="team/")
    assert allowed(emu, api, "team/") == CHANGING | {"patch"}
    assert allowed(emu, api) == set()
    assert api("POST", path_of("team/a") + "/moveTo/o/out", {}).status == 403
    emu.configure(elsewhere="viewer")
    assert allowed(emu, api, "other/") == READING


def test_held_permissions_know_of_neither_scopes_nor_prefixes(emu, api):
    def held():
        return api("GET", B + "/iam/testPermissions", permissions="storage.objects.create").json

    emu.configure(scope="read_only")
    assert held()["permissions"] == ["storage.objects.create"]
    emu.configure(granted_prefix="team/")
    assert "permissions" not in held()


def test_grpc_has_the_same_identity(emu, rpc):
    emu.put("r", "old", b"x")
    emu.configure(identity="creator")
    rpc.create("new")
    with fails(7):
        rpc.create("old")
    with fails(7):
        rpc("MoveObject", bucket=BUCKET, source_object="old", destination_object="moved")
    emu.configure(granted_prefix="team/")
    with fails(7):
        rpc.reader("old")
    rpc("GetStorageLayout", "StorageLayout", CONTROL, name=BUCKET + "/storageLayout",
        prefix="team/")


def test_an_organisation_policy_is_412(emu, api, rpc):
    emu.configure(org_policy_forbids=["upload", "bidi_write"])
    error = api.upload("f", b"x").json["error"]
    assert (error["code"], error["errors"][0]["reason"]) == (412, "orgPolicyConstraintFailed")
    with fails(9):
        rpc.create("f")


def test_a_project_that_is_named_pays(emu, api):
    api("GET", OBJECTS)
    api("GET", OBJECTS, userProject="p")
    api("GET", OBJECTS, None, {"X-Goog-User-Project": "p"})
    assert emu.counters().billed == {"owner": 1, "p": 2}


def test_a_folders_rename_takes_no_project_and_its_polls_may_be_denied(emu, api):
    emu.create_bucket("h", kind="hns", requester_pays=True)
    emu.create_folder("h", "a/")
    emu.configure(denies_polls=True)
    rename = "/storage/v1/b/h/folders/a%2F/renameTo/folders/b%2F"
    assert api("POST", rename, {}, userProject="p").status == 400
    operation = api("POST", rename, {}).json["name"].rpartition("/")[2]
    assert api("GET", f"/storage/v1/b/h/operations/{operation}").status == 403


def test_an_object_shows_its_retention(emu, api):
    emu.create_bucket("kept", retention=60)
    assert emu.put("kept", "f", b"")["retentionExpirationTime"] > emu.stat("kept", "f")["updated"]
    assert "retentionExpirationTime" not in emu.put("b", "f", b"")


def test_placeholders_of_folders_take_time_to_list(emu, api):
    emu.create_bucket("h", kind="hns")
    emu.put_many("h", {f"{number}/f": b"" for number in range(300)})
    emu.configure(model="regional")
    began = time.monotonic()
    api("GET", "/storage/v1/b/h/o", delimiter="/", includeTrailingDelimiter="true")
    assert time.monotonic() - began > 0.2


def test_a_hash_lags_just_after_a_rapid_upload(emu, rpc):
    emu.configure(lagging_hashes=2)
    last = rpc.create("f").write(0, b"data", finish_write=True).reply().resource
    seen = [last, *(rpc("GetObject", bucket=BUCKET, object="f") for _ in range(2))]
    assert [each.checksums.crc32c for each in seen] == [0, 0, crc.extend(0, b"data")]
