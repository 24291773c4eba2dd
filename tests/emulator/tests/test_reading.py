"""Stat, listings and reads."""

import gzip
import random

import pytest

from emulator.content import generate
from emulator.tests.api import MIB, OBJECTS, path_of


def test_resource_has_strings_for_numbers_and_known_hashes(emu, api):
    emu.put("b", "f", b"123456789")
    resource = api("GET", path_of("f")).json
    assert (resource["size"], resource["metageneration"]) == ("9", "1")
    assert (resource["crc32c"], resource["md5Hash"]) == ("4waSgw==", "JfnnlDI7RTiF9RgfG2JNCw==")


def test_big_object_has_md5_once_asked_for(emu, api):
    assert "md5Hash" not in emu.put("b", "f", bytes(2 * MIB))
    assert api("GET", path_of("f"), fields="md5Hash").json == {
        "md5Hash": "stEjbChqPAcEIk/kEF7KSQ=="}


def test_generations_are_unique_and_not_ordered(emu):
    generations = [int(emu.put("b", "f", b"")["generation"]) for _ in range(10)]
    assert len(set(generations)) == 10
    assert generations not in (sorted(generations), sorted(generations, reverse=True))


@pytest.mark.parametrize("name", ["a//b", "/a", "a/../b", "a/", "#?%2F+ \"'", "e\u0301", "compose"])
def test_odd_names_read_back(emu, api, name):
    assert api.upload(name, b"data").json["name"] == name
    assert api.read(name).data == b"data"
    assert api("GET", emu.stat("b", name)["mediaLink"]).data == b"data"


@pytest.mark.parametrize("suffix, status", [
    ("/a/b", 404), ("/a%2", 400), ("/%FF", 400), ("/a%2Fb?generation=x", 400),
    ("/a%2Fb?fields=nope", 400), ("?fields=items(name", 400), ("?fields=name", 400),
    ("?pageToken=x", 400), ("?maxResults=-1", 400), ("?includeFoldersAsPrefixes=true", 400),
    ("?includeTrailingDelimiter=1", 400)])
def test_malformed_requests_are_refused(emu, api, suffix, status):
    emu.put("b", "a/b", b"")
    assert api("GET", OBJECTS + suffix).json["error"]["code"] == status


@pytest.mark.parametrize("seed", range(20))
def test_listing_agrees_with_a_naive_model(emu, api, seed):
    rng = random.Random(seed)

    def word(longest):
        return "".join(rng.choices("ab/-\U0010ffff", k=rng.randint(1, longest)))

    names = {word(4) for _ in range(150)}
    emu.put_many("b", dict.fromkeys(names, b""))
    emu.configure(empty_pages=seed % 2)
    prefix, start, end = (rng.choice(["", word(1)]) for _ in range(3))
    trailing = rng.choice([True, False])
    items, prefixes = [], set()
    for name in sorted(names, key=str.encode):
        if name.startswith(prefix) and start <= name and (not end or name < end):
            head, slash, rest = name[len(prefix):].partition("/")
            if slash:
                prefixes.add(prefix + head + slash)
            if not slash or (trailing and not rest):
                items.append(name)
    limit = rng.randint(2, 9)
    pages = api.pages(prefix=prefix, delimiter="/", startOffset=start, endOffset=end,
                      includeTrailingDelimiter=trailing, maxResults=limit)
    assert [item["name"] for page in pages for item in page.get("items", [])] == items
    assert [name for page in pages for name in page.get("prefixes", [])] == sorted(prefixes)
    assert all(len(page.get("items", []) + page.get("prefixes", [])) <= limit for page in pages)


def test_pages_are_capped_and_can_be_short_or_empty(emu, api):
    emu.put_many("b", {str(number): b"" for number in range(1001)})
    assert [len(page["items"]) for page in api.pages(maxResults=5000)] == [1000, 1]
    emu.configure(page_size=600, empty_pages=1)
    assert [len(page.get("items", [])) for page in api.pages()] == [0, 600, 0, 401]


def test_fields_drops_the_token_unless_named(emu, api):
    emu.put("b", "a", b"", {"x": "1", "y": "2"})
    emu.put("b", "b", b"")
    assert api.pages(maxResults=1, fields="items(name,metadata/x)") == [
        {"items": [{"name": "a", "metadata": {"x": "1"}}]}]
    assert api.pages(prefix="none") == [{"kind": "storage#objects"}]


@pytest.mark.parametrize("span, status, data, content_range", [
    ("2-4", 206, b"234", "bytes 2-4/10"), ("7-", 206, b"789", "bytes 7-9/10"),
    ("-2", 206, b"89", "bytes 8-9/10"), ("8-99", 206, b"89", "bytes 8-9/10"),
    ("4-2", 200, b"0123456789", None), ("0-1,3-4", 200, b"0123456789", None)])
def test_ranges(emu, api, span, status, data, content_range):
    emu.put("b", "f", b"0123456789")
    reply = api.read("f", span)
    assert (reply.status, reply.data) == (status, data)
    assert reply.getheader("Content-Range") == content_range
    assert ("x-goog-hash" in reply.headers) == (len(data) == 10)


@pytest.mark.parametrize("size", [0, 3])
def test_range_from_the_end_is_416(emu, api, size):
    emu.put("b", "f", bytes(size))
    reply = api.read("f", f"{size}-")
    assert (reply.status, reply.getheader("Content-Range")) == (416, f"bytes */{size}")


@pytest.mark.parametrize("model", ["none", "regional"])
def test_big_range_is_exact_and_counted(emu, api, model):
    emu.configure(model=model)
    emu.put_generated("b", "f", 9 * MIB + 5, seed=3)
    assert api.read("f", "77-").data == b"".join(generate(9 * MIB + 5, 3))[77:]
    assert emu.counters().bytes_down == 9 * MIB + 5 - 77


def test_replaced_generation_is_gone(emu, api):
    old = emu.put("b", "f", b"old")["generation"]
    new = emu.put("b", "f", b"new")["generation"]
    assert api.read("f", generation=old).status == 404
    assert api.read("f", ifGenerationMatch=old).status == 412
    assert api.read("f", ifGenerationNotMatch=new).status == 304
    assert api.read("f", generation=0).getheader("x-goog-generation") == new
    assert api("GET", "/b/f", headers={"x-goog-if-generation-match": old}).status == 412


def test_xml_form(emu, api):
    emu.put("b", "d/f", b"data")
    assert api("GET", "/b/d/f").data == b"data"
    assert b"<Code>NoSuchKey</Code>" in api("GET", "/b/d/g").data


def test_gzip_is_decompressed_and_ignores_range_unless_accepted(emu, api):
    stored, accept = gzip.compress(b"plain text"), {"Accept-Encoding": "gzip"}
    emu.put("b", "f", stored, contentEncoding="gzip")
    reply = api.read("f", "1-2")
    assert (reply.status, reply.data, reply.getheader("Content-Length")) == (
        200, b"plain text", None)
    assert api.read("f", "1-2", accept).data == stored[1:3]
    emu.patch("b", "f", contentType="application/gzip")
    assert api.read("f", "1-2", accept).data == b"plain text"
    emu.patch("b", "f", cacheControl="no-transform")
    assert api.read("f", "1-2", accept).data == stored[1:3]


def test_flat_bucket_has_no_folders(api):
    assert "hierarchicalNamespace" not in api("GET", "/storage/v1/b/b/storageLayout").json
    assert api("GET", "/storage/v1/b/b/folders").status == 409
    assert api("GET", "/storage/v1/b/missing").status == 404


def test_tokens_billing_and_permissions(emu, api):
    emu.create_bucket("paid", requester_pays=True, deny=["bucket"])
    paid = "/storage/v1/b/paid"
    assert api("GET", paid + "/o").json["error"]["errors"][0]["reason"] == "userProjectMissing"
    assert api("GET", paid + "/o", headers={"x-goog-user-project": "p"}).status == 200
    assert api("GET", paid, userProject="p").status == 403
    emu.configure(tokens=["good"])
    assert [api("GET", OBJECTS, headers=headers).status for headers in (
        {}, {"Authorization": "Bearer bad"}, {"Authorization": "Bearer good"})] == [401, 401, 200]
