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

from bench import datasets, report
from bench.clients import CLIENTS, peer_program, peer_version
from bench.comparison import CPU_PEER, compare
from bench.local import measure_locally, with_answer
from bench.measure import FAILURES, measure
from bench.results import FAILED, FINISHED, FOLDER, LOCAL, OURS, Measurement, Recorder, Run
from bench.results import timestamp
from bench.shell import spark_environment
from bench.stores import Emulated, RealBucket, Store
from bench.workload import GROUPS, NEWER_READERS, Workload
from bench.workloads import all_workloads
from harness import network
from harness.mount import ROOT, release_binary

PROGRESS = "{:<14} {:<13} {:<16} {:>3} {:>11} {:>8} {:>12} {:>9} {:>10} {:>11}"
# Under --race, a peer gets this much of the best peer's time, and these seconds to start a program.
RACE_MARGIN, RACE_START = 1.1, 2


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


def seed(text: str) -> int:
    if not 0 <= int(text) < 1 << 32:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 up to 2^32")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    workloads = [workload.name for workload in all_workloads()]
    for flag, names in ("--workloads", [*GROUPS, *workloads]), ("--clients", [LOCAL, *CLIENTS]):
        add(flag, type=some_of(names), default=names, metavar="A,B", help=", ".join(names))
    add("--binary", type=Path, default=release_binary(), help="our daemon (%(default)s)")
    add("--flag", action="append", default=[], metavar="FLAG",
        help="one more for our daemon, as in --flag=--log-severity=debug")
    add("--runs", type=int, default=3, choices=range(1, 100), metavar="N", help="(%(default)s)")
    add("--repeat-seconds", type=seconds, metavar="SECONDS",
        help="stop repeating a peer once its runs of a workload have taken this long")
    add("--time-limit", type=seconds, metavar="SECONDS", help="in place of each workload's own")
    add("--peer-seconds", type=seconds, metavar="SECONDS", help="a lower time limit for the peers")
    add("--race", action="store_true", help="stop a peer once another has beaten it")
    add("--seed", type=seed, default=1, metavar="N",
        help="of the data sets' sizes, columns and names (%(default)s)")
    add("--data", type=Path, default=datasets.FOLDER, metavar="DIR",
        help="keeps the data sets (%(default)s)")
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


def chosen_workloads(options: argparse.Namespace) -> list[Workload]:
    known = all_workloads(options.shrink, options.seed)
    return [w for w in known if w.name in options.workloads or w.group in options.workloads]


def find_problem(options: argparse.Namespace) -> str | None:
    workloads = chosen_workloads(options)
    chosen_peers = list(filter(None, map(peer_program, options.clients)))
    programs = [options.binary, *chosen_peers]
    programs += [workload.dataset.python() for workload in workloads if workload.dataset]
    if any(workload.name == "spark" for workload in workloads):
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


def usable_clients(clients: list[str]) -> set[str]:
    too_new = [name for name in NEWER_READERS if name in clients and not peer_version(name)]
    if too_new:
        print(f"Left out, as the gcsfuse in PEERS lacks their flags: {', '.join(too_new)}")
    return set(clients) - set(too_new)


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
        workloads = list(filter(None, map(self._store.adapt, chosen_workloads(options))))
        usable = usable_clients(options.clients)
        print(PROGRESS.format("Progress", "Workload", "Client", "Run", *report.MEASURES))
        for number, workload in enumerate(workloads, 1):
            workload = replace(workload, time_limit=options.time_limit or workload.time_limit)
            workload = with_answer(workload, options.data.resolve())
            clients = [*([LOCAL] if workload.dataset else []), OURS, *workload.peers]
            clients = [client for client in clients if client in usable]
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

    def time_limit(self, workload: Workload, client: str) -> float:
        if not peer_program(client) or workload.starts_slowly:
            return workload.time_limit
        limits = [workload.time_limit, self._options.peer_seconds or workload.time_limit]
        is_standard = client == CPU_PEER and (workload.max_cpu_share or workload.max_cost_share)
        if self._options.race and not is_standard:
            limits += [
                round(RACE_MARGIN * (run.seconds or 0) + RACE_START, 1)
                for run in self.recorder.runs
                if run.workload == workload.name and run.status == FINISHED
                and run.client != client and peer_program(run.client)
            ]
        return min(limits)

    def _measure(self, workload: Workload, client: str) -> Measurement:
        if client == LOCAL:
            return measure_locally(workload)
        options = self._options
        if workload != self._filled_for:
            self._store.fill(workload)
        only_reads = workload.objects and workload.leaves is None
        self._filled_for = workload if only_reads else None
        flags, limit = (*workload.flags, *options.flag), self.time_limit(workload, client)
        workload = replace(workload, flags=flags, time_limit=limit)
        binary, warm = options.binary.resolve(), not options.cold_memory
        return measure(self._store, workload, client, binary, warm)

    def _run(self, workload: Workload, client: str, repeat: int) -> Run:
        options = self._options
        return Run(
            invocation=self._name,
            started=timestamp(self._now),
            git_commit=self._commit,
            machine=options.machine,
            bucket_kind=workload.kind,
            model=workload.model,
            shrink=options.shrink,
            memory="cold" if options.cold_memory else "warm",
            workload=workload.name,
            client=client,
            repeat=repeat,
            version=peer_version(client),
            seed=options.seed if workload.dataset else None,
            **asdict(self._measure(workload, client)),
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
    except FAILURES as error:
        sys.exit(f"bench: {error}")
    recorder = invocation.recorder
    if not recorder.runs:
        sys.exit("bench: nothing ran")
    comparisons = compare(recorder.runs)
    print(f"\n{report.markdown(comparisons)}\n\nRecorded in {recorder.csv} and {recorder.json}")
    if options.markdown:
        options.markdown.write_text(report.markdown(comparisons, detail=True) + "\n")
    return status or int(any(r.status == FAILED and r.client == OURS for r in recorder.runs))
