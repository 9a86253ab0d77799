"""Keyed noise. Every number is a pure function of where it is used, so no intervention can shift the others.

JAX's own generator costs several times a whole turn of the replay; this is the SplitMix64 finaliser.
"""

import hashlib
from typing import Any

import jax.numpy as jnp
import numpy as np

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# What a row's noise is for.
PATH, SWITCH, HEIGHT, MARK, POINTS = range(5)


def fold(key: Any, number: Any) -> Any:
    """A new key from a key and a whole number. Works on NumPy and JAX arrays alike."""
    number = np.array(number, np.uint64) if isinstance(number, int) else number.astype(np.uint64)
    with np.errstate(over="ignore"):
        mixed = key + (number + np.uint64(1)) * GOLDEN
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def uniform(key: Any) -> Any:
    """Strictly between 0 and 1."""
    return ((key >> np.uint64(12)).astype(np.int64) + 0.5) * 2.0**-52


def uniforms(key: Any, count: int) -> Any:
    return uniform(fold(key, np.arange(count)))


def subject_keys(ids: np.ndarray, seed: int) -> np.ndarray:
    """From the ids themselves, so that a subject has the same luck alone as in company."""
    digests = b"".join(hashlib.blake2b(str(one).encode(), digest_size=8).digest() for one in ids.tolist())
    return fold(np.frombuffer(digests, "<u8"), int(seed))


def gumbel_max(key: Any, factual: Any, observed: Any, changed: Any) -> Any:
    """The winner under `changed` weights, with the noise by which `observed` won under `factual` ones.

    It is run as a race of exponential clocks: given the winner, each loser was still running when it rang.
    With `observed` negative the noise is at its prior.
    """
    clocks = -jnp.log(uniforms(key, len(changed)))
    rang = jnp.where(observed >= 0, clocks[observed] / factual.sum(), 0)
    clocks = factual * rang + jnp.where(jnp.arange(len(changed)) == observed, 0, clocks)
    return jnp.argmin(jnp.where(changed > 0, clocks / changed, jnp.inf)).astype(jnp.int32)
