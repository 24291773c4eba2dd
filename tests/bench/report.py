"""Lays out result files as Markdown tables, and as a chart."""

import argparse
import sys
from pathlib import Path

from bench import results
from bench.comparison import CPU_PEER, Comparison, compare, conditions, factor
from bench.patterns import MIB
from bench.results import FAILED, FINISHED, OURS, Measurement, ResultsError
from bench.workloads import Workload

GIB = 1024 * MIB
MEASURES = ["Time", "CPU", "Peak memory", "Requests", "Fetched"]


def mebibytes(count: int | None) -> str:
    if count is None:
        return "-"
    return f"{count / MIB:.1f} MiB" if count < 100 * MIB else f"{count / MIB:.0f} MiB"


def span(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.2f} s"


def duration(run: Measurement) -> str:
    if run.status == FAILED:
        return FAILED
    return span(run.seconds) if run.status == FINISHED else f"over {run.seconds:g} s"


def target(workload: Workload) -> str:
    parts = [
        workload.speedup and f"{workload.speedup:.2g}x",
        workload.max_seconds and f"{workload.max_seconds:.2f} s",
        workload.max_cpu_share and f"{workload.max_cpu_share:.0%} of {CPU_PEER}'s CPU",
        workload.max_fetched and f"{workload.max_fetched / MIB:g} MiB fetched",
        workload.max_memory and f"{workload.max_memory / MIB:g} MiB",
    ]
    return ", ".join(part for part in parts if part)


def measure_cells(run: Measurement) -> list[str]:
    return [
        duration(run),
        span(run.cpu_seconds),
        mebibytes(run.peak_memory),
        "-" if run.requests is None else str(run.requests),
        mebibytes(run.fetched),
    ]


def table(rows: list[list[str]]) -> str:
    """A Markdown table, padded so that it also reads well in a terminal."""
    rows = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def summary_cells(comparison: Comparison) -> list[str]:
    ours, best = comparison.typical(OURS), comparison.best_peer()
    return [
        comparison.workload.name,
        duration(ours) if ours else "-",
        f"{duration(best)} ({best.client})" if best else "-",
        factor(comparison.speedup(), comparison.is_bound()),
        target(comparison.workload),
        comparison.verdict(),
        span(ours.cpu_seconds if ours else None),
        mebibytes(ours.peak_memory if ours else None),
        " / ".join(str(run and run.requests or "-") for run in (ours, best)),
    ]


def summary_table(comparisons: list[Comparison]) -> str:
    headings = ["Workload", "Ours", "Best peer", "Speed-up", "Target", "Verdict"]
    costs = ["Our CPU", "Our memory", "Requests, ours / peer's"]
    return table([[*headings, *costs], *map(summary_cells, comparisons)])


def cpu_table(comparisons: list[Comparison]) -> str:
    """Empty if no workload has a payload."""
    figures: dict[str, dict[str, str]] = {}
    for comparison in comparisons:
        gib = (comparison.workload.payload or 0) / GIB
        for run in map(comparison.typical, comparison.runs):
            if gib and run and run.status == FINISHED:
                used = {run.client: run.cpu_seconds, "our main loop": run.loop_cpu_seconds}
                row = figures.setdefault(run.workload, {})
                row |= {name: f"{cpu / gib:.2f}" for name, cpu in used.items() if cpu is not None}
    names = list(dict.fromkeys(name for row in figures.values() for name in row))
    rows = [[workload, *(row.get(n, "-") for n in names)] for workload, row in figures.items()]
    return table([["CPU seconds per GiB", *names], *rows]) if rows else ""


def detail_table(comparisons: list[Comparison]) -> str:
    rows = [
        [run.workload, client, str(len(runs)), *measure_cells(run)]
        for comparison in comparisons
        for client, runs in comparison.runs.items()
        if (run := comparison.typical(client))
    ]
    return table([["Workload", "Client", "Runs", *MEASURES], *rows])


def notes(comparisons: list[Comparison]) -> str:
    runs = [run for c in comparisons for runs in c.runs.values() for run in runs]
    machine, network, shrink, memory = conditions(runs[0])
    commits = sorted({run.git_commit for run in runs if run.client == OURS}) or ["none"]
    lines = [f"{machine}; {network}; {memory} memory; commit {', '.join(commits)}."]
    if shrink != 1:
        lines.append(f"Objects are 1/{shrink} of the size that the targets are set for.")
    peers = [run for comparison in comparisons for run in comparison.peers()]
    for heading, status in ("Stopped at the time limit", results.STOPPED), ("Failed", FAILED):
        if cases := [f"{run.client} on {run.workload}" for run in peers if run.status == status]:
            lines.append(f"{heading}: {', '.join(cases)}.")
    absent = {
        peer for c in comparisons for peer in c.workload.peers if peer not in c.runs and c.peers()
    }
    if absent:
        lines.append(f"Left out of some comparisons: {', '.join(sorted(absent))}.")
    return "\n".join(lines)


def markdown(comparisons: list[Comparison], detail: bool = False) -> str:
    parts = [summary_table(comparisons), cpu_table(comparisons)]
    parts += [detail_table(comparisons) if detail else "", notes(comparisons)]
    return "\n\n".join(filter(None, parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="CSV or JSON that `run` wrote")
    add("--detail", action="store_true", help="add a table of every client")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups")
    options = parser.parse_args()
    try:
        comparisons = compare(results.read(options.files))
        if options.chart:
            from bench import charts  # Slow to load, so only on demand.
            charts.draw_comparison(comparisons, options.chart)
    except (ResultsError, OSError) as error:
        sys.exit(f"render: {error}")
    print(markdown(comparisons, options.detail))
