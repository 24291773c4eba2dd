"""The workloads that run a program on a data set, which must answer as on a local disk."""

from dataclasses import replace
from functools import partial
from typing import Any

from bench.datasets import Dataset
from bench.patterns import MIB
from bench.workload import GUESSING, NEWER_READERS, NO_TUNED_RCLONE, PROGRAMS, UNTUNED, Workload

# The likeliest winners come first, which lets --race stop the others early.
LARGE_FILE_PEERS = ("gcsfuse-tuned", *NEWER_READERS, "gcsfuse", "rclone-tuned", "rclone")
COST_SHARE = 1.5
# What the daemon's requests cost before it made guesses, at full size and with seed 1.
ACCEPTED_COSTS = {
    "duckdb": 599, "arrow": 337, "epoch": 3275, "zarr": 4254, "import": 17796, "copy-within": 3065
}


def _running(name: str, dataset: Dataset, program: str, **details: Any) -> Workload:
    script = dataset.script(program)
    return Workload(name, {}, script, work=0, dataset=dataset, times_itself=True, **details)


def program_workloads(seed: int, shrink: int) -> list[Workload]:
    data = partial(Dataset, seed=seed, shrink=shrink)
    large = partial(_running, group=PROGRAMS, peers=LARGE_FILE_PEERS)
    small = partial(_running, group=PROGRAMS, peers=NO_TUNED_RCLONE, max_cost_share=COST_SHARE)
    querying = partial(large, dataset=data("parquet", "table"), max_cost_share=COST_SHARE)
    workloads = [
        large("tensors", data("weights", "model"), "load", speedup=1),
        querying("duckdb", program="duckdb", speedup=2.5, max_fetched=190 * MIB // shrink),
        querying("arrow", program="arrow", speedup=1, max_fetched=109 * MIB // shrink),
        small("epoch", data("files", "images"), "epoch", speedup=4),
        small("zarr", data("chunks", "array"), "samples", speedup=5),
        small("import", data("packages", "site"), "import", speedup=4, time_limit=150),
        # After the refresh the tree is as a new mount finds it.
        _running("import-warm", data("packages", "site"), "import", group=PROGRAMS, peers=(),
                 flags=("--cache-dir={scratch}/cache",), max_local_share=3,
                 warm_up='"$GCSFUSE" warm . && "$GCSFUSE" refresh .'),
        Workload(
            "copy-within",
            {},
            'for top in *; do cp -r "$top" "$top-copy"; done; sync .',
            work=0,
            group=PROGRAMS,
            dataset=data("files", "sources"),
            writes=True,
            peers=UNTUNED,
            flags=("--write-back={scratch}/journal",),
            speedup=10,
            max_cost_share=COST_SHARE,
        ),
    ]
    accepted = ACCEPTED_COSTS if shrink == 1 else {}
    return [replace(w, accepted_cost=accepted.get(w.name, 0)) for w in workloads]


def guessing_workloads(seed: int, shrink: int) -> list[Workload]:
    """Each reads a small part of its data set, so the figure that counts is the bytes fetched."""
    data = partial(Dataset, seed=seed, shrink=shrink)
    running = partial(_running, group=GUESSING, peers=UNTUNED)
    shell = partial(Workload, objects={}, work=0, group=GUESSING, peers=UNTUNED)
    return [
        running("share", data("files", "corpus"), "share"),
        shell(
            "heads",
            script="head -qc 512 */*/* | cksum",
            dataset=data("files", "recordings"),
            max_fetched=16 * MIB,
        ),
        running("pruned", data("parquet", "table"), "pruned"),
        shell(
            "stop-early",
            script=f"head -c {50 * MIB // shrink} * | cksum",
            dataset=data("files", "log"),
            max_fetched=100 * MIB // shrink + 16 * MIB,  # a window is about what has been read
        ),
        running("short-epoch", data("files", "images"), "short_epoch"),
    ]
