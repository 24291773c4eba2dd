"""Draws speed-ups. The file's suffix chooses the format."""

from math import ceil
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.comparison import Comparison, conditions, factor, seconds
from bench.results import FAILED, FINISHED, OURS, ResultsError
from bench.workload import GROUPS

AHEAD, BEHIND, RULE = "#2b6cb0", "#c53030", "#555555"
PANELS_ACROSS = 4
# Text stays text, which keeps an SVG small, and the same results give the same file.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9})
matplotlib.rcParams.update({"font.family": "sans-serif", "text.parse_math": False})
matplotlib.rcParams.update({"font.sans-serif": ["DejaVu Sans", "Arial"]})


class Bar(NamedTuple):
    name: str
    speedup: float
    label: str
    is_loss: bool


def _bar(comparison: Comparison) -> Bar | None:
    """None unless ours ran and gcsfuse or rclone gave a time. Not finishing is a loss."""
    name, ours, best = comparison.workload.name, comparison.typical(OURS), comparison.best_peer()
    if ours is None or best is None or best.client.startswith(OURS):
        return None
    if ours.status == FAILED:
        return Bar(name, 1, "failed", True)
    speedup = seconds(best) / seconds(ours)
    if ours.status != FINISHED:
        return Bar(name, min(1, speedup), "did not finish", True)
    return Bar(name, speedup, factor(speedup, comparison.is_bound()), speedup < 1)


def _draw_bars(axes: Any, title: str, bars: Sequence[Bar]) -> None:
    drawn = axes.barh(
        [bar.name for bar in bars],
        [bar.speedup - 1 for bar in bars],
        left=1,
        color=[BEHIND if bar.is_loss else AHEAD for bar in bars],
    )
    axes.bar_label(drawn, [bar.label for bar in bars], padding=3)
    axes.axvline(1, color=RULE, linewidth=0.8)
    axes.set(xscale="log", ylim=(len(bars) - 0.4, -0.6))
    axes.set_xticks([])
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")


def draw_comparison(comparisons: Sequence[Comparison], path: Path) -> None:
    """A panel for each group of workloads, with the real programs on top."""
    panels: dict[str, list[Bar]] = {}
    for comparison in comparisons:
        if bar := _bar(comparison):
            panels.setdefault(GROUPS[comparison.workload.group], []).append(bar)
    if not panels:
        raise ResultsError("no workload has times for both ours and a peer, so there is no chart")
    speedups = [bar.speedup for bars in panels.values() for bar in bars]
    heights = [len(bars) for bars in panels.values()]
    figure = Figure(figsize=(7, 0.7 + 0.3 * len(panels) + 0.2 * sum(heights)), layout="constrained")
    column = figure.subplots(len(panels), squeeze=False, gridspec_kw={"height_ratios": heights})
    for (axes,), (title, bars) in zip(column, panels.items()):
        _draw_bars(axes, title, bars)
        axes.set_xlim(min(1, *speedups) / 2.5, max(1, *speedups) * 2.5)
    machine, network, shrink, _ = conditions(next(iter(comparisons[0].runs.values()))[0])
    figure.suptitle("Speed-up over the fastest of gcsfuse and rclone (log scale; red is a loss)")
    where = "emulator with a modelled network" if network == "emulator" else network
    axes.set_xlabel(f"{machine}; {where}" + (f"; 1/{shrink} size" if shrink > 1 else ""))
    _save(figure, path)


def draw_history(series: Mapping[str, Sequence[tuple[float, bool]]], path: Path) -> None:
    """A panel for each title, with its speed-ups in order and whether each is a regression."""
    across = min(len(series), PANELS_ACROSS)
    down = ceil(len(series) / across)
    figure = Figure(figsize=(max(5, 3.2 * across), 0.4 + 2 * down), layout="constrained")
    for number, (title, points) in enumerate(series.items(), 1):
        axes = figure.add_subplot(down, across, number)
        places = range(1, len(points) + 1)
        axes.plot(places, [speedup for speedup, _ in points], ".-", color=AHEAD)
        for place, (speedup, is_regression) in zip(places, points):
            if is_regression:
                axes.plot(place, speedup, "v", color=BEHIND, markersize=9, clip_on=False)
        axes.set_title(title, fontsize=8)
        axes.set(xlim=(0.5, len(points) + 0.5), ylim=(0, 1.15 * max(1, max(points)[0])))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle("Speed-up by invocation; a red triangle is a regression")
    _save(figure, path)


def _save(figure: Any, path: Path) -> None:
    if path.suffix not in (".svg", ".png"):
        raise ResultsError(f"{path}: a chart's name ends in .svg or .png")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
