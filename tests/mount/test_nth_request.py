"""Fails the Nth request of each kind of commit and rename: a sample, or in a soak every N.

Likewise stops the daemon at the Nth request, and fills its disk at the Nth MiB.
"""

import os
import random
from collections import Counter
from contextlib import closing

import pytest
from changes import CHANGES, NEW_LARGE, OLD, Change, write
from harness.bucket import Bucket
from harness.disk import Disk
from seeds import SEED, SOAK, repeatable
from support import MIB, opened
from trials import FAULTS, Trials

# How many trials each change gets. A soak makes them all, unless it is given a number.
SAMPLE = int(os.environ.get("TRIALS") or (10**6 if SOAK else 3))
SPILLED = NEW_LARGE * 4
STAGED = ("--parallel-uploads=false", "--enable-streaming-writes=false")


def scatter(home):
    offsets = range(0, len(SPILLED), MIB // 4)
    with opened(home / "f", os.O_WRONLY | os.O_TRUNC) as fd:
        for offset in random.Random(SEED).sample(offsets, len(offsets)):
            data = SPILLED[offset:offset + offsets.step]
            while data:
                count = os.pwrite(fd, data, offset)
                offset, data = offset + count, data[count:]


SPILLING = {
    "in-order": Change({"f": OLD}, write(SPILLED), {"f": SPILLED}, STAGED),
    "scattered": Change({"f": OLD}, scatter, {"f": SPILLED}),
}


def sample(plan, title, most=SAMPLE):
    return random.Random(f"{SEED} {title}").sample(plan, min(most, len(plan)))


def try_faults(trials, title):
    requests = trials.rehearse()
    plan = [(fault, op, n + 1) for fault in FAULTS for op in sorted(requests)
            for n in range(requests[op])]
    plan = sample(plan, title)
    outcomes = Counter()
    for fault, op, n in plan:
        with repeatable(f"{title}, {op} request {n}: {fault}"):
            outcome = trials.run(fault, op, n)
            if outcome == "not reached":  # Some requests are made once by each mount.
                trials.remount()
                outcome = trials.run(fault, op, n)
            outcomes[outcome] += 1
    with repeatable(f"{title}, at unmounting"):
        trials.close()
        assert not trials.hidden()
        assert outcomes["not reached"] < len(plan)
    return outcomes


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name, kind", [(n, k) for n in CHANGES for k in CHANGES[n].kinds])
def test_the_nth_request_fails(emulator, tmp_path, name, kind):
    bucket = Bucket(emulator, "test-bucket", kind)
    emulator.configure(idempotency=False, **CHANGES[name].settings)
    with closing(Trials(emulator, bucket, CHANGES[name], tmp_path)) as trials:
        outcomes = try_faults(trials, f"{name} on {kind}")
    print(f"{name} on {kind}: {dict(outcomes)}")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name, kind", [
    ("replace-large", "flat"), ("replace-and-exit", "flat"), ("replace-and-exit", "rapid"),
    ("edit", "flat"), ("rename-later", "flat"),
])
def test_the_daemon_is_stopped_at_the_nth_request(emulator, tmp_path, name, kind):
    bucket = Bucket(emulator, "test-bucket", kind)
    outcomes = Counter()
    with closing(Trials(emulator, bucket, CHANGES[name], tmp_path)) as trials:
        trials.rehearse()
        requests = emulator.counters().requests
        plan = [(op, n + 1) for op in sorted(requests) for n in range(requests[op])]
        for op, n in sample(plan, name, SAMPLE if SOAK else 1):
            with repeatable(f"{name} on {kind}, stopped at {op} request {n}"):
                outcomes[trials.stop(op, n)] += 1
    print(f"{name} on {kind}: {dict(outcomes)}")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", SPILLING)
@pytest.mark.kinds("flat", "rapid")
def test_the_temp_dir_fills_at_the_nth_mib(emulator, bucket, name):
    outcomes = Counter()
    with Disk(3 * len(SPILLED)) as disk:
        with closing(Trials(emulator, bucket, SPILLING[name], disk.path)) as trials:
            for n in [0, *sample(range(1, len(SPILLED) // MIB + 2), name, SAMPLE if SOAK else 1)]:
                with repeatable(f"{name} on {bucket.kind}, with room for {n} MiB"):
                    outcomes[trials.run_short_of_room(disk, n * MIB)] += 1
    assert outcomes["clean error"]
    print(f"{name} on {bucket.kind}: {dict(outcomes)}")
