"""The record of a run, and the CSV and JSON files that hold such records."""

import csv
import io
import json
import math
import re
from dataclasses import MISSING, asdict, dataclass, field, fields
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, get_args

FOLDER = Path(__file__).resolve().parents[2] / "bench-results"
OURS = "ours"
LOCAL = "local"  # No peer, but the limit: the same program on a local disk.
FINISHED, STOPPED, FAILED = "finished", "stopped", "failed"
CHOICES = {
    "status": (FINISHED, STOPPED, FAILED),
    "bucket_kind": ("flat", "hns", "rapid", "s3"),
    "memory": ("warm", "cold"),
}
LARGEST_NUMBER = 2**53
LARGEST_FILE = 64 << 20


class ResultsError(Exception):
    """Results that cannot be used. The message says where and why."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    status: str
    seconds: float | None = None  # the time limit, if it was stopped
    cpu_seconds: float | None = None
    loop_cpu_seconds: float | None = None
    peak_memory: int | None = None
    requests: int | None = None
    fetched: int | None = None
    cost: float | None = None  # see bench.prices
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    invocation: str
    started: str  # of the invocation, in ISO 8601 and UTC
    git_commit: str
    machine: str
    bucket_kind: str
    model: str
    shrink: int
    memory: str  # warm or cold
    workload: str
    client: str
    repeat: int
    version: str | None = None  # of a peer's program
    seed: int | None = None  # of a data set


@dataclass(frozen=True, kw_only=True)
class Run(Measurement, Circumstances):
    """One row. `extra` has the columns that this version does not know."""

    extra: Mapping[str, str] = field(default_factory=dict, compare=False)

    def key(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in KEY)

    def row(self) -> dict[str, Any]:
        row = asdict(self)
        extra = row.pop("extra")
        return {**row, **extra}


KEY = ("invocation", "workload", "client", "repeat")
COLUMNS = {f.name: (get_args(f.type) or (f.type,))[0] for f in fields(Run) if f.name != "extra"}
REQUIRED = [f.name for f in fields(Run) if f.name in COLUMNS and f.default is MISSING]
CASELESS = (*CHOICES, "model", "workload", "client")


class Recorder:
    """Keeps STEM.csv and STEM.json complete after every run, in case there is no next one."""

    def __init__(self, stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        self.csv, self.json = stem.with_suffix(".csv"), stem.with_suffix(".json")
        self.runs: list[Run] = []

    def add(self, run: Run) -> None:
        self.runs.append(run)
        rows, table = [run.row() for run in self.runs], io.StringIO()
        writer = csv.DictWriter(table, list(COLUMNS), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        for path, text in (self.csv, table.getvalue()), (self.json, json.dumps(rows, indent=1)):
            draft = path.with_suffix(".partial")
            draft.write_text(text.rstrip("\n") + "\n", encoding="utf-8")
            draft.replace(path)


def read(paths: Iterable[Path]) -> list[Run]:
    """The runs of all the files, each once. Raises ResultsError unless every row is sound."""
    runs: dict[tuple[Any, ...], Run] = {}
    for path in paths:
        for run in _read_file(path):
            earlier = runs.get(run.key())
            runs[run.key()] = merge(earlier, run, str(path)) if earlier else run
    return list(runs.values())


def merge(earlier: Run, run: Run, source: str) -> Run:
    """Two records of one run. Either may have columns that the other lacks, but none may differ."""
    row = earlier.row()
    for name, new in run.row().items():
        if (old := row.get(name)) is None:
            row[name] = new
        elif new not in (None, old):
            raise ResultsError(
                f"{source}: repeat {run.repeat} of {run.workload} on {run.client} in "
                f"{run.invocation} is given with {name} {old!r} and also {new!r}"
            )
    return parse(row.items())


def _read_file(path: Path) -> list[Run]:
    place, runs = "", []
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig")
        rows = list(_json_rows(text) if path.suffix.lower() == ".json" else _csv_rows(text))
        for place, cells in rows:
            runs.append(parse(cells))
    except UnicodeDecodeError:
        raise ResultsError(f"{path}: it is not UTF-8 text") from None
    except OSError as error:
        raise ResultsError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError, csv.Error) as error:
        raise ResultsError(f"{path}{place}: {error}") from None
    if not runs:
        raise ResultsError(f"{path}: it holds no runs")
    return runs


Cells = Iterable[tuple[str, Any]]


def _json_rows(text: str) -> Iterator[tuple[str, Cells]]:
    # Objects come as tuples of pairs, so that a key given twice is seen.
    rows = json.loads(text, object_pairs_hook=tuple)
    if not isinstance(rows, list) or not all(isinstance(row, tuple) for row in rows):
        raise ValueError("it is not a JSON array of objects")
    return ((f", run {number}", row) for number, row in enumerate(rows, 1))


def _csv_rows(text: str) -> Iterator[tuple[str, Cells]]:
    reader = csv.reader(io.StringIO(text), skipinitialspace=True, strict=True)
    lines = (cells for cells in reader if any(map(str.strip, cells)))
    header: list[str] = next(lines, [])
    if header and not set(map(_column_name, header)) & set(REQUIRED):
        raise ValueError(f"line {reader.line_num} is not a comma-separated header of results")
    for cells in lines:
        if len(cells) != len(header):
            raise ValueError(f"line {reader.line_num} has {len(cells)} cells, not {len(header)}")
        yield f", line {reader.line_num}", zip(header, cells)


def _column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def parse(cells: Cells) -> Run:
    """Raises ValueError. An empty cell counts as absent."""
    texts: dict[str, str] = {}
    for heading, value in cells:
        name, text = _column_name(heading), "" if value is None else " ".join(str(value).split())
        if not (name or text):
            continue
        if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
            raise ValueError(f"the column {heading!r} needs a name of letters, digits and _")
        if name in texts:
            raise ValueError(f"the column {name} is given twice")
        if isinstance(value, (list, tuple)):
            raise ValueError(f"{name} is neither text nor a number")
        texts[name] = text
    if missing := [name for name in REQUIRED if not texts.get(name)]:
        raise ValueError(f"there is no {', '.join(missing)}")
    known = {name: _value(name, texts[name]) for name in COLUMNS if texts.get(name)}
    run = Run(**known, extra={n: text for n, text in texts.items() if text and n not in COLUMNS})
    for name, choices in CHOICES.items():
        if known[name] not in choices:
            raise ValueError(f"{name} is {known[name]!r}, not one of {', '.join(choices)}")
    if run.status != FAILED and not run.seconds:
        raise ValueError(f"a {run.status} run needs seconds above 0")
    if not run.shrink:
        raise ValueError("shrink is 0")
    return run


def _value(name: str, text: str) -> Any:
    if name == "started":
        return _moment(text)
    if COLUMNS[name] is str:
        return text.lower() if name in CASELESS else text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < LARGEST_NUMBER or COLUMNS[name](number) != number:
        wanted = "a whole number such as 1200" if COLUMNS[name] is int else "a number such as 1.5"
        raise ValueError(f"{name} is {text!r}, not {wanted}")
    return COLUMNS[name](number)


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return timestamp(moment.replace(tzinfo=moment.tzinfo or timezone.utc))
    except (ValueError, OverflowError):
        raise ValueError(f"started is {text!r}, not a time such as 2026-01-31T12:00:00Z") from None


def timestamp(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
