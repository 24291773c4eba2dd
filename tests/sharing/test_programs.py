"""Other people's programs on three mounts at once. `make check-sharing` runs these."""

import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.mount import ROOT, isolated_environment

LIFETIME = 600
pytestmark = pytest.mark.timeout(LIFETIME)
PYTHON = Path(os.environ.get("PROGRAMS", ROOT / "build/programs")).resolve() / "bin/python"
LOCKS = ["--shared-locks", "--shared-locks-lease-secs=4"]

APPEND = """
import sys, deltalake, pyarrow
for turn in range(20):
    row = f"{sys.argv[1]}-{turn}"
    try:
        deltalake.write_deltalake("table", pyarrow.table({"row": [row]}), mode="append")
        print(row, flush=True)
    except deltalake.exceptions.CommitFailedError as error:
        print(error, file=sys.stderr)
"""
CREATE = """
import deltalake, pyarrow
deltalake.write_deltalake("table", pyarrow.table({"row": ["first"]}))
"""
READ = """
import deltalake
print(*deltalake.DeltaTable("table").to_pyarrow_table()["row"].to_pylist())
"""
SQLITE = """
import sqlite3, sys
database = sqlite3.connect("db", timeout=300, isolation_level=None)
for turn in range(int(sys.argv[1])):
    database.execute("begin immediate")
    database.execute("create table if not exists counter as select 0 as n")
    (value,), = database.execute("update counter set n = n + 1 returning n")
    database.execute("commit")
    print(value, flush=True)
"""
SQLITE_TOTAL = """
import sqlite3
database = sqlite3.connect("db", timeout=300)
assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
print(*database.execute("select n from counter").fetchone())
"""
FILELOCK = """
import filelock, pathlib, sys
counter = pathlib.Path("counter")
for turn in range(int(sys.argv[1])):
    with filelock.FileLock("counter.lock"):
        value = int(counter.read_text() if counter.exists() else 0) + 1
        counter.write_text(str(value))
    print(value, flush=True)
"""
FILELOCK_TOTAL = "print(open('counter').read())"


def run(root, script, *arguments, check=True):
    result = subprocess.run([PYTHON, "-I", "-c", script, *map(str, arguments)], cwd=root, text=True,
                            env=isolated_environment(Path("/nonexistent/home")), check=check,
                            stdout=subprocess.PIPE, timeout=LIFETIME)
    return result.stdout.split()


def test_every_acknowledged_delta_commit_is_in_the_table(emulator, mount):
    roots = [mount(timeout=LIFETIME).path for _ in range(3)]
    run(roots[0], CREATE)
    emulator.configure(latency_ms=5)
    with ThreadPoolExecutor() as pool:
        acknowledged = sum(pool.map(run, roots, [APPEND] * 3, "abc"), [])
    print(len(acknowledged), "of 60 commits were acknowledged")
    assert len(acknowledged) >= 30
    assert sorted(run(mount().path, READ)) == sorted(["first", *acknowledged])


COUNTERS = pytest.mark.parametrize("script, total", ids=["sqlite", "filelock"],
                                   argvalues=[(SQLITE, SQLITE_TOTAL), (FILELOCK, FILELOCK_TOTAL)])


@COUNTERS
def test_a_counter_is_right_at_one_write_a_second(emulator, mount, script, total):
    roots = [mount("--shared-locks", timeout=LIFETIME).path for _ in range(3)]
    emulator.configure(write_rate=1)
    with ThreadPoolExecutor() as pool:
        values = sum(pool.map(run, roots, [script] * 3, [4] * 3), [])
    assert sorted(map(int, values)) == list(range(1, 13))
    assert run(mount("--shared-locks").path, total) == ["12"]


@COUNTERS
def test_a_counter_is_right_while_daemons_are_killed(emulator, mount, script, total):
    dice, kills = random.Random(1), 4
    mounts = [mount(*LOCKS, timeout=LIFETIME) for _ in range(3)]
    emulator.configure(latency_ms=10)
    with ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(run, mounted.path, script, 30, check=False) for mounted in mounts]
        for _ in range(kills):
            time.sleep(dice.uniform(1, 4))
            mounts.pop(dice.randrange(3)).kill()
            mounts.append(mount(*LOCKS, timeout=LIFETIME))
            runs.append(pool.submit(run, mounts[-1].path, script, 30, check=False))
        values = [int(value) for each in runs for value in each.result()]
    assert len(values) == len(set(values)) >= 90
    # A daemon may die between storing a value and saying so.
    assert max(values) <= int(run(mount(*LOCKS).path, total)[0]) <= len(values) + kills
