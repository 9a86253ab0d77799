"""The arithmetic of a concentration, written once. It runs on JAX's arrays, and on the simulator's scalars.

A transit-compartment model: a dose passes through three depots, each at the rate `onset`, and is then eliminated at
the rate `fade`. The concentration is c = flow + central, where `flow` is an infusion's rate:

    d first / dt = -onset * first                   d third / dt   = onset * (second - third)
    d second / dt = onset * (first - second)        d central / dt = gain * third - fade * central

A dose adds its amount to the first depot. A rise in the rate takes as much from all four, so that c follows it
smoothly. `gain` makes c equal 1 at the peak of one typical dose, or in the steady state of a typical rate. With one
depot the tail would always be long beside the rise, and would overrate a drug whose effect ends sooner.
"""

from collections.abc import Callable
from typing import NamedTuple

from ppl_cf.hawkes.values.formulas import Number

DEPOTS = 3


class Compartments(NamedTuple):
    first: Number
    second: Number
    third: Number
    central: Number


class Kinetics(NamedTuple):
    onset: Number  # above `fade`
    fade: Number
    gain: Number


ONE_DOSE, INFUSION_BEGINS = Compartments(1.0, 0.0, 0.0, 0.0), Compartments(-1.0, -1.0, -1.0, -1.0)


def carried(now: Compartments, rates: Kinetics, time: Number, slow: Number, fast: Number) -> Compartments:
    """After a `time`, where `slow` is exp(-fade * time) and `fast` is exp(-onset * time)."""
    onset, apart, passed = rates.onset, rates.onset - rates.fade, rates.onset * time
    # The integrals of exp(-fade (time - s)) s^n / n! exp(-onset s), for n of 0, 1 and 2.
    from_third = (slow - fast) / apart
    from_second = (from_third - time * fast) / apart
    from_first = (from_second - time * time * fast / 2) / apart
    absorbed = now.third * from_third + onset * (now.second * from_second + onset * now.first * from_first)
    return Compartments(
        now.first * fast,
        (now.second + now.first * passed) * fast,
        (now.third + (now.second + now.first * passed / 2) * passed) * fast,
        now.central * slow + rates.gain * absorbed,
    )


def emax(concentration: Number, plateau: Number) -> Number:
    """The exposure: 0 at 0, 1 at 1, and at most plateau / (plateau - 1)."""
    positive = (concentration + abs(concentration)) / 2
    return plateau * positive / (1 + (plateau - 1) * positive)


SHARED: tuple[Callable[..., object], ...] = carried, emax
