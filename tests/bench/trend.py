"""Follows each workload's speed-up from one invocation to the next, and finds the regressions.

A ratio to peers that ran at the same time cancels out most of what the machine was doing.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Iterable, NamedTuple

from bench.comparison import Comparison, seconds
from bench.results import FAILED, FINISHED, OURS, Run
from bench.workload import Workload


class Series(NamedTuple):
    """What must be alike for two speed-ups to be compared."""

    workload: str
    machine: str
    bucket_kind: str
    model: str
    shrink: int
    memory: str


@dataclass(frozen=True)
class Point:
    comparison: Comparison
    ours: Run
    fell_from: Comparison | None  # set if this is a regression


def follow(runs: Iterable[Run], tolerance: float) -> dict[Series, list[Point]]:
    """Each point is held against the best since the last regression, so slow decay shows too."""
    trends = {}
    for series, comparisons in sorted(_group(runs).items()):
        points, standards = [], list[Comparison]()
        for comparison in comparisons:
            beaten_by = [old for old in standards if _has_fallen(old, comparison, tolerance)]
            fell_from = max(beaten_by, key=lambda old: old.speedup() or 0) if beaten_by else None
            if comparison.speedup():
                standards = [comparison] if fell_from else [*standards, comparison]
            ours = comparison.typical(OURS)
            assert ours
            points.append(Point(comparison, ours, fell_from))
        trends[series] = points
    return trends


def _group(runs: Iterable[Run]) -> dict[Series, list[Comparison]]:
    """Oldest first. Leaves out the invocations that give no ratio to a peer."""
    together: dict[tuple[str, str], dict[str, list[Run]]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: (run.started, run.invocation)):
        together[run.invocation, run.workload].setdefault(run.client, []).append(run)
    grouped = defaultdict(list)
    for (_, workload), by_client in together.items():
        comparison = Comparison(Workload(workload, {}, "", work=0), by_client)
        if (ours := comparison.typical(OURS)) and comparison.best_peer():
            grouped[Series(*(getattr(ours, name) for name in Series._fields))].append(comparison)
    return grouped


def _has_fallen(old: Comparison, new: Comparison, tolerance: float) -> bool:
    if new.speedup() is None:
        return True
    shared = _timed_peers(old) & _timed_peers(new)
    if not shared:
        return False
    before, after = _against(old, shared), _against(new, shared)
    if after.is_bound and not before.is_bound:
        return False
    # Where the peer was stopped both times, its time is only the limit, which may have changed.
    scale = before.peer / after.peer if after.is_bound else 1
    return (
        after.typical * scale < before.typical * (1 - tolerance)
        and after.highest * scale < before.lowest
    )


class Ratio(NamedTuple):
    """A speed-up, and the extremes that its repeats allow."""

    typical: float
    lowest: float
    highest: float
    peer: float
    is_bound: bool


def _timed_peers(comparison: Comparison) -> set[str]:
    return {run.client for run in comparison.peers() if run.status != FAILED}


def _against(comparison: Comparison, peers: set[str]) -> Ratio:
    best = min((run for run in comparison.peers() if run.client in peers), key=seconds)
    theirs = [seconds(run) for run in comparison.runs[best.client] if run.status != FAILED]
    ours, typical = list(map(seconds, comparison.runs[OURS])), comparison.typical(OURS)
    assert typical
    return Ratio(
        typical=seconds(best) / seconds(typical),
        lowest=min(theirs) / max(ours),
        highest=max(theirs) / min(ours),
        peer=seconds(best),
        is_bound=best.status != FINISHED,
    )
