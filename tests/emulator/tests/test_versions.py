"""Versioning and soft delete in Cloud Storage."""

import pytest

from emulator.client import EmulatorError
from emulator.tests.api import OBJECTS, path_of


@pytest.fixture
def create(emu):
    def recreate(**settings):
        emu.reset()
        emu.create_bucket("b", **settings)

    return recreate


def listed(api, key="items", **query):
    return [entry for page in api.pages(**query) for entry in page.get(key, [])]


def test_a_noncurrent_generation_can_be_read_copied_and_deleted(create, emu, api):
    create(versioning=True)
    old, new = emu.put("b", "f", b"old"), emu.put("b", "f", b"new")
    version = {"generation": old["generation"]}
    assert api("PATCH", path_of("f"), {"metadata": {"a": "1"}}, **version).status == 200
    assert api("GET", path_of("f"), **version).json["timeDeleted"] == new["timeCreated"]
    assert (api.read("f", **version).data, api.read("f").data) == (b"old", b"new")
    api("DELETE", path_of("f"))
    assert (listed(api), len(listed(api, versions=True))) == ([], 2)
    api("POST", path_of("f") + "/rewriteTo/b/b/o/f", sourceGeneration=old["generation"])
    assert api("DELETE", path_of("f"), **version).status == 204
    assert (api.read("f", **version).status, api.read("f").data) == (404, b"old")


@pytest.mark.parametrize("page_size", [1, 2, 3, 1000])
def test_versions_list_by_name_then_generation(create, emu, api, page_size):
    create(versioning=True)
    made = [emu.put("b", name, b"") for name in ["a", "d/", "d/x", "e", "gone/x"] * 3]
    emu.delete("b", "gone/x")
    emu.configure(page_size=page_size)

    def keys(items, names=None):
        return [(item["name"], item["generation"]) for item in items
                if not names or item["name"] in names]

    assert keys(listed(api, versions=True)) == sorted(keys(made))
    query = {"versions": True, "delimiter": "/", "includeTrailingDelimiter": True}
    assert keys(listed(api, **query)) == sorted(keys(made, ("a", "d/", "e")))
    assert listed(api, "prefixes", **query) == ["d/", "gone/"]
    bounded = listed(api, versions=True, startOffset="d/x", endOffset="e")
    assert keys(bounded) == sorted(keys(made, ("d/x",)))


@pytest.mark.parametrize("kind", ["flat", "hns"])
def test_a_soft_deleted_object_can_only_be_restored(create, emu, api, kind):
    create(kind=kind, soft_delete=60)
    version = {"generation": emu.put("b", "d/f", b"old")["generation"]}
    restore = path_of("d/f") + "/restore"
    assert api("POST", restore, **version).status == 412
    emu.put("b", "d/f", b"new")
    [item] = listed(api, softDeleted=True)
    assert item["softDeleteTime"] < item["hardDeleteTime"]
    assert ("restoreToken" in item) == (kind == "hns")
    assert api("GET", path_of("d/f"), softDeleted=True, **version).json == item
    assert api.read("d/f", **version).status == 404
    assert api("POST", restore, restoreToken="wrong", **version).status == 404
    assert api("POST", restore, ifGenerationMatch=0, **version).status == 412
    assert api("POST", restore, **version).json["generation"] != version["generation"]
    assert (emu.get("b", "d/f"), len(emu.versions("b", soft_deleted=True))) == (b"old", 2)
    emu.age("b", 60)
    assert (listed(api, softDeleted=True), api("POST", restore, **version).status) == ([], 404)


def test_with_both_only_deleting_a_generation_is_soft(create, emu, api):
    create(versioning=True, soft_delete=60)
    generation = emu.put("b", "f", b"")["generation"]
    api("DELETE", path_of("f"))
    assert (len(emu.versions("b")), listed(api, softDeleted=True)) == (1, [])
    api("DELETE", path_of("f"), generation=generation)
    assert (emu.versions("b"), len(listed(api, softDeleted=True))) == ([], 1)
    emu.configure(identity="admin")
    resource = api("GET", "/storage/v1/b/b").json
    assert resource["versioning"] == {"enabled": True}
    assert resource["softDeletePolicy"]["retentionDurationSeconds"] == "60"


def test_buckets_without_the_features_refuse_them(emu, api):
    assert api("GET", OBJECTS, softDeleted=True).status == 400
    with pytest.raises(EmulatorError):
        emu.create_bucket("h", kind="hns", versioning=True)
