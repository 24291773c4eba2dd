"""Keeps benchmark results in a SQLite history, and reports regressions in it."""

import argparse
import sys
from pathlib import Path

from bench import database, results, trend
from bench.comparison import factor
from bench.report import duration, table
from bench.results import ResultsError
from bench.trend import Point, Series


def percentage(text: str) -> float:
    if not 0 <= float(text) < 100:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 up to 100")
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    loading = commands.add_parser("ingest", help="load result files: all of them, or none")
    loading.add_argument("files", type=Path, nargs="+", metavar="FILE", help="CSV or JSON")
    loading.set_defaults(command=ingest)
    reporting = commands.add_parser("report", help="show each speed-up over time")
    reporting.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw them")
    reporting.add_argument("--tolerance", type=percentage, default=10, metavar="PERCENT",
                           help="a smaller fall is taken for noise (%(default)s)")
    reporting.set_defaults(command=report)
    for command in loading, reporting:
        command.add_argument("--database", type=Path, default=results.FOLDER / "history.sqlite",
                             metavar="FILE", help="(%(default)s)")
    return parser.parse_args()


def ingest(options: argparse.Namespace) -> None:
    runs = results.read(options.files)
    added = database.ingest(options.database, runs)
    print(f"Runs added: {added}. Already there: {len(runs) - added}.")


def title(series: Series) -> str:
    size = "" if series.shrink == 1 else f", 1/{series.shrink} size"
    memory = "" if series.memory == "warm" else f", {series.memory} memory"
    setting = f"{series.bucket_kind}, {series.model}{size}{memory}"
    return f"{series.workload} ({setting}) on {series.machine}"


def point_cells(point: Point) -> list[str]:
    comparison, best, old = point.comparison, point.comparison.best_peer(), point.fell_from
    assert best
    mark = ""
    if old:
        commit = old.runs[results.OURS][0].git_commit
        mark = f"REGRESSION from {factor(old.speedup(), old.is_bound())} at {commit}"
    return [
        point.ours.started,
        point.ours.git_commit,
        duration(point.ours),
        f"{duration(best)} ({best.client})",
        factor(comparison.speedup(), comparison.is_bound()),
        mark,
    ]


def report(options: argparse.Namespace) -> None:
    trends = trend.follow(database.load(options.database), options.tolerance / 100)
    if not trends:
        raise ResultsError(f"{options.database}: no invocation ran both ours and a peer")
    if options.chart:
        from bench import charts  # Slow to load, so only on demand.
        lines = {
            title(series).replace(" on ", "\n", 1): [
                (point.comparison.speedup() or 0, bool(point.fell_from)) for point in points
            ]
            for series, points in trends.items()
        }
        charts.draw_history(lines, options.chart)
    headings = ["Started", "Commit", "Ours", "Best peer", "Speed-up", "Note"]
    for series, points in trends.items():
        print(f"## {title(series)}\n\n{table([headings, *map(point_cells, points)])}\n")
    count = sum(bool(point.fell_from) for points in trends.values() for point in points)
    print(f"Regressions: {count}")


def main() -> None:
    options = parse_options()
    try:
        options.command(options)
    except (ResultsError, OSError) as error:
        sys.exit(f"history: {error}")
