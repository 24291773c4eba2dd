"""Judging results against their targets, and laying them out."""

from dataclasses import dataclass, field

from bench.clients import OURS
from bench.measure import Result
from bench.patterns import MIB
from bench.workloads import Workload

HEADINGS = ("Workload", "Client", "Time", "CPU", "Peak memory", "Requests", "Fetched")


@dataclass
class Comparison:
    """One workload's result for each client that ran it; None stands for a failure."""

    workload: Workload
    results: dict[str, Result | None] = field(default_factory=dict)

    def best_peer(self) -> tuple[str, Result] | None:
        peers = [(name, r) for name, r in self.results.items() if r and name != OURS]
        return min(peers, key=lambda peer: peer[1].seconds) if peers else None

    def speedup(self) -> float | None:
        ours, best = self.results.get(OURS), self.best_peer()
        return best[1].seconds / ours.seconds if ours and ours.finished and best else None

    def verdict(self) -> str:
        if OURS not in self.results:
            return "not judged"
        ours, goal, speedup = self.results[OURS], self.workload, self.speedup()
        best = self.best_peer()
        # A peer that was stopped gives only a lower bound.
        falls_short = bool(goal.speedup and speedup and speedup < goal.speedup)
        if (
            ours is None
            or not ours.finished
            or (goal.max_fetched and ours.fetched > goal.max_fetched)
            or (goal.max_seconds and ours.seconds > goal.max_seconds)
            or (goal.max_memory and ours.peak_memory > goal.max_memory)
            or (falls_short and best and best[1].finished)
        ):
            return "missed"
        if not target(goal):
            return "no target"
        is_open = falls_short or not speedup or self.has_failure()
        return "not judged" if goal.speedup and is_open else "met"

    def has_failure(self) -> bool:
        return None in self.results.values()


def mebibytes(count: int) -> str:
    return f"{count / MIB:.1f} MiB" if count < 100 * MIB else f"{count / MIB:.0f} MiB"


def duration(result: Result) -> str:
    return f"{result.seconds:.2f} s" if result.finished else f"over {result.seconds:g} s"


def target(workload: Workload) -> str:
    parts = [
        workload.speedup and f"{workload.speedup:g}x",
        workload.max_seconds and f"at most {workload.max_seconds:.2f} s",
        workload.max_fetched and f"at most {workload.max_fetched / MIB:g} MiB fetched",
        workload.max_memory and f"at most {workload.max_memory / MIB:g} MiB resident",
    ]
    return ", ".join(part for part in parts if part)


def result_cells(workload: Workload, client: str, result: Result | None) -> list[str]:
    if result is None:
        return [workload.name, client, "failed", "", "", "", ""]
    return [
        workload.name,
        client,
        duration(result),
        f"{result.cpu_seconds:.2f} s",
        mebibytes(result.peak_memory),
        str(result.requests),
        mebibytes(result.fetched),
    ]


def summary_cells(comparison: Comparison) -> list[str]:
    ours, best, speedup = comparison.results.get(OURS), comparison.best_peer(), comparison.speedup()
    bound = "" if best and best[1].finished else "over "
    return [
        comparison.workload.name,
        duration(ours) if ours else "-",
        f"{duration(best[1])} ({best[0]})" if best else "-",
        f"{bound}{speedup:.2f}x" if speedup else "-",
        target(comparison.workload),
        comparison.verdict(),
    ]


def progress_line(cells: list[str]) -> str:
    return "{:<14} {:<14} {:>10} {:>8} {:>12} {:>9} {:>11}".format(*cells)


def table(rows: list[list[str]]) -> str:
    """A Markdown table, padded so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def summary_table(comparisons: list[Comparison]) -> str:
    headings = ["Workload", "Ours", "Best peer", "Speed-up", "Target", "Verdict"]
    return table([headings, *map(summary_cells, comparisons)])


def detail_table(comparisons: list[Comparison]) -> str:
    rows = [result_cells(c.workload, *entry) for c in comparisons for entry in c.results.items()]
    return table([list(HEADINGS), *rows])
