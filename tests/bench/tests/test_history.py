"""Result files, the history and the reports made from them."""

import csv
import re
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from bench import database, results, trend
from bench.comparison import compare
from bench.report import cpu_table, summary_cells
from bench.results import Recorder, ResultsError, Run
from bench.workloads import all_workloads

BENCH = Path(__file__).parents[1]


def invocation(day, times, **changes):
    """`times` has the seconds of each client's repeats; None failed, and 60 was stopped."""
    common = dict(
        invocation=f"day-{day}", started=f"2026-01-{day:02}T00:00:00Z", git_commit=f"c{day}",
        machine="Box, 2 cores", bucket_kind="flat", model="regional", shrink=1, memory="warm",
        workload="mmap", peak_memory=1 << 20,
    ) | changes
    return [
        Run(**common, client=client, repeat=repeat, seconds=seconds,
            status={None: "failed", 60: "stopped"}.get(seconds, "finished"))
        for client, repeats in times.items()
        for repeat, seconds in enumerate(repeats, 1)
    ]


RUNS = invocation(1, {"ours": [2.5, 2.25], "rclone": [10.0]})


def record(stem, runs):
    recorder = Recorder(stem)
    for run in runs:
        recorder.add(run)
    return recorder


@pytest.fixture
def files(tmp_path):
    return record(tmp_path / "first", RUNS)


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history.sqlite"


def query(history, statement):
    with closing(sqlite3.connect(history)) as connection:
        return connection.execute(statement).fetchall()


def edited(path, change):
    path.write_bytes(change(path.read_text()).encode())
    return path


def with_column(name, value):
    return lambda text: text.replace("\n", f",{value}\n").replace(f",{value}\n", f",{name}\n", 1)


def quote_all(text):
    return "".join(",".join(f'"{c}"' for c in row) + "\n" for row in csv.reader(text.splitlines()))


@pytest.mark.parametrize("kind", sorted({workload.kind for workload in all_workloads()}))
def test_results_load_for_each_kind_of_bucket_that_a_workload_uses(tmp_path, kind):
    runs = invocation(1, {"ours": [2.5]}, bucket_kind=kind)
    assert results.read([record(tmp_path / "runs", runs).csv]) == runs


def test_loading_again_adds_nothing(files, history):
    added = [database.ingest(history, results.read([p])) for p in [files.csv, files.json] * 2]
    assert added == [3, 0, 0, 0]
    assert database.load(history) == RUNS


@pytest.mark.parametrize("change", [
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    lambda text: text.replace("git_commit", " Git Commit ").replace("seconds", "SECONDS"),
    lambda text: text.replace("finished", "Finished").replace("1048576", "1048576.0"),
    lambda text: text.replace("T00:00:00Z", " 01:00:00+01:00"),
    lambda text: text.replace("2 cores", "2\N{NO-BREAK SPACE}cores"),
    with_column("", ""),
    quote_all,
])
def test_a_file_as_people_save_it_reads_the_same(files, change):
    assert results.read([edited(files.csv, change)]) == RUNS


def test_a_new_column_extends_the_table(files, history):
    database.ingest(history, RUNS + invocation(2, {"ours": [1.0]}))
    wider = results.read([edited(files.csv, with_column("Order", "007'); --"))])
    assert database.ingest(history, wider) == database.ingest(history, RUNS) == 0
    found = query(history, 'SELECT DISTINCT invocation, "order" FROM runs ORDER BY 1')
    assert found == [("day-1", "007'); --"), ("day-2", None)]


@pytest.mark.parametrize("change, message", [
    (lambda text: text.replace("10.0", '"10,0"'), "line 4: seconds is '10,0'"),
    (lambda text: text.replace("10.0", "nan"), "line 4: seconds is 'nan'"),
    (lambda text: text.replace("10.0", ""), "line 4: a finished run needs seconds"),
    (lambda text: text.replace("flat", "flat."), "line 2: bucket_kind is 'flat.'"),
    (lambda text: text.replace("finished", "done"), "line 2: status is 'done'"),
    (lambda text: text.replace("2026-01-01T", "01/02/2026 "), "line 2: started is"),
    (lambda text: text.replace("machine", "host"), "there is no machine"),
    (lambda text: text.replace(",", ";"), "not a comma-separated header"),
    (lambda text: text[:-20], "line 4 has"),
    (lambda text: text.replace("ours,2", "ours,1"), "seconds 2.5 and also 2.25"),
    (lambda text: "", "holds no runs"),
    (with_column("Seconds", "1"), "seconds is given twice"),
    (with_column("a)b", "1"), "needs a name of letters"),
])
def test_a_bad_file_is_refused_with_the_cause(files, change, message):
    with pytest.raises(ResultsError, match=f"first.csv.*{message}"):
        results.read([edited(files.csv, change)])


def test_a_conflict_leaves_neither_rows_nor_columns(history):
    database.ingest(history, RUNS)
    before = query(history, "SELECT * FROM runs")
    new = invocation(2, {"ours": [1.0]}, extra={"note": "x"})
    with pytest.raises(ResultsError, match="seconds 2.5 and also 9.0"):
        database.ingest(history, [*new, replace(RUNS[0], seconds=9.0)])
    assert query(history, "SELECT * FROM runs") == before


def regressions(*days):
    trends = trend.follow([run for day in days for run in day], tolerance=0.1)
    return [p.ours.git_commit for points in trends.values() for p in points if p.fell_from]


@pytest.mark.parametrize("days, marked", [
    pytest.param([([2], [10]), ([3], [10]), ([3], [10]), ([4], [10])], ["c2", "c4"], id="falls"),
    pytest.param([([2], [10]), ([4], [20])], [], id="slow machine"),
    pytest.param([([2], [10]), ([2.1], [10])], [], id="within tolerance"),
    pytest.param([([2, 2, 3], [10]), ([2.5, 3, 3], [10])], [], id="repeats overlap"),
    pytest.param([([2], [10]), ([2.15], [10]), ([2.3], [10])], ["c3"], id="slow decay"),
    pytest.param([([2], [10]), ([2, None], [10]), ([60], [10])], ["c2", "c3"], id="no finish"),
    pytest.param([([2], [60]), ([4], [60])], ["c2"], id="peer always stopped"),
    pytest.param([([2], [100]), ([2], [60])], [], id="peer newly stopped"),
])
def test_regressions_are_falls_beyond_noise(days, marked):
    runs = [invocation(n, {"ours": a, "rclone": b}) for n, (a, b) in enumerate(days, 1)]
    assert regressions(*reversed(runs)) == marked


@pytest.mark.parametrize("change", [
    {"machine": "Other"}, {"bucket_kind": "hns"}, {"model": "real"}, {"shrink": 4},
    {"memory": "cold"}, {"workload": "read"},
])
def test_only_like_is_compared_with_like(change):
    assert regressions(RUNS, invocation(2, {"ours": [9], "rclone": [10]}, **change)) == []


def test_a_faster_peer_joining_is_no_regression():
    assert regressions(RUNS, invocation(2, {"ours": [2.5], "rclone": [10], "gcsfuse": [3]})) == []


@pytest.mark.parametrize("times, speedup, verdict", [
    ({"ours": [1, 2, 9], "rclone": [4], "gcsfuse": [None]}, "2.00x", "met"),
    ({"ours": [3], "rclone": [4], "gcsfuse": [60]}, "1.33x", "missed (speed)"),
    ({"ours": [20], "rclone": [60]}, "over 3.00x", "met"),
    ({"ours": [50], "rclone": [60]}, "over 1.20x", "not judged"),
    ({"ours": [1], "rclone": [None]}, "-", "not judged"),
    ({"ours": [1, None], "rclone": [4]}, "-", "missed"),
])
def test_verdicts(times, speedup, verdict):
    [comparison] = compare(invocation(1, times))
    assert summary_cells(comparison)[3:6] == [speedup, "1.5x", verdict]


def test_read_is_also_held_to_its_cpu():
    ours = invocation(1, {"ours": [2]}, workload="read", cpu_seconds=3, loop_cpu_seconds=1)
    comparisons = compare(ours + invocation(1, {"gcsfuse": [10]}, workload="read", cpu_seconds=5))
    assert comparisons[0].verdict() == "missed (CPU)"
    assert cpu_table(comparisons).split("\n")[2].replace(" ", "") == "|read|1.50|0.50|2.50|"


def test_a_later_file_replaces_only_the_clients_it_ran():
    assert compare(invocation(2, {"ours": [1]}) + RUNS)[0].speedup() == 10
    with pytest.raises(ResultsError, match="differ in machine"):
        compare(RUNS + invocation(2, {"ours": [1]}, shrink=4))


def test_the_commands_draw_charts(files, history, tmp_path):
    def output(command, *arguments):
        return subprocess.check_output([BENCH / command, *arguments], text=True, timeout=100)

    later = record(tmp_path / "later", invocation(2, {"ours": [5.0], "rclone": [10.0]}))
    chart = tmp_path / "chart.svg"
    assert "added: 5" in output("history", "ingest", "--database", history, files.csv, later.json)
    report = output("history", "report", "--database", history, "--chart", chart)
    assert "REGRESSION from 4.00x at c1" in report
    assert "#c53030" in chart.read_text()
    assert "2.00x" in output("render", files.json, later.csv, "--chart", chart)
    assert {"mmap", "2.00x"} <= set(ElementTree.parse(chart).getroot().itertext())


def test_the_documented_bigquery_schema_is_that_of_the_csv():
    manual = (BENCH.parents[1] / "docs/performance.md").read_text()
    schema = "".join(re.findall(r"^ +schema\+?=(.*)", manual, re.MULTILINE))
    types = {str: "STRING", int: "INTEGER", float: "FLOAT"}
    assert schema.replace("started:TIMESTAMP", "started:STRING").split(",") == [
        f"{name}:{types[kind]}" for name, kind in results.COLUMNS.items()]
