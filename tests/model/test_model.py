"""The quick runs of the reference model. Their seeds are fixed; `run` tries others."""

import os

import pytest
from emulator.client import Emulator

from model import runner
from model.rig import KINDS, Setup

EXAMPLES = 3
HUNG_SECONDS = 100
VARIANTS = ["", "+cache+write-back", "+two-mounts+cache", "+faults", "+cache+write-back+faults"]
SETUPS = [kind + variant for kind in KINDS for variant in VARIANTS] + ["flat+resumable+faults"]
# Every other one still has each kind and each variant.
SEEDED_SETUPS = list(enumerate(SETUPS, 1))[::1 if os.environ.get("EVERY_KIND") else 2]
SUCCESSIONS = ["flat+reloads", "hns+write-back+cache+reloads", "rapid+reloads", "s3+reloads",
               "flat+write-back+kills", "rapid+kills"]
EPISODES = 2
MISHAP_SETUPS = ["flat", "flat+write-back+cache", "rapid"]


@pytest.fixture(scope="module")
def emulator():
    with Emulator() as emulator:
        yield emulator


@pytest.mark.parametrize("seed, setup", SEEDED_SETUPS)
def test_a_mount_agrees_with_a_local_directory(emulator, seed, setup):
    counts = runner.run(emulator, Setup(setup), seed, EXAMPLES, HUNG_SECONDS)
    assert counts.total() > 200


@pytest.mark.parametrize("seed, setup", enumerate(MISHAP_SETUPS, 1))
def test_mishaps_lose_nothing(emulator, seed, setup):
    counts = runner.run(emulator, Setup(f"{setup}+mishaps"), seed, EPISODES, HUNG_SECONDS)
    assert counts.total() > 15


@pytest.mark.parametrize("seed, setup", enumerate(["flat", "flat+cache+write-back"], 1))
def test_guesses_show_no_other_generation_and_undo_no_write(emulator, seed, setup):
    counts = runner.run(emulator, Setup(f"{setup}+guessing"), seed, 1, HUNG_SECONDS)
    assert counts.total() > 100


@pytest.mark.parametrize("seed, setup", enumerate(SUCCESSIONS, 1))
def test_no_program_notices_a_new_daemon(emulator, seed, setup):
    counts = runner.run(emulator, Setup(setup), seed, EXAMPLES, HUNG_SECONDS)
    assert counts.total() > 200 and counts["reload"] + counts["kill"] > 1


@pytest.mark.parametrize("seed, kind", enumerate(["flat", "s3"], 1))
def test_a_mount_of_the_past_agrees_with_what_was_recorded(emulator, seed, kind):
    assert runner.run(emulator, Setup(f"{kind}+past"), seed, EXAMPLES, HUNG_SECONDS)["moment"] > 1
