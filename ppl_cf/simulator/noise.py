"""Counter-based random numbers (the SplitMix64 finaliser).

Every number is a pure function of where it is used, so no intervention can shift the others.
"""

import hashlib
import math

import numpy as np

from ppl_cf.simulator.compiling import compiled, total

# What a row's noise is for. Row r has the counters from r * PURPOSES on.
PATH, SWITCH, HEIGHT, MARK, POINTS, VALUE, CHOICE = range(7)
PURPOSES = 8
FRAILTY, AMOUNT = 7, 15  # these belong to no row, and take the spare counters of the first two


@compiled
def mix(key, counter):  # type: ignore[no-untyped-def]
    """A new key from a key and a counter. Both are uint64: scalars, or NumPy or JAX arrays."""
    mixed = key + (counter + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@compiled
def uniform(key):  # type: ignore[no-untyped-def]
    """Strictly between 0 and 1."""
    return ((key >> np.uint64(12)) + 0.5) * 2.0**-52


@compiled
def standard_normal(key: np.uint64) -> float:
    """By Box and Muller's method."""
    return math.sqrt(-2 * math.log(uniform(fold(key, 0)))) * math.cos(2 * math.pi * uniform(fold(key, 1)))


@compiled
def fold(key: np.uint64, counter: int | np.uint64) -> np.uint64:
    return np.uint64(mix(key, np.uint64(counter)))


def fold_each(keys: np.ndarray, counters: np.ndarray | int) -> np.ndarray:
    return np.asarray(mix(keys, np.atleast_1d(np.asarray(counters, np.uint64))))


def subject_keys(ids: np.ndarray, seed: int) -> np.ndarray:
    """From the ids themselves, so that a subject has the same noise alone as in company."""
    digests = b"".join(hashlib.blake2b(str(one).encode(), digest_size=8).digest() for one in ids.tolist())
    return fold_each(np.frombuffer(digests, "<u8"), int(seed))


@compiled
def gumbel_max(key: np.uint64, factual: np.ndarray, observed: int, changed: np.ndarray) -> int:
    """The winner under `changed` weights, with the noise by which `observed` won under `factual` ones.

    It is run as a race of exponential clocks: given the winner, each loser was still running when it rang.
    With `observed` negative the noise is at its prior.
    """
    rang = 0.0
    if observed >= 0:
        rang = -math.log(uniform(fold(key, observed))) / total(factual)
    winner, soonest = 0, math.inf
    for option in range(len(changed)):
        clock = factual[option] * rang
        if option != observed:
            clock -= math.log(uniform(fold(key, option)))
        if changed[option] > 0 and clock / changed[option] < soonest:
            winner, soonest = option, clock / changed[option]
    return winner
