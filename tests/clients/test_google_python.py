"""Google's Python client understands the emulator. These run on the Python that has that client."""

import asyncio
import io
import random

import google_crc32c
import pytest
from emulator import schema
from google.api_core import exceptions
from google.api_core.client_options import ClientOptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import _storage_v2 as storage_v2
from google.cloud import storage
from google.cloud.storage.asyncio.async_appendable_object_writer import AsyncAppendableObjectWriter
from google.cloud.storage.asyncio.async_grpc_client import AsyncGrpcClient
from google.cloud.storage.asyncio.async_multi_range_downloader import AsyncMultiRangeDownloader
from google.cloud.storage.exceptions import DataCorruption
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from harness.bucket import Bucket
from harness.mount import CLOSED_PORT

MIB = 1 << 20
DATA = random.Random(1).randbytes(19 * MIB + 5)


@pytest.fixture(autouse=True)
def no_metadata_server(monkeypatch):
    monkeypatch.setenv("GCE_METADATA_HOST", CLOSED_PORT)


@pytest.fixture
def json_bucket(emulator):
    def create(kind):
        emulator.create_bucket("b", kind=kind)
        options = ClientOptions(api_endpoint=emulator.url)
        return storage.Client("project", AnonymousCredentials(), client_options=options).bucket("b")

    return create


@pytest.fixture
def rapid(emulator):
    return Bucket(emulator, "r", "rapid")


@pytest.fixture
def run(emulator):
    """run(scenario) awaits scenario(client)."""

    async def main(scenario):
        options = ClientOptions(api_endpoint=emulator.grpc_url.removeprefix("http://"))
        client = AsyncGrpcClient(AnonymousCredentials(), client_options=options)
        async with client.grpc_client:
            return await asyncio.wait_for(scenario(client), 60)

    return lambda scenario: asyncio.run(main(scenario))


async def open_writer(client, **options):
    writer = AsyncAppendableObjectWriter(client, "r", "d/f", **options)
    await writer.open()
    return writer


async def download(client, *spans):
    downloader = await AsyncMultiRangeDownloader.create_mrd(client, "r", "d/f")
    buffers = [io.BytesIO() for _ in spans]
    await downloader.download_ranges([(*span, out) for span, out in zip(spans, buffers)])
    await downloader.close()
    return [buffer.getvalue() for buffer in buffers]


@pytest.mark.parametrize("message", schema.STORAGE)
def test_the_schema_agrees_with_googles(message):
    theirs = getattr(storage_v2.types.storage, message).pb().DESCRIPTOR.fields_by_name
    for number, name, marked in schema.fields_of(schema.STORAGE[message]):
        field, kind = theirs["object_" if name == "object" else name], marked.rstrip("?*")
        assert (field.number, field.is_repeated) == (number, marked.endswith("*")), name
        if field.message_type:
            assert field.message_type.name.replace("MetadataEntry", "Entry") == kind, name
        else:
            assert field.type == getattr(FieldDescriptorProto, "TYPE_" + kind.upper()), name
            assert field.has_presence == marked.endswith("?"), name


@pytest.mark.parametrize("kind", ["flat", "hns"])
def test_json_uploads_changes_and_reads(emulator, json_bucket, kind):
    bucket = json_bucket(kind)
    small, large = bucket.blob("d/caf\u00e9 #1"), bucket.blob("d/large", chunk_size=4 * MIB)
    small.upload_from_string(b"small", if_generation_match=0, checksum="crc32c")
    large.upload_from_string(DATA, checksum="crc32c")
    with pytest.raises(exceptions.PreconditionFailed):
        small.upload_from_string(b"again", if_generation_match=0)
    small.metadata = {"k": "v"}
    small.patch(if_metageneration_match=1)
    joined = bucket.blob("joined")
    joined.compose([small, large])
    bucket.blob("copy").rewrite(small)
    bucket.move_blob(joined, "e/moved")
    large.delete()
    assert emulator.names("b") == ["copy", small.name, "e/moved"]
    assert bucket.get_blob("copy").metadata == {"k": "v"}
    assert bucket.blob("e/moved").download_as_bytes(checksum="crc32c") == b"small" + DATA
    assert bucket.blob("e/moved").download_as_bytes(start=3, end=9) == (b"small" + DATA)[3:10]
    assert bucket.get_blob("joined") is None


def test_json_lists_empty_folders(emulator, json_bucket):
    bucket = json_bucket("hns")
    emulator.create_folder("b", "d/empty")
    emulator.put_many("b", {"d/f": b"", "d/full/g": b""})
    listing = bucket.list_blobs(prefix="d/", delimiter="/", include_folders_as_prefixes=True,
                                page_size=1)
    assert [blob.name for blob in listing] == ["d/f"]
    assert listing.prefixes == {"d/empty/", "d/full/"}
    bucket.reload()
    assert bucket.hierarchical_namespace_enabled


def test_json_reads_but_cannot_upload_on_rapid(emulator, json_bucket):
    bucket = json_bucket("rapid")
    emulator.put("b", "f", b"data")
    assert bucket.blob("f").download_as_bytes() == b"data"
    with pytest.raises(exceptions.BadRequest):
        bucket.blob("g").upload_from_string(b"data")


@pytest.mark.parametrize("redirects", ["first", "late", "never"])
def test_the_writer_appends_resumes_and_finalizes(emulator, rapid, run, redirects):
    async def scenario(client):
        writer = await open_writer(client, generation=0)
        await writer.append(DATA[:-10])
        assert await writer.flush() == len(DATA) - 10
        await writer.append(DATA[-10:-5])
        await writer.close()
        assert rapid.get("d/f") == DATA[:-5] and "timeFinalized" not in rapid.stat("d/f")
        again = await open_writer(client, generation=writer.generation,
                                  write_handle=writer.write_handle)
        await again.append(DATA[-5:])
        final = await again.finalize(google_crc32c.value(DATA))
        assert (final.size, final.generation) == (len(DATA), writer.generation)
        assert (await client.get_object("r", "d/f")).finalize_time == final.finalize_time

    emulator.configure(redirects=redirects)
    run(scenario)
    assert rapid.get("d/f") == DATA and "timeFinalized" in rapid.stat("d/f")
    assert emulator.counters().redirects == (0 if redirects == "never" else 2)


def test_a_second_writer_fences_the_first(rapid, run):
    async def scenario(client):
        first = await open_writer(client)
        await first.append(b"one")
        await first.flush()
        second = await open_writer(client, generation=first.generation)
        await second.append(b"two")
        assert await second.flush() == 6
        with pytest.raises(exceptions.FailedPrecondition):
            await first.flush()
        await second.close()

    run(scenario)
    assert rapid.get("d/f") == b"onetwo"


@pytest.mark.parametrize("fault", ["status", "redirect"])
def test_the_writer_resumes_a_broken_stream(emulator, rapid, run, fault):
    async def scenario(client):
        writer = await open_writer(client, writer_options={"FLUSH_INTERVAL_BYTES": 2 * MIB})
        await writer.append(DATA)
        await writer.finalize()

    emulator.add_fault(fault, op="bidi_write", after=5 * MIB + 1)
    run(scenario)
    assert rapid.get("d/f") == DATA
    assert emulator.counters().bytes_up == len(DATA)


@pytest.mark.parametrize("fault", [None, "status", "cut", "redirect"])
def test_the_downloader_reads_many_ranges(emulator, rapid, run, fault):
    spans = [(0, 0), (5, 3 * MIB), (len(DATA) - 3, 3), *((n * 99_991, 4096) for n in range(150))]
    rapid.put("d/f", DATA)
    if fault:
        emulator.add_fault(fault, op="bidi_read", after=3 * MIB + 1)
    got = run(lambda client: download(client, *spans))
    assert got == [DATA[offset:offset + (length or len(DATA))] for offset, length in spans]
    counters = emulator.counters()
    assert (counters.ranges > len(spans)) == bool(fault)


def test_the_downloader_sees_past_a_lagging_size(rapid, run):
    async def scenario(client):
        assert (await client.get_object("r", "d/f")).size == 0
        assert await download(client, (0, 0)) == [b"data"]
        with pytest.raises(exceptions.OutOfRange):
            await download(client, (5, 1))

    rapid.append("d/f", b"data")
    run(scenario)


def test_the_downloader_notices_a_flipped_bit(emulator, rapid, run):
    rapid.put("d/f", b"data")
    emulator.add_fault("flip", op="bidi_read")
    with pytest.raises(DataCorruption):
        run(lambda client: download(client, (0, 4)))
