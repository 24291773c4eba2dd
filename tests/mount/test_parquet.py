"""What is fetched for a program that reads some columns of a Parquet file."""

import mmap
import os
import random
from pathlib import Path

import pytest
from support import KIB, MIB, noise, opened, settled_counters

pytestmark = pytest.mark.kinds("flat")
I64, BINARY, LIST, STRUCT = 6, 8, 9, 12
WANTED = [9, 2, 5]
SLACK = 320 * KIB  # the kernel reads up to two of its windows beyond a chunk


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def struct(*fields):
    """In Thrift's compact protocol, of (number, type, encoded value)."""
    return b"".join(bytes([kind]) + varint(2 * n) + value for n, kind, value in fields) + b"\0"


def structs(items):
    return bytes([0xF0 | STRUCT]) + varint(len(items)) + b"".join(items)


class Table:
    """Noise with a footer that divides it into chunks."""

    def __init__(self, groups, seed=0, schema=b"t"):
        rng, end, self.groups = random.Random(seed), 4, []
        for _ in range(groups):
            lengths = [rng.randrange(100 * KIB, 200 * KIB) for _ in range(12)]
            self.groups.append([(end + sum(lengths[:i]), lengths[i]) for i in range(12)])
            end += sum(lengths)
        self.body = b"PAR1" + (noise(MIB + 1, seed) * (end // MIB + 1))[: end - 4]
        names = structs([struct((4, BINARY, varint(len(schema)) + schema))])
        self.seal(struct((2, LIST, names), (4, LIST, structs(list(map(self.group, self.groups))))))

    @staticmethod
    def group(chunks):
        places = [struct((7, I64, varint(2 * n)), (9, I64, varint(2 * at))) for at, n in chunks]
        return struct((1, LIST, structs([struct((3, STRUCT, place)) for place in places])))

    def seal(self, footer):
        self.footer = footer
        self.data = self.body + footer + len(footer).to_bytes(4, "little") + b"PAR1"

    def chunks(self, groups, columns=WANTED):
        return [self.groups[group][column] for group in groups for column in columns]

    def read(self, fd, offset, length):
        assert os.pread(fd, length, offset) == self.data[offset:offset + length]

    def query(self, path, groups, columns=WANTED):
        """Opens it once for the footer and again for the data, as DuckDB, Arrow and Spark do."""
        with opened(path) as fd:
            self.read(fd, len(self.data) - 8, 8)
            self.read(fd, len(self.body), len(self.footer))
        with opened(path) as fd:
            for start, length in self.chunks(groups, columns):
                for done in range(0, length, 64 * KIB):
                    self.read(fd, start + done, min(64 * KIB, length - done))


def cost(chunks):
    return sum(length + SLACK for _, length in chunks)


def followed(log):
    return log.read_text().count("footer places")


@pytest.fixture
def table(bucket):
    table = Table(16)
    bucket.put("t.parquet", table.data)
    return table


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def logging_to(log):
    return "--log-severity=debug", f"--log-file={log}"


def test_a_scan_fetches_each_chunk_once_and_many_at_a_time(emulator, table, mount):
    root = mount().path
    emulator.configure(latency_ms=30)
    table.query(root / "t.parquet", range(16))
    counters = settled_counters(emulator)
    assert counters.peak_in_flight["read"] >= 8
    assert counters.requests["read"] <= 16 * len(WANTED) + 4
    assert counters.bytes_down <= cost(table.chunks(range(16))) + 128 * KIB


@pytest.mark.parametrize("groups, times", [([3, 4], 2), ([2, 5, 8, 11, 14], 1)])
def test_a_query_that_skips_row_groups_wastes_little(emulator, table, mount, groups, times):
    table.query(mount().path / "t.parquet", groups)
    assert settled_counters(emulator).bytes_down <= times * cost(table.chunks(groups)) + 128 * KIB


@pytest.mark.parametrize("schema, inherits", [(b"t", True), (b"other", False)])
def test_the_next_file_of_a_schema_starts_with_its_columns(
    emulator, bucket, table, mount, schema, inherits
):
    second = Table(3, seed=1, schema=schema)
    bucket.put("u.parquet", second.data)
    root = mount().path
    table.query(root / "t.parquet", [0])
    before = settled_counters(emulator).bytes_down
    second.query(root / "u.parquet", [1], WANTED[:1])
    fetched = settled_counters(emulator).bytes_down - before
    assert (fetched > cost(second.chunks([1], WANTED[:2])) + 128 * KIB) == inherits
    assert fetched <= cost(second.chunks([1])) + 128 * KIB


@pytest.mark.parametrize("why", ["flag", "fee"])
def test_footers_are_ignored_where_guessing_is_off(emulator, mount, log, why):
    table = Table(2)
    settings = {"storage_class": "COLDLINE"} if why == "fee" else {}
    emulator.create_bucket("other", **settings)
    emulator.put("other", "t.parquet", table.data)
    flags = ["--disable-guessing"] if why == "flag" else []
    root = mount(*flags, *logging_to(log), source="other").path
    table.query(root / "t.parquet", [0])
    assert "read /t.parquet" in log.read_text()
    assert followed(log) == 0


def test_a_bad_footer_costs_only_the_hint(bucket, mount, log):
    table, root = Table(2), mount(*logging_to(log)).path
    sound = table.footer
    beyond = struct((4, LIST, structs([Table.group([(4, 1 << 60)])])))
    footers = [sound[:-9], noise(5000), b"\x1c" * 5000, b"\x49\xfc" + varint(1 << 40)]
    footers += [beyond, sound]
    for index, footer in enumerate(footers):
        assert followed(log) == 0
        table.seal(footer)
        bucket.put(f"no-suffix-{index}", table.data)
        table.query(root / f"no-suffix-{index}", [0, 1])
    assert followed(log) == 1


def test_a_small_memory_limit_fetches_nothing_twice(emulator, table, mount):
    table.query(mount("--memory-limit=32").path / "t.parquet", range(16))
    assert settled_counters(emulator).bytes_down <= cost(table.chunks(range(16))) + 128 * KIB


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may set the kernel's read-ahead")
@pytest.mark.parametrize("flags, narrow", [([], 128), (["--max-read-ahead-kb=1024"], 1024)])
def test_only_parquet_files_get_a_narrow_kernel_window(bucket, table, mount, flags, narrow):
    bucket.put("other", b"x")
    root = mount(*flags).path
    device = root.stat().st_dev
    setting = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/read_ahead_kb")
    with opened(root / "t.parquet") as fd, mmap.mmap(fd, 0, prot=mmap.PROT_READ) as shared:
        assert int(setting.read_text()) == narrow
        assert shared[5 * MIB:6 * MIB] == table.data[5 * MIB:6 * MIB]
    with opened(root / "other"):
        assert int(setting.read_text()) == 1024
