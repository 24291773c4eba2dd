"""Times workloads on fresh mounts of this daemon, gcsfuse and rclone, against the emulator."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Callable, Collection

from bench import report
from bench.clients import CLIENTS, OURS
from bench.measure import Result, WorkloadError, fill_bucket, measure
from bench.workloads import Workload, all_workloads
from emulator.client import Emulator
from harness import network, peers
from harness.mount import MountError, release_binary


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    workloads = [workload.name for workload in all_workloads()]
    for flag, names in ("--workloads", workloads), ("--clients", list(CLIENTS)):
        add(flag, type=some_of(names), default=names, metavar="A,B", help=", ".join(names))
    add("--binary", type=Path, default=release_binary(), help="our daemon (%(default)s)")
    add("--runs", type=int, default=1, choices=range(1, 100), metavar="N", help="report the median")
    add("--time-limit", type=float, default=60, metavar="SECONDS", help="for a run (%(default)s)")
    add("--shrink", type=int, default=1, choices=(1, 4, 16, 64), help="divide object sizes by this")
    add("--cold-memory", action="store_true", help="do not touch free memory before a run")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    options = parser.parse_args()
    for client in options.clients:
        program = options.binary if client == OURS else peers.program(client.split("-")[0])
        if not program.is_file():
            parser.error(f"{program} is missing: `make bench` provides it")
    return options


def median_run(
    emulator: Emulator, workload: Workload, client: str, options: argparse.Namespace
) -> Result | None:
    binary, warm = options.binary.resolve(), not options.cold_memory
    try:
        results = [
            measure(emulator, workload, client, binary, options.time_limit, warm)
            for _ in range(options.runs)
        ]
    except (WorkloadError, MountError, OSError, AssertionError) as error:
        print(f"{workload.name} failed on {client}: {error}", file=sys.stderr)
        return None
    return sorted(results, key=lambda result: result.seconds)[len(results) // 2]


def contenders(workload: Workload, clients: list[str]) -> list[tuple[str, Workload, str]]:
    """The label, the workload and the client of each run."""
    if workload.against_flat and OURS in clients:
        flat = replace(workload, kind="flat", model="regional")
        return [(OURS, workload, OURS), (f"{OURS}-flat", flat, OURS)]
    with_peers = workload.speedup and not workload.against_flat
    return [(client, workload, client) for client in clients if client == OURS or with_peers]


def compare(
    emulator: Emulator, workload: Workload, options: argparse.Namespace
) -> report.Comparison:
    comparison = report.Comparison(workload)
    fill_bucket(emulator, workload)
    for label, variant, client in contenders(workload, options.clients):
        result = comparison.results[label] = median_run(emulator, variant, client, options)
        print(report.progress_line(report.result_cells(workload, label, result)), flush=True)
    return comparison


def main() -> int:
    """Returns 1 if a run failed. A missed target is a result, not a failure."""
    options = parse_options()
    network.isolate()
    chosen = [w for w in all_workloads(options.shrink) if w.name in options.workloads]
    print(report.progress_line(list(report.HEADINGS)), flush=True)
    try:
        with Emulator(buckets=[]) as emulator:
            comparisons = [compare(emulator, workload, options) for workload in chosen]
    except KeyboardInterrupt:
        return 130
    summary = report.summary_table(comparisons)
    if left_out := [client for client in CLIENTS if client not in options.clients]:
        summary += f"\n\nLeft out of the comparison: {', '.join(left_out)}."
    if options.shrink != 1:
        summary += f"\n\nObjects are 1/{options.shrink} of the size that the targets are set for."
    print(f"\n{summary}")
    if options.markdown:
        options.markdown.write_text(f"{summary}\n\n{report.detail_table(comparisons)}\n")
    return int(any(comparison.has_failure() for comparison in comparisons))
