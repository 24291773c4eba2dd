"""The runs of one workload, side by side, and how they stand against its target."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Iterable

from bench.results import FAILED, FINISHED, LOCAL, OURS, ResultsError, Run
from bench.workload import Workload
from bench.workloads import all_workloads

# Our CPU and the cost of our requests are held against this peer's.
CPU_PEER = "gcsfuse"
GIB = 1 << 30


def seconds(run: Run) -> float:
    assert run.seconds is not None
    return run.seconds


def factor(ratio: float | None, is_bound: bool = False) -> str:
    if ratio is None:
        return "-"
    return f"{'over ' if is_bound else ''}{ratio:.{2 if ratio < 10 else 1}f}x"


def median_run(runs: list[Run]) -> Run:
    """Of an even number, the slower of the middle two. Needs one run that did not fail."""
    timed = sorted((run for run in runs if run.status != FAILED), key=seconds)
    return timed[len(timed) // 2]


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    runs: dict[str, list[Run]]  # by client

    def typical(self, client: str) -> Run | None:
        """A peer is taken at its runs that worked, but one failure of ours stands for all."""
        runs = self.runs.get(client, [])
        failed = [run for run in runs if run.status == FAILED]
        if failed and (client == OURS or failed == runs):
            return failed[0]
        return median_run(runs) if runs else None

    def peers(self) -> list[Run]:
        names = [name for name in self.runs if name not in (OURS, LOCAL)]
        return [run for name in names if (run := self.typical(name))]

    def best_peer(self) -> Run | None:
        timed = [run for run in self.peers() if run.status != FAILED]
        return min(timed, key=seconds) if timed else None

    def speedup(self) -> float | None:
        """Only a lower bound, if the best peer was stopped."""
        ours, best = self.typical(OURS), self.best_peer()
        return seconds(best) / seconds(ours) if ours and ours.status == FINISHED and best else None

    def is_bound(self) -> bool:
        best = self.best_peer()
        return best is not None and best.status != FINISHED

    def cpu_share(self) -> float | None:
        ours, peer = self.typical(OURS), self.typical(CPU_PEER)
        if ours and peer and ours.status == peer.status == FINISHED and peer.cpu_seconds:
            return None if ours.cpu_seconds is None else ours.cpu_seconds / peer.cpu_seconds
        return None

    def local_share(self) -> float | None:
        ours, local = self.typical(OURS), self.typical(LOCAL)
        return ours.seconds / local.seconds if ours and ours.seconds and local and local.seconds \
            else None

    def loop_cpu_per_gib(self) -> float | None:
        ours, payload = self.typical(OURS), self.workload.payload
        if ours is None or ours.loop_cpu_seconds is None or not payload:
            return None
        return ours.loop_cpu_seconds * GIB / payload

    def is_cost_met(self, share: float) -> bool | None:
        """None if it cannot be told. A peer that was stopped would only have cost more."""
        ours, peer = self.typical(OURS), self.typical(CPU_PEER)
        if ours is None or ours.cost is None:
            return None
        if ours.cost <= max(self.workload.accepted_cost, share * (peer and peer.cost or 0)):
            return True
        return False if peer and peer.status == FINISHED else None

    def verdict(self) -> str:
        ours, goal, speedup = self.typical(OURS), self.workload, self.speedup()
        if ours is None:
            return "not judged"
        if ours.status != FINISHED:
            return "missed"
        ceilings = {
            "time": (ours.seconds, goal.max_seconds),
            "time against a local disk": (self.local_share(), goal.max_local_share),
            "CPU": (self.cpu_share(), goal.max_cpu_share),
            "main loop": (self.loop_cpu_per_gib(), goal.max_loop_cpu),
            "memory": (max(run.peak_memory or 0 for run in self.runs[OURS]), goal.max_memory),
            "fetched": (ours.fetched, goal.max_fetched),
        }
        met = {
            name: None if value is None else value <= limit
            for name, (value, limit) in ceilings.items()
            if limit
        }
        if goal.max_cost_share:
            met["cost"] = self.is_cost_met(goal.max_cost_share)
        if goal.speedup:
            is_open = speedup is None or (speedup < goal.speedup and self.is_bound())
            met["speed"] = None if is_open else (speedup or 0) >= goal.speedup
        if missed := [name for name in met if met[name] is False]:
            return f"missed ({', '.join(missed)})"
        return "not judged" if None in met.values() else "met" if met else "no target"


def conditions(run: Run) -> tuple[str, str, int, str]:
    """What must be alike for the runs of different workloads to share a table."""
    is_modelled = run.model not in ("real", "endpoint")
    network = "emulator" if is_modelled else f"{run.model} {run.bucket_kind} bucket"
    return run.machine, network, run.shrink, run.memory


def compare(runs: Iterable[Run]) -> list[Comparison]:
    """Where several invocations ran a client on a workload, the latest counts."""
    runs = sorted(runs, key=lambda run: (run.started, run.invocation))
    if len(kinds := sorted({conditions(run) for run in runs})) > 1:
        raise ResultsError(
            f"these differ in machine, network, shrink or memory: {kinds[0]} and {kinds[1]}"
        )
    grouped: dict[str, dict[str, list[Run]]] = defaultdict(dict)
    for run in runs:
        earlier = grouped[run.workload].get(run.client, [])
        grouped[run.workload][run.client] = [
            *(other for other in earlier if other.invocation == run.invocation),
            run,
        ]
    known = {w.name: w for w in all_workloads(runs[0].shrink)} if runs else {}
    known |= {name: Workload(name, {}, "", work=0) for name in grouped if name not in known}
    return [Comparison(known[name], grouped[name]) for name in known if name in grouped]
