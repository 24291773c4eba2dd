"""Hierarchical buckets over JSON."""

from urllib.parse import quote

import pytest

from emulator.tests.api import path_of

BUCKET = "/storage/v1/b/b"
FOLDERS = BUCKET + "/folders"
TREE = ["a/", "a/b/", "a/empty/"]


@pytest.fixture
def emu(running_emulator):
    running_emulator.reset()
    running_emulator.create_bucket("b", kind="hns")
    running_emulator.put_many("b", {"a/b/f": b"data", "a/g": b""})
    running_emulator.create_folder("b", "a/empty")
    return running_emulator


def folder(name):
    return f"{FOLDERS}/{quote(name, safe='')}"


def rename(api, source, target, **query):
    return api("POST", f"{folder(source)}/renameTo/folders/{quote(target, safe='')}", b"", **query)


def poll(api, operation):
    return api("GET", f"{BUCKET}/operations/{operation['name'].rpartition('/')[2]}").json


def conflict(reply):
    assert reply.status == 409
    return reply.json["error"]["message"]


def entries(api, **query):
    pages = api.pages(prefix="a/", delimiter="/", maxResults=1, **query)
    return [entry for page in pages for entry in
            [*page.get("prefixes", []), *(item["name"] for item in page.get("items", []))]]


def test_conflicts_differ_only_in_their_messages(emu, api):
    emu.create_bucket("flat")
    emu.put("b", "a/empty/", b"")
    assert "already exists" in conflict(api("POST", FOLDERS, {"name": "a/"}, recursive="true"))
    assert "already exists" in conflict(rename(api, "a/b/", "a/empty/"))
    assert "parent folder does not exist" in conflict(api("POST", FOLDERS, {"name": "x/y/"}))
    assert "parent folder does not exist" in conflict(rename(api, "a/", "x/y/"))
    for name in TREE:
        assert "is not empty" in conflict(api("DELETE", folder(name)))
    assert "does not support" in conflict(api("GET", "/storage/v1/b/flat/folders"))
    assert emu.folders("b") == TREE


def test_parents_come_with_objects_and_stay_until_deleted(emu, api):
    api.upload("x/y/f", b"")
    api("DELETE", path_of("x/y/f"))
    assert api("GET", folder("x/y/")).json["name"] == "x/y/"
    assert [api("DELETE", folder("x/y/")).status for _ in range(2)] == [204, 404]
    assert emu.folders("b") == [*TREE, "x/"]


@pytest.mark.parametrize("name, status", [
    ("d" * 511 + "/" + "f" * 512, 200), ("f" * 513, 400), ("d" * 512 + "/f", 400),
    ("d/" * 50 + "f", 200), ("d/" * 51 + "f", 400)], ids=range(5))
def test_names_have_tighter_limits(api, name, status):
    assert api.upload(name, b"").status == status


def test_empty_folders_are_listed_only_on_request(emu, api):
    asked = {"includeFoldersAsPrefixes": "true", "includeTrailingDelimiter": "true"}
    assert entries(api) == ["a/b/", "a/g"]
    assert entries(api, **asked) == ["a/b/", "a/empty/", "a/g"]
    emu.configure(folder_lists_itself=True, late_prefixes=True)
    assert entries(api, **asked) == ["a/g", *TREE]


def test_folders_are_listed_in_pages(emu, api):
    emu.create_folder("b", "a/b/deep")
    first = api("GET", FOLDERS, prefix="a/", delimiter="/", pageSize=2).json
    last = api("GET", FOLDERS, prefix="a/", delimiter="/", pageToken=first["nextPageToken"]).json
    assert [item["name"] for item in first["items"] + last["items"]] == TREE
    assert "nextPageToken" not in last
    assert api("GET", FOLDERS, prefix="a").status == 400


@pytest.mark.parametrize("keeps", [False, True])
def test_a_rename_moves_everything(emu, api, keeps):
    emu.configure(rename_keeps_generations=keeps)
    generation = emu.stat("b", "a/b/f")["generation"]
    assert rename(api, "a/", "z/", ifSourceMetagenerationMatch=9).status == 412
    assert rename(api, "a/", "a/b/c/").status == 400
    operation = rename(api, "a/", "z/", ifMetagenerationMatch=9).json
    assert operation["response"]["name"] == "projects/_/buckets/b/folders/z/"
    assert (emu.names("b"), emu.folders("b")) == (["z/b/f", "z/g"], ["z/", "z/b/", "z/empty/"])
    assert (emu.stat("b", "z/b/f")["generation"] == generation) == keeps
    assert rename(api, "a/", "y/").status == 404


@pytest.mark.parametrize("error", [None, 13])
def test_a_slow_rename_allows_reads_and_puts_off_writes(emu, api, error):
    emu.configure(rename_polls=2, rename_error=error)
    operation = rename(api, "a/", "z/").json
    assert not operation["done"] and not poll(api, operation)["done"]
    assert api.read("a/b/f").data == b"data"
    assert "pendingRenameInfo" in api("GET", folder("a/b/")).json
    writes = [api.upload("a/new", b""), api.upload("z/new", b""), api("DELETE", path_of("a/g")),
              api("DELETE", folder("a/empty/"))]
    assert [reply.status for reply in writes] == [429] * 4
    ended = poll(api, operation)
    assert (ended["done"], ended.get("error", {}).get("code")) == (True, error)
    assert emu.names("b") == (["a/b/f", "a/g"] if error else ["z/b/f", "z/g"])


@pytest.mark.parametrize("kind", ["flat", "hns", "rapid"])
def test_the_helpers_work_on_every_kind(emu, kind):
    emu.create_bucket("c", kind=kind)
    first, second = (emu.append("c", "d/f", data) for data in (b"one", b"two"))
    assert (first["generation"] == second["generation"]) == (kind == "rapid")
    assert emu.patch("c", "d/f", metadata={"k": "v"})["metadata"] == {"k": "v"}
    assert "timeFinalized" in emu.finalize("c", "d/f")
    assert (emu.get("c", "d/f"), second["size"]) == (b"onetwo", "6")
    emu.delete("c", "d/f")
    assert (emu.names("c"), emu.folders("c")) == ([], [] if kind == "flat" else ["d/"])
