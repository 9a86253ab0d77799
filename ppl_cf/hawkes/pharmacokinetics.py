"""The arithmetic of a concentration, written once. It runs on JAX's arrays, and on the simulator's scalars.

One compartment with first-order absorption. The concentration is c = flow + excess, where `flow` is an infusion's rate:

    d depot / dt = -onset * depot,        d excess / dt = gain * depot - fade * excess

A dose adds its amount to the depot. A rise in the rate takes as much from the depot and from the excess, so that c
follows it smoothly. `gain` makes c equal 1 at the peak of one typical dose, or in the steady state of a typical rate.
"""

from collections.abc import Callable

from ppl_cf.hawkes.values.formulas import Number


def excess_after(depot: Number, excess: Number, gain: Number, apart: Number, slow: Number, fast: Number) -> Number:
    """Bateman's function. `slow` is exp(-fade * time), `fast` is exp(-onset * time), and `apart` is onset - fade."""
    return excess * slow + gain * depot * (slow - fast) / apart


def emax(concentration: Number, plateau: Number) -> Number:
    """The exposure: 0 at 0, 1 at 1, and at most plateau / (plateau - 1)."""
    positive = (concentration + abs(concentration)) / 2
    return plateau * positive / (1 + (plateau - 1) * positive)


SHARED: tuple[Callable[..., object], ...] = excess_after, emax
