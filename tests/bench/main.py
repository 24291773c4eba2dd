"""Times workloads on fresh mounts of this daemon, gcsfuse and rclone, and records every run."""

import argparse
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from dataclasses import asdict, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Callable, Collection

from bench import report
from bench.clients import CLIENTS
from bench.comparison import compare
from bench.measure import measure, spark_environment
from bench.results import FAILED, FINISHED, FOLDER, OURS, Recorder, Run, timestamp
from bench.stores import Emulated, RealBucket, Store
from bench.workloads import Workload, all_workloads
from harness import network, peers
from harness.mount import ROOT, MountError, release_binary

PROGRESS = "{:<14} {:<13} {:<14} {:>3} {:>10} {:>8} {:>12} {:>9} {:>11}"


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def seconds(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and a million seconds")
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    workloads = [workload.name for workload in all_workloads()]
    for flag, names in ("--workloads", workloads), ("--clients", list(CLIENTS)):
        add(flag, type=some_of(names), default=names, metavar="A,B", help=", ".join(names))
    add("--binary", type=Path, default=release_binary(), help="our daemon (%(default)s)")
    add("--runs", type=int, default=3, choices=range(1, 100), metavar="N", help="(%(default)s)")
    add("--repeat-seconds", type=seconds, metavar="SECONDS",
        help="stop repeating a peer once its runs of a workload have taken this long")
    add("--time-limit", type=seconds, metavar="SECONDS", help="in place of each workload's own")
    add("--shrink", type=int, default=1, choices=(1, 4, 16, 64), help="divide object sizes by this")
    add("--cold-memory", action="store_true", help="do not touch free memory before a run")
    add("--output", type=Path, default=FOLDER, metavar="DIR",
        help="for the CSV and JSON (%(default)s)")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    add("--machine", default=describe_machine(), metavar="NAME", help="(%(default)s)")
    add("--bucket", metavar="NAME", help="run on this real bucket, under a fresh prefix")
    add("--endpoint", metavar="URL", help="a server to find --bucket on, anonymously")
    add("--grpc-endpoint", metavar="URL", help="that server's gRPC port, for a Rapid bucket")
    options = parser.parse_args()
    if problem := find_problem(options):
        parser.error(problem)
    return options


def find_problem(options: argparse.Namespace) -> str | None:
    chosen_peers = [client for client in options.clients if not client.startswith(OURS)]
    programs = [options.binary, *(peers.program(peer.split("-")[0]) for peer in chosen_peers)]
    if "spark" in options.workloads:
        programs.append(spark_environment() / "bin/python")
    if missing := [program for program in programs if not program.is_file()]:
        return f"{missing[0]} is missing: `make bench` provides it"
    if options.bucket == "" or options.endpoint == "" or not options.machine.strip():
        return "--bucket, --endpoint and --machine cannot be empty"
    if options.endpoint and not options.bucket:
        return "--endpoint needs --bucket"
    if options.grpc_endpoint and not options.endpoint:
        return "--grpc-endpoint needs --endpoint"
    if options.endpoint and chosen_peers and not network.is_isolated():
        return "the peers dial cloud addresses: run --endpoint in `unshare --net`, or without them"
    return None


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / report.GIB
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else os.uname().machine}, {cores} cores, {memory:.0f} GiB"


def describe_commit() -> str:
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return found.stdout.strip() or "unknown"


class Invocation:
    def __init__(self, store: Store, options: argparse.Namespace) -> None:
        self._store, self._options = store, options
        self._began, self._now = time.monotonic(), datetime.now(timezone.utc)
        self._name = f"{self._now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
        self._commit = describe_commit()
        self._filled_for: Workload | None = None
        self.recorder = Recorder(options.output / self._name)

    def run_all(self) -> None:
        options = self._options
        chosen = [w for w in all_workloads(options.shrink) if w.name in options.workloads]
        workloads = [workload for w in chosen if (workload := self._store.adapt(w))]
        print(PROGRESS.format("Progress", "Workload", "Client", "Run", *report.MEASURES))
        for number, workload in enumerate(workloads, 1):
            workload = replace(workload, time_limit=options.time_limit or workload.time_limit)
            clients = [client for client in (OURS, *workload.peers) if client in options.clients]
            # Clients take turns, so that a slow spell of the machine falls on them all.
            for repeat in range(1, options.runs + 1):
                for client in clients:
                    if self._is_due(workload, client):
                        run = self._run(workload.for_client(client), client, repeat)
                        self.recorder.add(run)
                        self._show(f"{number}/{len(workloads)}", run)

    def _is_due(self, workload: Workload, client: str) -> bool:
        runs = [r for r in self.recorder.runs if (r.workload, r.client) == (workload.name, client)]
        budget = None if client == OURS else self._options.repeat_seconds
        is_spent = budget and sum(run.seconds or 0 for run in runs) >= budget
        return all(run.status == FINISHED for run in runs) and not is_spent

    def _run(self, workload: Workload, client: str, repeat: int) -> Run:
        options = self._options
        if workload != self._filled_for:
            self._store.fill(workload)
        only_reads = workload.objects and workload.leaves is None
        self._filled_for = workload if only_reads else None
        warm = not options.cold_memory
        return Run(
            invocation=self._name,
            started=timestamp(self._now),
            git_commit=self._commit,
            machine=options.machine,
            bucket_kind=workload.kind,
            model=workload.model,
            shrink=options.shrink,
            memory="warm" if warm else "cold",
            workload=workload.name,
            client=client,
            repeat=repeat,
            **asdict(measure(self._store, workload, client, options.binary.resolve(), warm)),
        )

    def _show(self, place: str, run: Run) -> None:
        minutes, rest = divmod(int(time.monotonic() - self._began), 60)
        cells = [f"{place} at {minutes}:{rest:02}", run.workload, run.client, run.repeat]
        print(PROGRESS.format(*cells, *report.measure_cells(run)), flush=True)
        if run.error:
            print(f"{run.workload} failed on {run.client}: {run.error}", file=sys.stderr)


def open_store(options: argparse.Namespace) -> Store:
    if options.bucket is None:
        network.isolate()
        return Emulated()
    try:
        bucket = RealBucket(
            options.bucket, options.endpoint, options.grpc_endpoint, options.binary.resolve()
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: cannot reach the bucket {options.bucket}: {error}")
    print(f"Working in {bucket.address}")
    return bucket


def main() -> int:
    """Returns 1 if a run of ours failed. A missed target or a peer's failure is a result."""
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    try:
        with open_store(options) as store:
            invocation = Invocation(store, options)
            try:
                invocation.run_all()
            except KeyboardInterrupt:
                status = 130
    except (OSError, MountError) as error:
        sys.exit(f"bench: {error}")
    recorder = invocation.recorder
    if not recorder.runs:
        sys.exit("bench: nothing ran")
    comparisons = compare(recorder.runs)
    print(f"\n{report.markdown(comparisons)}\n\nRecorded in {recorder.csv} and {recorder.json}")
    if options.markdown:
        options.markdown.write_text(report.markdown(comparisons, detail=True) + "\n")
    return status or int(any(r.status == FAILED and r.client == OURS for r in recorder.runs))
