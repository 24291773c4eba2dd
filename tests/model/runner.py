"""One seeded run: some examples on a rig, then a remount."""

import sys
import time
from collections import Counter
from contextlib import ExitStack

import hypothesis
from emulator.client import Emulator
from hypothesis.stateful import run_state_machine_as_test

from model import episodes, guessing
from model.machine import History, Machine
from model.mishaps import episode
from model.rig import Rig, Setup

STEPS = 40
EXAMPLES = 20


class Mismatch(BaseException):
    """Not an Exception, so that Hypothesis does not replay it on a rig that has gone wrong."""


class StoppingMachine(Machine):
    def teardown(self) -> None:
        cause = sys.exc_info()[1]
        try:
            super().teardown()
        except Exception as error:
            cause = cause or error
        if isinstance(cause, Exception):
            calls = "\n".join(self.history.lines)
            self.rig.failure = f"{type(cause).__name__}: {cause}\nCalls in {self.prefix}:\n{calls}"
            raise Mismatch from cause


def _explore(rig: Rig, seed: int, examples: int) -> None:
    @hypothesis.seed(seed)
    def new_machine() -> Machine:
        return StoppingMachine(rig, History())

    settings = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=STEPS,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(new_machine, settings=settings)


def run(emulator: Emulator, setup: Setup, seed: int, examples: int, timeout: float) -> Counter[str]:
    """Returns how often each call was compared, or fails with the command that repeats the run."""
    if "mishaps" in setup:
        return episodes.run(episode.Episode, emulator, setup, seed, examples)
    if "guessing" in setup:
        return episodes.run(guessing.Episode, emulator, setup, seed, examples)
    rig = None
    deadline = time.monotonic() + timeout
    try:
        with ExitStack() as stack:
            rig = Rig(stack, emulator, setup, seed, timeout)
            _explore(rig, seed, examples)
            rig.check_remounted()
    except (Exception, Mismatch) as error:
        command = f"tests/model/run --setup {setup.text} --seed {seed} --examples {examples}"
        # Hypothesis may wrap the first failure in one of its own.
        cause = rig.failure if rig and rig.failure else error
        logs = rig.logs() if rig else ""
        late = f"past {timeout} s, when daemons are killed: " * (time.monotonic() > deadline)
        raise AssertionError(f"{late}{cause}\n{logs}\nTo repeat: {command}") from error
    assert rig
    return rig.counts
