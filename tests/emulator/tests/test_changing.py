"""Uploads, and the calls that change objects."""

import asyncio
import random
import re

import pytest

from emulator.multipart import PartReader
from emulator.tests.api import KIB, MIB, UPLOAD, multipart_body, path_of

GRID = 256 * KIB
DATA = random.Random(1).randbytes(2 * MIB + 5)


@pytest.mark.parametrize("name", ["", ".", "..", "a\nb", "é" * 513,
                                  ".well-known/acme-challenge/x"], ids=range(6))
def test_illegal_names(emu, api, name):
    assert api.upload(name, b"x").status == 400
    assert emu.names("b") == []


@pytest.mark.parametrize("resource", [
    {"crc32c": "AAAAAA=="}, {"md5Hash": "JfnnlDI7RTiF9RgfG2JNCw=="}, {"crc32c": "!"},
    {"metadata": {"k": "v" * 8192}}, {"metadata": {"k": 1}}, {"metadata": []}])
def test_bad_resource_stores_nothing(emu, api, resource):
    assert api.multipart(multipart_body({"name": "f"} | resource, b"data")).status == 400
    assert emu.names("b") == []


def test_post_needs_a_length(api):
    with api.connect() as connection:
        connection.putrequest("POST", UPLOAD + "?uploadType=media&name=f")
        connection.endheaders()
        assert connection.getresponse().status == 411


@pytest.mark.parametrize("step", [1, 7, 4096])
def test_multipart_body_may_be_split_anywhere(emu, api, step):
    data = b"\r\r\n--edg\r\n\r\n--\r"
    body = multipart_body({"name": "f", "metadata": {"k": "v"}}, data)
    reply = api.multipart(body[start:start + step] for start in range(0, len(body), step))
    assert (reply.json["metadata"], reply.json["contentType"]) == ({"k": "v"}, "text/plain")
    assert emu.get("b", "f") == data
    assert emu.counters().bytes_up == len(data)


def test_multipart_must_be_closed_and_keep_its_boundary_out_of_the_data(emu, api):
    assert api.multipart(multipart_body({"name": "f"}, b"data")[:-10]).status == 400
    assert api.multipart(multipart_body({"name": "f"}, b"a\r\n--edge\r\n\r\nb")).status == 400
    assert emu.names("b") == []


def test_upload_preconditions(emu, api):
    generation = api.upload("f", b"1", ifGenerationMatch=0).json["generation"]
    assert api.upload("f", b"2", ifGenerationMatch=0).status == 412
    assert api.upload("f", b"2", ifMetagenerationMatch=2).status == 412
    assert api.upload("g", b"2", ifGenerationMatch=generation).status == 412
    assert api.upload("f", DATA, ifGenerationMatch=generation).status == 200
    assert emu.get("b", "f") == DATA


def test_resumable_upload(emu, api):
    session, size = api.start("f"), len(DATA)
    status = api.chunk(session, "*/*")
    assert (status.status, status.getheader("Range")) == (308, None)
    assert api.chunk(session, "0-9/*", DATA[:10]).status == 400
    assert api.chunk(session, f"0-{GRID}/*", DATA[:GRID]).status == 400
    kept = api.chunk(session, f"0-{GRID + 9}/*", DATA[:GRID + 10])
    assert kept.getheader("Range") == f"bytes=0-{GRID - 1}"
    assert api.chunk(session, f"{GRID + 10}-{size - 1}/{size}", DATA[GRID + 10:]).status == 503
    assert emu.names("b") == []
    done = api.chunk(session, f"5-{size - 1}/{size}", DATA[5:], {"X-Goog-Meta-Key": "v"})
    assert done.json["metadata"] == {"key": "v"}
    assert done.json["crc32c"] == emu.put("b", "whole", DATA)["crc32c"]
    assert emu.get("b", "f") == DATA
    assert api.chunk(session, "*/*").json == done.json


def test_resumable_upload_checks_again_at_the_end(emu, api):
    raced, corrupt, cancelled = api.start("f", ifGenerationMatch=0), api.start("g"), api.start("h")
    emu.put("b", "f", b"winner")
    assert api.chunk(raced, "0-0/1", b"x").status == 412
    assert api.chunk(corrupt, "0-0/1", b"x", {"X-Goog-Hash": "crc32c=4waSgw=="}).status == 400
    assert (api("DELETE", cancelled).status, api.chunk(cancelled, "*/*").status) == (499, 499)
    assert (emu.names("b"), emu.get("b", "f")) == (["f"], b"winner")


@pytest.mark.parametrize("kind", ["cut", "keep"])
def test_partial_chunk_keeps_whole_grid_steps(emu, api, kind):
    session = api.start("f")
    emu.add_fault(kind, op="resumable_chunk", after=GRID + 100)
    try:
        api.chunk(session, f"0-{MIB - 1}/*", DATA[:MIB])
    except ConnectionError:
        assert kind == "cut"
    assert api.chunk(session, "*/*").getheader("Range") == f"bytes=0-{GRID - 1}"


def compose(api, target, sources, **body):
    sources = [{"name": source} if isinstance(source, str) else source for source in sources]
    return api("POST", path_of(target) + "/compose", {"sourceObjects": sources, **body})


def test_compose_joins_data_and_crcs_and_inherits_nothing(emu, api):
    emu.put("b", "a", DATA, {"k": "v"})
    emu.put("b", "z", b"tail")
    made = compose(api, "a", ["a", "z", "a"], deleteSourceObjects=True).json
    assert emu.names("b") == ["a"]
    assert made["crc32c"] == emu.put("b", "whole", DATA + b"tail" + DATA)["crc32c"]
    assert made["componentCount"] == 3 and not made.keys() & {"md5Hash", "metadata"}
    assert api.read("a", f"{MIB}-").data == DATA[MIB:] + b"tail" + DATA


@pytest.mark.parametrize("sources, status", [
    ([], 400), (["a"] * 33, 400), (["a", "cold"], 400), (["a", "missing"], 404),
    ([{"name": "a", "generation": "1"}], 404),
    ([{"name": "a", "objectPreconditions": {"ifGenerationMatch": "1"}}], 412)])
def test_refused_compose_changes_nothing(emu, api, sources, status):
    emu.put("b", "a", b"a")
    emu.put("b", "cold", b"c", storageClass="COLDLINE")
    assert compose(api, "f", sources, deleteSourceObjects=True).status == status
    assert emu.names("b") == ["a", "cold"]


def test_move_makes_a_new_generation(emu, api):
    old = emu.put("b", "a", b"a", {"k": "v"})
    emu.put("b", "z", b"z")
    move = path_of("a") + "/moveTo/o/"
    assert api("POST", move + "a").status == 400
    assert api("POST", move + "z", ifGenerationMatch=0).status == 412
    assert api("POST", move + "z", ifSourceGenerationMatch=1).status == 412
    moved = api("POST", move + "z", ifSourceGenerationMatch=old["generation"]).json
    assert moved["generation"] != old["generation"] and moved["metadata"] == {"k": "v"}
    assert (emu.names("b"), emu.get("b", "z")) == (["z"], b"a")


def test_rewrite_takes_steps_and_a_body_replaces_all_metadata(emu, api):
    emu.put("b", "a", b"12345", {"k": "v"})
    rewrite = path_of("a") + "/rewriteTo/b/b/o/z"
    emu.configure(rewrite_bytes=3)
    first = api("POST", rewrite).json
    assert (first["done"], first["totalBytesRewritten"], emu.names("b")) == (False, "3", ["a"])
    last = api("POST", rewrite, rewriteToken=first["rewriteToken"]).json
    assert last["done"] and last["resource"]["metadata"] == {"k": "v"}
    assert api("POST", rewrite, rewriteToken="stale").status == 410
    emu.configure(rewrite_bytes=None)
    assert "metadata" not in api("POST", rewrite, {"contentType": "a/b"}).json["resource"]


def test_patch_merges_and_delete_is_guarded(emu, api):
    old = emu.put("b", "f", b"", {"keep": "1", "drop": "2"})
    new = api("PATCH", path_of("f"), {"metadata": {"drop": None, "add": "3"}}).json
    assert new["metadata"] == {"keep": "1", "add": "3"}
    assert (new["generation"], new["metageneration"]) == (old["generation"], "2")
    assert api("DELETE", path_of("f"), ifMetagenerationMatch=1).status == 412
    assert [api("DELETE", path_of("f")).status for _ in range(2)] == [204, 404]


def test_holds_and_retention_forbid_removal(emu, api):
    emu.put("b", "f", b"", temporaryHold=True)
    assert api.upload("f", b"").status == api("POST", path_of("f") + "/moveTo/o/g").status == 403
    emu.create_bucket("kept", retention=3600)
    emu.put("kept", "f", b"")
    assert api("DELETE", "/storage/v1/b/kept/o/f").status == 403
    emu.configure(identity="admin")
    assert api("GET", "/storage/v1/b/kept").json["retentionPolicy"]["retentionPeriod"] == "3600"


def test_idempotency_token_repeats_the_first_result_unless_switched_off(emu, api):
    def upload():
        return api.upload("f", b"x", {"X-Goog-Gcs-Idempotency-Token": "t"}, ifGenerationMatch=0)

    assert upload().json == upload().json == emu.stat("b", "f")
    emu.configure(idempotency=False)
    assert upload().status == 412


def test_write_rate_is_per_name(emu, api):
    emu.configure(write_rate=0.01)
    assert [api.upload(name, b"").status for name in "aab"] == [200, 429, 200]
    assert [api("PATCH", path_of("a"), {}).status for _ in range(2)] == [200, 429]


def test_batch_answers_each_call_and_is_limited(emu, api):
    def batch(names):
        parts = (f"--e\r\nContent-Type: application/http\r\nContent-ID: <{name}>\r\n\r\n"
                 f"DELETE {path_of(name)} HTTP/1.1\r\n\r\n\r\n" for name in names)
        return api("POST", "/batch/storage/v1", "".join(parts) + "--e--",
                   {"Content-Type": "multipart/mixed; boundary=e"})

    emu.put_many("b", {"a": b"", "c": b""})
    assert batch("a" * 101).status == 400
    emu.add_fault("status", op="delete", name="c")
    answers = re.findall(r"<response-(.)>\s+HTTP/1.1 (\d+)", batch("abc").data.decode())
    assert answers == [("a", "204"), ("b", "404"), ("c", "503")]
    assert emu.names("b") == ["c"]


def test_uploads_fill_the_reserve_and_then_go_to_files(emu, api):
    emu.reserve(5 * MIB)
    for shift in range(3):
        assert api.multipart(multipart_body({"name": f"f{shift}"}, DATA[shift:])).status == 200
    for shift in range(3):
        assert api.read(f"f{shift}").data == DATA[shift:]


@pytest.mark.parametrize("step", range(1, 12))
def test_a_boundary_is_found_wherever_the_stream_is_split(step):
    data = b"\r\r\n\r\n--edg\r\r\n-\r"
    body = multipart_body({}, data)

    async def pieces():
        for start in range(0, len(body), step):
            yield body[start:start + step]

    async def read_parts():
        reader = PartReader(pieces(), b"edge")
        await reader.start()
        parts = []
        while await reader.next_part() is not None:
            parts.append(await reader.read())
        return parts

    assert asyncio.run(read_parts()) == [b"{}", data]
