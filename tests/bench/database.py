"""The SQLite history: one table, `runs`, with the columns of the result files."""

import sqlite3
from contextlib import closing
from pathlib import Path

from bench.results import COLUMNS, KEY, ResultsError, Run, merge, parse

TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}
WHERE_KEY = " AND ".join(f"{name} = :{name}" for name in KEY)


def ingest(path: Path, runs: list[Run]) -> int:
    """Stores all the runs or none, and returns how many were new.

    A run that is there already gains only the columns that it lacked.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.row_factory = sqlite3.Row
            # Python would begin only at the first INSERT, after the table had been changed.
            database.execute("BEGIN IMMEDIATE")
            _extend_table(database, runs)
            return sum(_store(database, run, path) for run in runs)
    except (sqlite3.Error, ValueError) as error:
        raise ResultsError(f"{path}: {error}") from None


def load(path: Path) -> list[Run]:
    if not path.is_file():
        raise ResultsError(f"{path} does not exist: `history ingest` makes it")
    try:
        with closing(sqlite3.connect(path)) as database:
            database.row_factory = sqlite3.Row
            return [parse(dict(row).items()) for row in database.execute("SELECT * FROM runs")]
    except (sqlite3.Error, ValueError) as error:
        raise ResultsError(f"{path}: {error}") from None


def _extend_table(database: sqlite3.Connection, runs: list[Run]) -> None:
    """parse() has let through only names of letters, digits and underscores."""
    key_columns = ", ".join(f"{name} {TYPES[COLUMNS[name]]} NOT NULL" for name in KEY)
    database.execute(
        f"CREATE TABLE IF NOT EXISTS runs ({key_columns}, PRIMARY KEY ({', '.join(KEY)}))"
    )
    present = {column["name"] for column in database.execute("PRAGMA table_info(runs)")}
    wanted = COLUMNS | {name: str for run in runs for name in run.extra}
    for name, kind in wanted.items():
        if name not in present:
            database.execute(f'ALTER TABLE runs ADD COLUMN "{name}" {TYPES[kind]}')


def _store(database: sqlite3.Connection, run: Run, path: Path) -> bool:
    row = run.row()
    stored = database.execute(f"SELECT * FROM runs WHERE {WHERE_KEY}", row).fetchone()
    if stored:
        row = merge(parse(dict(stored).items()), run, str(path)).row()
    names = ", ".join(f'"{name}"' for name in row)
    places = ", ".join("?" * len(row))
    database.execute(f"REPLACE INTO runs ({names}) VALUES ({places})", list(row.values()))
    return stored is None
