"""The seed and the length of a randomised test, from the environment."""

import os
import random
from contextlib import contextmanager

SOAK = bool(os.environ.get("SOAK"))
SEED = int(os.environ.get("SEED") or (random.randrange(10**9) if SOAK else 1))


@contextmanager
def repeatable(what, seed=SEED):
    """Adds to any failure the settings that repeat it."""
    try:
        yield
    except BaseException as failure:
        failure.add_note(f"{what}\nRepeat it with {'SOAK=1 ' * SOAK}SEED={seed}")
        print(*failure.__notes__)
        raise
