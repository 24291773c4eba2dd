"""Runs that are made of episodes, each with a daemon and a bucket of its own."""

from collections import Counter
from contextlib import ExitStack
from typing import Callable, Protocol

from emulator.client import Emulator

from model.rig import Setup


class Episode(Protocol):
    counts: Counter[str]

    def play(self) -> None: ...

    def story(self) -> str: ...


def run(begin: Callable[[ExitStack, Emulator, Setup, str], Episode], emulator: Emulator,
        setup: Setup, seed: int, examples: int) -> Counter[str]:
    """Returns how often each step was taken, or fails with the command that repeats the run."""
    counts: Counter[str] = Counter()
    for number in range(1, examples + 1):
        episode = None
        try:
            with ExitStack() as stack:
                episode = begin(stack, emulator, setup, f"{seed} {number}")
                episode.play()
                counts += episode.counts
        except Exception as error:
            story = episode.story() if episode else ""
            command = f"tests/model/run --setup {setup.text} --seed {seed} --examples {number}"
            raise AssertionError(f"{error}\n{story}\nTo repeat: {command}") from error
    return counts
