"""Workloads with a data set: their answer, their cost, and their place in the report."""

from argparse import Namespace
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from bench import charts, clients, main, prices, report
from bench.comparison import compare
from bench.datasets import Dataset
from bench.local import measure_locally, with_answer
from bench.measure import measure
from bench.results import ResultsError
from bench.stores import Emulated
from bench.tests.test_history import invocation
from bench.workloads import all_workloads
from harness.mount import release_binary

WORKLOADS = {workload.name: workload for workload in all_workloads(shrink=64)}


def sizes(folder):
    return {path.name: path.stat().st_size for path in folder.rglob("*.*")}


def spoil_a_file(folder):
    path = next(folder.rglob("*.*"))
    path.write_bytes(path.read_bytes()[::-1])


def test_a_data_set_follows_its_seed_and_is_made_once(tmp_path):
    first, second = (Dataset("files", "images", seed, 64).provide(tmp_path) for seed in (1, 2))
    assert sizes(first) == sizes(Dataset("files", "images", 1, 64).provide(tmp_path / "other"))
    assert not sizes(first).keys() & sizes(second).keys()
    (first / "mark").touch()
    assert (Dataset("files", "images", 1, 64).provide(tmp_path) / "mark").exists()


def test_an_answer_that_differs_from_the_local_one_fails(tmp_path):
    workload = with_answer(WORKLOADS["epoch"], tmp_path)
    assert measure_locally(workload).status == "finished"
    spoil_a_file(workload.folder)
    assert "differs from that on a local disk" in measure_locally(workload).error


def test_a_copy_with_other_bytes_fails(tmp_path):
    few = Dataset("files", "images", 1, 1000)
    workload = with_answer(replace(WORKLOADS["copy-within"], dataset=few, model="none"), tmp_path)
    assert len(workload.leaves) == 2 * len(workload.objects) == 6
    spoil_a_file(workload.folder)
    with Emulated() as store:
        store.fill(workload)
        assert "wrong bytes" in measure(store, workload, "ours", release_binary(), False).error


def test_requests_are_priced_by_class():
    assert prices.cost({"list": 2, "read": 3, "delete": 9, "resumable_chunk": 9}) == 28


@pytest.mark.parametrize("ours, theirs, their_seconds, verdict", [
    (150_000, 100_000, 50, "met"),
    (150_001, 100_000, 50, "missed (cost)"),
    (150_000, 100_000, 60, "met"),
    (150_001, 100_000, 60, "not judged"),
])
def test_cost_is_held_against_gcsfuse(ours, theirs, their_seconds, verdict):
    runs = invocation(1, {"ours": [1], "local": [0.1]}, workload="zarr", cost=ours)
    runs += invocation(1, {"gcsfuse": [their_seconds]}, workload="zarr", cost=theirs)
    [comparison] = compare(runs)
    assert (comparison.best_peer().client, comparison.verdict()) == ("gcsfuse", verdict)


def test_a_race_stops_only_peers_whose_figures_are_not_needed(tmp_path):
    runner = main.Invocation(Emulated(), Namespace(output=tmp_path, race=True, peer_seconds=40))
    runner.recorder.runs = invocation(1, {"ours": [1], "gcsfuse-tuned": [10]}, workload="zarr")
    limits = [runner.time_limit(WORKLOADS["zarr"], c) for c in ("ours", "gcsfuse", "rclone")]
    assert limits == [60, 40, 13]


def test_the_chart_leads_with_programs_and_shows_losses(tmp_path):
    runs = invocation(1, {"ours": [1], "rclone": [2]})
    runs += invocation(1, {"ours": [4], "rclone": [2]}, workload="duckdb")
    runs += invocation(1, {"ours": [None], "rclone": [2]}, workload="zarr")
    charts.draw_comparison(compare(runs), tmp_path / "chart.svg")
    texts = list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert texts.index("duckdb") < texts.index("mmap")
    assert {"0.50x", "failed"} <= set(texts)


def test_only_the_tables_of_a_page_are_replaced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("above\n<!-- results -->\nold\n<!-- end of results -->\nbelow\n")
    report.update_document(page, r"a\|b")
    assert page.read_text().split("\n") == [
        "above", "<!-- results -->", "", r"a\|b", "", "<!-- end of results -->", "below", ""]
    page.write_text("no place\n")
    with pytest.raises(ResultsError, match="lacks the lines"):
        report.update_document(page, "new")


def test_a_peer_is_known_by_its_version_and_flags(tmp_path, monkeypatch):
    program = tmp_path / "bin/gcsfuse"
    program.parent.mkdir()
    program.write_text(
        '#!/bin/sh\n[ "$1" != --enable-kernel-reader ] || exit 1\n'
        "echo '{a log record}'; echo 'gcsfuse version unknown (Go version go1.25)'\nexit\n"
        f"build\tvcs.revision={'0123456789' * 4}\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PEERS", str(tmp_path))
    version = clients.peer_version.__wrapped__
    assert version("gcsfuse-buffered") == "gcsfuse at commit 012345678"
    assert version("gcsfuse-kernel") is None
