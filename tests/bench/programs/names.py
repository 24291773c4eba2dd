"""Names that differ with the seed, so that nothing can be tuned to them."""

from random import Random
from string import ascii_lowercase


def word(rng: Random) -> str:
    return "".join(rng.choices(ascii_lowercase, k=rng.randint(4, 10)))


def words(rng: Random, count: int) -> list[str]:
    """All different, and in no order."""
    found: dict[str, None] = {}
    while len(found) < count:
        found[word(rng)] = None
    return list(found)
