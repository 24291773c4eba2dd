"""Draws speed-ups. The file's suffix chooses the format."""

from math import ceil
from pathlib import Path
from typing import Any, Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.comparison import Comparison, conditions, factor
from bench.results import OURS, ResultsError

AHEAD, BEHIND, RULE = "#2b6cb0", "#c53030", "#555555"
PANELS_ACROSS = 4
# Text stays text, which keeps an SVG small, and the same results give the same file.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9})
matplotlib.rcParams.update({"font.family": "sans-serif", "text.parse_math": False})
matplotlib.rcParams.update({"font.sans-serif": ["DejaVu Sans", "Arial"]})


def draw_comparison(comparisons: Sequence[Comparison], path: Path) -> None:
    """A bar for each workload on which gcsfuse or rclone gave a time to compare with."""
    bars = [
        (comparison.workload.name, speedup, comparison.is_bound(), best)
        for comparison in comparisons
        if (speedup := comparison.speedup())
        and (best := comparison.best_peer())
        and not best.client.startswith(OURS)
    ]
    if not bars:
        raise ResultsError("no workload has times for both ours and a peer, so there is no chart")
    names, speedups, bounds, peers = zip(*bars)
    figure = Figure(figsize=(7, 1 + 0.2 * len(bars)), layout="constrained")
    axes = figure.subplots()
    colours = [AHEAD if speedup >= 1 else BEHIND for speedup in speedups]
    drawn = axes.barh(names, [speedup - 1 for speedup in speedups], left=1, color=colours)
    axes.bar_label(drawn, list(map(factor, speedups, bounds)), padding=3)
    axes.axvline(1, color=RULE, linewidth=0.8)
    axes.set(xscale="log", xlim=(min(1, *speedups) / 1.6, max(1, *speedups) * 2))
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.set_xticks([])
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    machine, network, shrink, _ = conditions(peers[0])
    axes.set_title("Speed-up over the faster of gcsfuse and rclone (log scale)")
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
