"""A server that fails, stalls or corrupts."""

import errno
import signal
import subprocess
import sys

import pytest
from harness.process import wait_until
from support import KIB, MIB, digest, fails_with, listing, noise

TRANSIENT_FAULTS = {
    **{str(code): ("status", {"status": code}) for code in (408, 429, 500, 502, 504)},
    "503-html": ("status", {"status": 503, "body": "<html>Try later</html>"}),
    "reset": ("reset", {}),
    "lose_reply": ("lose_reply", {}),
    "cut": ("cut", {"after": 10}),
}


@pytest.mark.parametrize("kind, details", TRANSIENT_FAULTS.values(), ids=TRANSIENT_FAULTS)
@pytest.mark.kinds("flat", "hns")
def test_every_kind_of_request_is_retried(emulator, bucket, mount, kind, details):
    data = noise(KIB)
    bucket.put("f", data)
    root = mount().path
    steps = {
        "stat": lambda: (root / "f").stat().st_size == len(data),
        "list": lambda: listing(root) == ["f"],
        "read": lambda: (root / "f").read_bytes() == data,
    }
    for op, succeeds in steps.items():
        emulator.reset_counters()
        emulator.add_fault(kind, op=op, **details)
        assert succeeds()
        assert emulator.counters().requests[op] >= 2


def test_a_listing_survives_a_failure_between_pages(emulator, bucket, mount):
    names = [f"{index:02}" for index in range(12)]
    bucket.put_many(dict.fromkeys(names, b""))
    emulator.configure(page_size=4)
    root = mount().path
    emulator.add_fault("status", op="list", status=503, skip=1)
    assert listing(root) == names


@pytest.mark.parametrize("status, code", [(403, errno.EACCES), (400, errno.EIO)])
@pytest.mark.kinds("flat", "hns")
def test_a_refusal_is_an_error_that_is_not_remembered(emulator, bucket, mount, status, code):
    bucket.put("f", b"data")
    root = mount().path
    steps = {"stat": (root / "f").stat, "list": lambda: listing(root)}
    for op, step in {**steps, "read": (root / "f").read_bytes}.items():
        emulator.add_fault("status", op=op, status=status, times=None)
        with fails_with(code):
            step()
        emulator.clear_faults()
        assert step()


@pytest.mark.kinds("flat", "hns")
def test_a_cut_range_resumes_where_it_stopped(emulator, bucket, mount):
    data = noise(8 * MIB)
    bucket.put("f", data)
    file = mount().path / "f"
    emulator.add_fault("cut", op="read", after=100_001, times=4)
    assert digest(file.read_bytes()) == digest(data)
    assert emulator.counters().bytes_down < len(data) + 100_001


@pytest.mark.parametrize("details", [{}, {"after": 1000}], ids=["no-reply", "mid-body"])
@pytest.mark.kinds("flat", "hns")
def test_a_stalled_read_is_raced(emulator, bucket, mount, details):
    data = noise(4 * MIB)
    bucket.put("f", data)
    file = mount(timeout=20).path / "f"
    emulator.add_fault("stall", op="read", skip=1, **details)
    assert digest(file.read_bytes()) == digest(data)


@pytest.mark.kinds("flat", "hns")
def test_a_scan_through_seeded_faults(emulator, bucket, mount):
    data = noise(24 * MIB)
    bucket.put("f", data)
    file = mount().path / "f"
    emulator.configure(seed=7)
    for kind, details in (("status", {"status": 503}), ("reset", {}), ("cut", {"after": 70_000})):
        emulator.add_fault(kind, op="read", probability=0.15, times=3, **details)
    assert digest(file.read_bytes()) == digest(data)


@pytest.mark.kinds("flat", "hns")
def test_a_flipped_bit_in_a_small_file_is_fetched_again(emulator, bucket, mount):
    data = noise(50 * KIB)
    bucket.put("f", data)
    file = mount().path / "f"
    emulator.add_fault("flip", op="read")
    assert digest(file.read_bytes()) == digest(data)
    assert emulator.counters().requests["read"] == 2


@pytest.mark.kinds("flat", "hns")
def test_a_flipped_bit_in_a_large_file_fails_the_scan_and_is_not_kept(emulator, bucket, mount):
    data = noise(24 * MIB)
    bucket.put("f", data)
    file = mount().path / "f"
    emulator.add_fault("flip", op="read", skip=1)
    with fails_with(errno.EIO):
        file.read_bytes()
    assert digest(file.read_bytes()) == digest(data)


@pytest.mark.parametrize("status", [403, 503])
def test_a_failed_layout_lookup_falls_back_to_flat(emulator, bucket, mount, status):
    bucket.put("d/f", b"data")
    emulator.add_fault("status", op="layout", status=status, times=None)
    root = mount(timeout=20).path
    assert listing(root) == ["d"]
    assert (root / "d/f").read_bytes() == b"data"
    assert emulator.counters().requests["layout"] >= 1


WAITING_COMMANDS = {
    "stat": ["stat", "f"],
    "list": ["ls"],
    "read": ["dd", "if=f", "of=/dev/null", "iflag=direct", "bs=4k"],
}


@pytest.mark.parametrize("kind, details", [("stall", {}), ("status", {"status": 503})])
@pytest.mark.parametrize("op", WAITING_COMMANDS)
def test_a_process_waiting_on_a_dead_server_can_be_killed(
    emulator, bucket, mount, op, kind, details
):
    bucket.put("f", b"data")
    mounted = mount(timeout=20)
    emulator.reset_counters()
    command = WAITING_COMMANDS[op]
    op = "bidi_read" if (op, bucket.kind) == ("read", "rapid") else op
    emulator.add_fault(kind, op=op, times=None, **details)
    caller = subprocess.Popen(command, cwd=mounted.path)
    try:
        wait_until(lambda: emulator.counters().requests[op], "the request")
    finally:
        caller.kill()
    assert caller.wait(timeout=5) == -signal.SIGKILL
    assert mounted.unmount() == 0


def test_a_handled_signal_does_not_abandon_an_operation(emulator, bucket, mount):
    bucket.put("f", b"data")
    file = mount().path / "f"
    emulator.add_fault("delay", op="stat", ms=400)
    program = (
        "import os, signal, sys;"
        "signal.signal(signal.SIGALRM, lambda *_: None);"
        "signal.setitimer(signal.ITIMER_REAL, 0.1);"
        "print(os.stat(sys.argv[1]).st_size)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, file]) == b"4\n"


@pytest.mark.kinds("flat", "hns")
def test_a_flipped_bit_is_caught_though_an_earlier_open_read_the_start(emulator, bucket, mount):
    bucket.put("f", noise(20 * MIB))
    file = mount().path / "f"
    subprocess.run(["head", "-c1", file], stdout=subprocess.DEVNULL, check=True)
    emulator.add_fault("flip", op="read", after=5000, skip=3)
    with fails_with(errno.EIO):
        file.read_bytes()
