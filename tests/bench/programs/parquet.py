"""A wide Parquet table with row groups of uneven size, and queries that need little of it."""

import zlib
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import duckdb
import numpy
import pyarrow
import pyarrow.parquet

from bench.programs.names import word, words
from bench.stopwatch import Stopwatch

ROWS, GROUPS = 2_730_000, 60
TYPES = ["int64", "float64", "int32", "float32"] * 10
QUERIED = 3
GROUPS_KEPT = 3


class Plan(NamedTuple):
    name: str
    types: dict[str, str]  # by column
    groups: list[int]  # the rows of each
    key: str  # the column that rises, by about KEY_STEP a row
    queried: list[str]


KEY_STEP = 1 << 40


def _plan(seed: int, shrink: int) -> Plan:
    rng = Random(seed)
    types = dict(zip(words(rng, len(TYPES)), rng.sample(TYPES, len(TYPES))))
    key = rng.choice([column for column in types if types[column] == "int64"])
    # Wide columns only, so that a query needs a tenth of the file whatever the seed.
    wide = [column for column in types if types[column].endswith("64") and column != key]
    weights = [rng.uniform(1, 3) for _ in range(GROUPS)]
    groups = [int(ROWS / shrink * weight / sum(weights)) for weight in weights]
    return Plan(f"{word(rng)}/{word(rng)}.parquet", types, groups, key, rng.sample(wide, QUERIED))


def _values(rng: Any, kind: str, rows: int) -> Any:
    if kind.startswith("float"):
        return rng.random(rows, dtype=kind)
    return rng.integers(numpy.iinfo(kind).max, size=rows, dtype=kind)


def make_table(folder: Path, seed: int, shrink: int) -> None:
    plan, rng, first = _plan(seed, shrink), numpy.random.default_rng(seed), 0
    path, schema = folder / plan.name, pyarrow.schema(list(plan.types.items()))
    path.parent.mkdir()
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for rows in plan.groups:
            columns = {column: _values(rng, kind, rows) for column, kind in plan.types.items()}
            steps = numpy.arange(first, first + rows) * KEY_STEP
            columns[plan.key] = steps + columns[plan.key] % KEY_STEP
            writer.write_table(pyarrow.table(columns, schema))
            first += rows


def _query(watch: Stopwatch, plan: Plan, condition: str) -> Any:
    # No statistic in the footer can answer for a hash.
    hashes = ", ".join(f'bit_xor(hash("{column}"))' for column in plan.queried)
    with duckdb.connect() as database, watch.running():
        return database.sql(f"SELECT {hashes} FROM '{plan.name}' WHERE {condition}").fetchall()


def run_duckdb(watch: Stopwatch, seed: int, shrink: int) -> Any:
    return _query(watch, _plan(seed, shrink), "true")


def run_pruned(watch: Stopwatch, seed: int, shrink: int) -> Any:
    plan, first = _plan(seed, shrink), Random(seed).randrange(GROUPS // 2)
    low, high = (sum(plan.groups[:end]) * KEY_STEP for end in (first, first + GROUPS_KEPT))
    return _query(watch, plan, f'"{plan.key}" >= {low} AND "{plan.key}" < {high}')


def run_arrow(watch: Stopwatch, seed: int, shrink: int) -> list[int]:
    import pyarrow.dataset  # read_table would load it while the watch runs.

    plan = _plan(seed, shrink)
    with watch.running():
        table = pyarrow.parquet.read_table(plan.name, columns=plan.queried)
    return [zlib.crc32(column.to_numpy()) for column in table.columns]
