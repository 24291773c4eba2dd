"""Lays out result files as Markdown tables, and as a chart."""

import argparse
import re
import sys
from pathlib import Path

from bench import results
from bench.comparison import CPU_PEER, GIB, Comparison, compare, conditions, factor
from bench.patterns import MIB
from bench.results import FAILED, FINISHED, LOCAL, OURS, Measurement, ResultsError
from bench.workload import GROUPS, SHAPES, Workload

MEASURES = ["Time", "CPU", "Peak memory", "Requests", "Cost", "Fetched"]
RESULTS_PLACE = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def mebibytes(count: int | None) -> str:
    if count is None:
        return "-"
    return f"{count / MIB:.1f} MiB" if count < 100 * MIB else f"{count / MIB:.0f} MiB"


def span(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.2f} s"


def price(run: Measurement | None) -> str:
    if run is None or run.cost is None:
        return "-"
    return f"{'' if run.status == FINISHED else 'over '}{run.cost:.0f}"


def duration(run: Measurement) -> str:
    if run.status == FAILED:
        return FAILED
    return span(run.seconds) if run.status == FINISHED else f"over {run.seconds:g} s"


def target(workload: Workload) -> str:
    parts = [
        workload.speedup and f"{workload.speedup:.2g}x",
        workload.max_seconds and f"{workload.max_seconds:.2f} s",
        workload.max_local_share and f"{workload.max_local_share:g}x a local disk's time",
        workload.max_cpu_share and f"{workload.max_cpu_share:.0%} of {CPU_PEER}'s CPU",
        workload.max_loop_cpu and f"{workload.max_loop_cpu:g} s of main loop per GiB",
        workload.max_cost_share and f"{workload.max_cost_share:g}x the cost",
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
        price(run),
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
    ]


def resource_cells(comparison: Comparison) -> dict[str, str]:
    """By heading. The workloads of one group have the same headings."""
    ours, best, local = comparison.typical(OURS), comparison.best_peer(), comparison.typical(LOCAL)
    cost = {"Cost, ours / gcsfuse's": f"{price(ours)} / {price(comparison.typical(CPU_PEER))}"}
    if comparison.workload.group == SHAPES:
        requests = " / ".join(str(run and run.requests or "-") for run in (ours, best))
        return {
            "Our CPU": span(ours.cpu_seconds if ours else None),
            "Our memory": mebibytes(ours.peak_memory if ours else None),
            "Requests, ours / peer's": requests,
            **cost,
        }
    fetched = " / ".join(mebibytes(run.fetched if run else None) for run in (ours, best))
    return {
        "Local disk": duration(local) if local else "-",
        "Fetched, ours / peer's": fetched,
        **cost,
    }


def summary_table(comparisons: list[Comparison], group: str) -> str:
    """Empty if no workload of the group ran."""
    if not (members := [c for c in comparisons if c.workload.group == group]):
        return ""
    headings = [GROUPS[group], "Ours", "Best peer", "Speed-up", "Target", "Verdict"]
    rows = [[*summary_cells(member), *resource_cells(member).values()] for member in members]
    return table([[*headings, *resource_cells(members[0])], *rows])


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
    if versions := sorted({run.version for run in runs if run.version}):
        lines.append(f"Peers: {'; '.join(versions)}.")
    if seeds := sorted({run.seed for run in runs if run.seed is not None}):
        lines.append(f"Data sets from seed {', '.join(map(str, seeds))}.")
    if shrink != 1:
        lines.append(f"Objects are 1/{shrink} of the size that the targets are set for.")
    peers = [run for comparison in comparisons for run in comparison.peers()]
    for heading, status in ("Stopped", results.STOPPED), ("Failed", FAILED):
        if cases := [f"{run.client} on {run.workload}" for run in peers if run.status == status]:
            lines.append(f"{heading}: {', '.join(cases)}.")
    absent = {
        peer for c in comparisons for peer in c.workload.peers if peer not in c.runs and c.peers()
    }
    if absent:
        lines.append(f"Left out of some comparisons: {', '.join(sorted(absent))}.")
    return "\n".join(lines)


def markdown(comparisons: list[Comparison], detail: bool = False) -> str:
    parts = [*(summary_table(comparisons, group) for group in GROUPS), cpu_table(comparisons)]
    parts += [detail_table(comparisons) if detail else "", notes(comparisons)]
    return "\n\n".join(filter(None, parts))


def update_document(path: Path, tables: str) -> None:
    text, found = RESULTS_PLACE.subn(lambda _: f"\n{tables}\n\n", path.read_text(encoding="utf-8"))
    if not found:
        raise ResultsError(f"{path}: it lacks the lines <!-- results -->, <!-- end of results -->")
    path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="CSV or JSON that `run` wrote")
    add("--detail", action="store_true", help="add a table of every client")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups")
    add("--document", type=Path, metavar="FILE.md", help="replace the tables in this page")
    options = parser.parse_args()
    try:
        comparisons = compare(results.read(options.files))
        if options.chart:
            from bench import charts  # Slow to load, so only on demand.
            charts.draw_comparison(comparisons, options.chart)
        if options.document:
            update_document(options.document, markdown(comparisons, options.detail))
    except (ResultsError, OSError) as error:
        sys.exit(f"render: {error}")
    print(markdown(comparisons, options.detail))
