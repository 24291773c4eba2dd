"""Rapid buckets: the streams, what JSON still does there, and the settings for open questions."""

import random
import time

import grpc
import pytest
from harness.certificates import Authority

from emulator import crc
from emulator.client import Emulator
from emulator.messages import pb
from emulator.tests.api import MIB
from emulator.tests.rpcs import BUCKET, CONTROL, OPTIONS, Rpcs, detail, fails

JSON = "/storage/v1/b/r"
DATA = random.Random(0).randbytes(5 * MIB + 3)


def test_appends_keep_the_generation_and_show_once_flushed(emu, rpc):
    writer = rpc.create("d/f", [{"key": "k", "value": "v"}])
    assert not writer.first.resource.HasField("finalize_time")
    assert writer.write(0, b"one", state_lookup=True).reply().persisted_size == 0
    assert emu.get("r", "d/f") == b""
    assert writer.write(1, b"XXtwo").sync() == 6
    assert writer.close() == []
    assert emu.get("r", "d/f") == b"onetwo"
    stat = emu.stat("r", "d/f")
    assert (int(stat["generation"]), stat["metadata"]) == (writer.first.resource.generation,
                                                           {"k": "v"})
    assert "timeFinalized" not in stat and "md5Hash" not in stat
    assert emu.folders("r") == ["d/"]
    counters = emu.counters()
    assert (counters.requests["bidi_write"], counters.flushes, counters.bytes_up) == (1, 1, 8)


def test_creating_replaces_at_once_unless_a_condition_fails(emu, rpc):
    emu.put("r", "f", b"old")
    with fails(9):
        rpc.create("f", if_generation_match=0)
    with fails(3):
        rpc.create("f", appendable=False)
    assert emu.get("r", "f") == b"old"
    rpc.create("f")
    assert emu.get("r", "f") == b""


@pytest.mark.parametrize("changes", [False, True])
def test_finalizing_is_for_good(emu, rpc, changes):
    emu.configure(finalize_changes_generation=changes)
    writer = rpc.create("f")
    for offset in range(0, len(DATA), 2 * MIB):
        writer.write(offset, DATA[offset:offset + 2 * MIB])
    (reply,) = writer.send(finish_write=True).close()
    assert (reply.resource.size, reply.resource.checksums.crc32c) == (len(DATA),
                                                                      crc.extend(0, DATA))
    assert (reply.resource.generation != writer.first.resource.generation) == changes
    assert emu.get("r", "f") == DATA
    with fails(9) as failure:
        rpc.append("f", reply.resource.generation)
    assert "already been finalized" in failure.value.details()


@pytest.mark.parametrize("code, message", [
    (11, {"write_offset": 1, "checksummed_data": {"content": b"x"}}),
    (3, {"checksummed_data": {"content": b"x", "crc32c": 0}}),
    (3, {"checksummed_data": {"content": bytes(2 * MIB + 1)}}),
    (8, {"checksummed_data": {"content": bytes(4 * MIB)}}),
    (3, {"finish_write": True, "object_checksums": {"crc32c": 1}}),
    (3, {"append_object_spec": {"object": "f"}}),
])
def test_a_bad_write_fails_the_call_and_stores_nothing(emu, rpc, code, message):
    with fails(code):
        rpc.create("f").send(**message).sync()
    assert emu.get("r", "f") == b""


def test_a_takeover_fences_the_stream_and_the_handle_before_it(emu, rpc):
    old = rpc.create("f")
    generation = old.first.resource.generation
    old.write(0, b"old").sync()
    with fails(3):
        rpc.append("f", 0)
    with fails(9):
        rpc.append("f", generation, if_metageneration_match=7)
    emu.patch("r", "f", metadata={"k": "v"})
    assert old.sync() == 3
    new = rpc.append("f", generation)
    assert new.first.resource.size == 3
    with fails(9) as failure:
        old.write(3, b"lost").sync()
    assert "exclusive writer" in failure.value.details()
    with fails(9):
        rpc.append("f", generation, write_handle=old.first.write_handle)
    new.write(3, b"new").sync()
    assert emu.get("r", "f") == b"oldnew"


def test_a_broken_stream_loses_what_was_not_flushed_but_a_closed_one_keeps_it(emu, rpc):
    writer = rpc.create("f")
    writer.write(0, b"kept").sync()
    writer.write(4, b"lost", state_lookup=True).reply()
    writer.call.cancel()
    while emu.counters().in_flight["bidi_write"]:
        time.sleep(0.005)
    again = rpc.append("f", writer.first.resource.generation,
                       write_handle=writer.first.write_handle)
    assert again.first.persisted_size == 4
    assert again.write(4, b"!").close()[0].persisted_size == 5
    assert emu.get("r", "f") == b"kept!"


@pytest.mark.parametrize("lag, sizes", [("stuck", [0, 0]), ("closed", [0, 4]), ("exact", [4, 4])])
def test_listed_sizes_lag_but_a_new_read_stream_knows(emu, rpc, api, lag, sizes):
    def listed():
        size = rpc("GetObject", bucket=BUCKET, object="f").size
        assert api("GET", JSON + "/o").json["items"][0]["size"] == str(size)
        return size

    emu.configure(listed_size=lag)
    writer = rpc.create("f")
    writer.write(0, b"data").sync()
    while_open = listed()
    assert rpc.reader("f").first.metadata.size == 4
    writer.close()
    assert [while_open, listed()] == sizes
    emu.finalize("r", "f")
    assert listed() == 4


def test_ranges_interleave_and_each_piece_has_its_checksum(emu, rpc):
    emu.put("r", "f", DATA)
    got, order = {}, []
    for reply in rpc.reader("f").ask((0, 0), (7, 100), (-5, 0), (len(DATA), 9)).close():
        assert sum(len(p.checksummed_data.content) for p in reply.object_data_ranges) <= 2 * MIB
        for piece in reply.object_data_ranges:
            data, read_id = piece.checksummed_data.content, piece.read_range.read_id
            assert piece.checksummed_data.crc32c == crc.extend(0, data)
            assert DATA[piece.read_range.read_offset:][:len(data)] == data
            got[read_id] = got.get(read_id, b"") + data
            order += [read_id] * piece.range_end
    assert got == {0: DATA, 1: DATA[7:107], 2: DATA[-5:], 3: b""}
    assert order == [1, 2, 3, 0]
    assert (emu.counters().ranges, emu.counters().bytes_down) == (4, len(DATA) + 105)


def test_an_open_stream_keeps_the_old_size_and_one_bad_range_ends_it(emu, rpc):
    emu.append("r", "f", b"one")
    reader = rpc.reader("f")
    emu.append("r", "f", b"two")
    assert reader.read(0, 6) == b"one"
    with fails(11) as failure:
        reader.ask((0, 1), (4, 1)).close()
    assert detail(failure, "BidiReadObjectError").read_range_errors[0].read_id == 1
    again = rpc.reader("f", read_handle=reader.first.read_handle)
    assert not again.first.HasField("metadata")
    assert again.read(4, 0) == b"wo"
    emu.configure(reads_see_growth=True)
    emu.append("r", "f", b"three")
    assert again.read(6, 0) == b"three"


def test_a_read_handle_outlives_its_generation_unless_told_otherwise(emu, rpc):
    emu.put("r", "f", b"old")
    reader = rpc.reader("f")
    emu.put("r", "f", b"new")
    assert rpc.reader("f", read_handle=reader.first.read_handle).read(0, 0) == b"old"
    with fails(5):
        rpc.reader("f", generation=reader.first.metadata.generation)
    emu.configure(reads_after_move=False)
    with fails(5):
        reader.read(0, 0)


@pytest.mark.parametrize("outcome, code", [("fenced", 9), ("missing", 5), ("follow", None)])
def test_a_moved_object_stays_appendable(emu, rpc, outcome, code):
    emu.configure(writes_after_move=outcome)
    writer = rpc.create("f")
    writer.write(0, b"a").sync()
    moved = rpc("MoveObject", bucket=BUCKET, source_object="f", destination_object="g")
    assert moved.generation != writer.first.resource.generation
    if code:
        with fails(code):
            writer.write(1, b"b").sync()
        writer = rpc.append("g", moved.generation)
    writer.write(1, b"b").sync()
    assert (emu.names("r"), emu.get("r", "g")) == (["g"], b"ab")


@pytest.mark.parametrize("mode", ["first", "late"])
def test_streams_are_redirected_until_they_bring_the_token(emu, rpc, mode):
    emu.configure(redirects=mode)
    with fails(10) as failure:
        rpc.create("f")
    redirect = detail(failure, "BidiWriteObjectRedirectedError")
    assert redirect.HasField("write_handle") == bool(emu.names("r")) == (mode == "late")
    emu.append("r", "g", b"data")
    with fails(10) as failure:
        rpc.reader("g")
    token = detail(failure, "BidiReadObjectRedirectedError").routing_token
    with fails(3):
        rpc.reader("g", routing_token=token)
    rpc.params += f"&routing_token={token}"
    assert rpc.reader("g", routing_token=token).read(0, 0) == b"data"
    if mode == "late":
        assert rpc.append("f", redirect.generation, write_handle=redirect.write_handle).sync() == 0
    assert emu.counters().redirects == 2


def test_a_call_needs_its_routing_header_and_a_good_token(emu, rpc):
    emu.put("r", "f", b"")
    emu.configure(tokens=["good"])
    with fails(16):
        rpc.reader("f")
    rpc.headers = [("authorization", "Bearer good")]
    assert rpc.reader("f").first.metadata.name == "f"
    rpc.params = "bucket=r"
    with fails(3):
        rpc("GetObject", bucket=BUCKET, object="f")


def test_an_update_changes_only_what_its_mask_names(emu, rpc):
    def update(*paths):
        resource = {"bucket": BUCKET, "name": "f", "metadata": [{"key": "a", "value": "new"}]}
        rpc("UpdateObject", object=resource, update_mask={"paths": paths})
        return emu.stat("r", "f")["metadata"]

    emu.put("r", "f", b"", {"a": "1", "b": "2", "c": "3"})
    assert update("metadata.a", "metadata.b") == {"a": "new", "c": "3"}
    assert update("metadata") == {"a": "new"}
    with fails(3):
        update()


def test_json_reads_and_changes_but_does_not_upload(emu, rpc, api):
    emu.append("r", "f", b"data")
    emu.put("b", "f", b"")
    assert api("GET", JSON + "/storageLayout").json["locationType"] == "zone"
    assert api("GET", JSON + "/o/f").json["storageClass"] == "RAPID"
    assert api("GET", JSON + "/o/f", alt="media").data == b"data"
    assert api("PATCH", JSON + "/o/f", {"metadata": {"k": "v"}}).status == 200
    emu.configure(json_refuses=["patch"], json_reads_unfinalized=False)
    refused = [api("POST", f"/upload{JSON}/o", b"", uploadType="media", name="g"),
               api("POST", f"/upload{JSON}/o", {"name": "g"}, uploadType="resumable"),
               api("POST", JSON + "/o/g/compose", {"sourceObjects": [{"name": "f"}]}),
               api("POST", JSON + "/o/f/rewriteTo/b/r/o/g", {}),
               api("POST", "/storage/v1/b/b/o/f/rewriteTo/b/r/o/g", {}),
               api("PATCH", JSON + "/o/f", {}),
               api("GET", JSON + "/o/f", alt="media")]
    assert [reply.status for reply in refused] == [400] * 7
    assert emu.names("r") == ["f"]


def test_settings_for_what_a_writer_is_told(emu, rpc):
    emu.configure(creation_metadata=False, persisted_trails=True, persisted_checksums=False,
                  takeover_reply="persisted_size", finalize_checks_crc=False)
    writer = rpc.create("f", [{"key": "k", "value": "v"}])
    assert "metadata" not in emu.stat("r", "f")
    assert [writer.write(0, b"data").sync(), writer.reply().persisted_size] == [0, 4]
    second = rpc.append("f", writer.first.resource.generation)
    assert second.first.persisted_size == 4
    assert not second.first.HasField("persisted_data_checksums")
    assert second.send(finish_write=True, object_checksums={"crc32c": 1}).reply().resource.size == 4


def test_handles_and_idle_streams_can_expire(emu, rpc):
    emu.put("r", "f", b"data")
    emu.configure(idle_seconds=0.05, handle_seconds=0.05)
    reader = rpc.reader("f")
    with fails(14):
        reader.reply()
    with fails(14):
        rpc.create("g").reply()
    with fails(3):
        rpc.reader("f", read_handle=reader.first.read_handle)


@pytest.mark.parametrize("kind, details, code", [
    ("cut", {}, 14), ("status", {"code": 13}, 13), ("status", {"status": 429}, 8),
    ("redirect", {}, 10)])
def test_a_stream_breaks_after_so_many_bytes(emu, rpc, kind, details, code):
    emu.add_fault(kind, op=["bidi_read", "bidi_write"], times=2, after=3, **details)
    with fails(code):
        rpc.create("f").write(0, b"abcdef").sync()
    assert emu.get("r", "f") == b"abc"
    emu.put("r", "f", b"abcdef")
    reader = rpc.reader("f")
    (piece,) = reader.ask((0, 0)).reply().object_data_ranges
    assert (piece.checksummed_data.content, piece.range_end) == (b"abc", False)
    with fails(code):
        reader.reply()


def test_a_flipped_bit_fails_the_checksum_either_way(emu, rpc):
    emu.add_fault("flip", op=["bidi_read", "bidi_write"], times=2, after=1)
    with fails(3):
        rpc.create("f").write(0, b"aaa").sync()
    emu.put("r", "f", b"aaa")
    data = rpc.reader("f").ask((0, 0)).reply().object_data_ranges[0].checksummed_data
    assert (data.content, data.crc32c) == (b"a`a", crc.extend(0, b"aaa"))


@pytest.mark.parametrize("kind, stored", [("lose_reply", b"data"), ("reset", b"")])
def test_a_fault_on_a_flush_closes_the_whole_connection(emu, rpc, kind, stored):
    writer, bystander = rpc.create("f"), rpc.create("g")
    emu.add_fault(kind, op="flush")
    with fails(14):
        writer.write(0, b"data").sync()
    with fails(14):
        bystander.reply()
    assert emu.get("r", "f") == stored


def test_a_stalled_range_is_never_answered(emu, rpc):
    emu.put("r", "f", b"data")
    emu.add_fault("stall", op="range")
    stalled = rpc.reader("f").ask((0, 0))
    while not emu.counters().ranges:
        time.sleep(0.005)
    assert rpc.reader("f").read(0, 0) == b"data"
    assert stalled.call.is_active() and emu.counters().bytes_down == 4


def test_the_model_is_never_faster_than_it_says(emu, rpc):
    def seconds(action):
        began = time.monotonic()
        action()
        return time.monotonic() - began

    emu.configure(model="rapid")
    writer = rpc.create("f")
    assert min(seconds(writer.sync) for _ in range(10)) >= 0.002
    assert seconds(lambda: rpc.reader("f")) >= 0.030
    reader = rpc.reader("f")
    assert min(seconds(lambda: reader.read(0, 1)) for _ in range(10)) >= 0.0013


def test_the_control_service_keeps_folders(emu, rpc):
    def control(method, reply="Folder", **fields):
        return rpc(method, reply, CONTROL, **fields)

    layout = control("GetStorageLayout", "StorageLayout", name=BUCKET + "/storageLayout")
    assert (layout.location_type, layout.hierarchical_namespace.enabled) == ("zone", True)
    with fails(9):
        control("CreateFolder", parent=BUCKET, folder_id="a/b/")
    control("CreateFolder", parent=BUCKET, folder_id="a/b/", recursive=True)
    with fails(6):
        control("CreateFolder", parent=BUCKET, folder_id="a/")
    emu.configure(rename_polls=1)
    started = control("RenameFolder", "Operation", name=BUCKET + "/folders/a/",
                      destination_folder_id="z/")
    ended = rpc("GetOperation", "Operation", "google.longrunning.Operations", name=started.name)
    assert (started.done, ended.done) == (False, True)
    assert pb.Folder.FromString(ended.response.value) == control("GetFolder",
                                                                 name=BUCKET + "/folders/z/")
    control("DeleteFolder", name=BUCKET + "/folders/z/b/")
    listed = control("ListFolders", "ListFoldersResponse", parent=BUCKET)
    assert [folder.name for folder in listed.folders] == [BUCKET + "/folders/z/"]


def test_grpc_uses_the_certificate_too(tmp_path):
    authority = Authority(tmp_path / "ca")
    trust = grpc.ssl_channel_credentials(authority.certificate.read_bytes())
    with Emulator(["r:rapid"], tls=authority.issue()) as emu:
        emu.put("r", "f", b"data")
        with grpc.secure_channel(emu.grpc_url.removeprefix("https://"), trust, OPTIONS) as channel:
            assert Rpcs(channel)("GetObject", bucket=BUCKET, object="f").size == 4
