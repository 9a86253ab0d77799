"""Values that cannot be right: those past stated limits, codes for "unknown", slips of the pen, and mixed units."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from ppl_cf.data.tables import Table
from ppl_cf.errors import InputError, require_known

type Limits = Mapping[str, Sequence[float]]

CODES = (-9999, -999, -99, -9, -1, 999, 9999, 99999)
ENOUGH = 100  # values, from which to tell what is usual
FAR = 3.0  # times the range that holds 98% of the values
LEAST_DISTINCT, LEAST_FACTOR = 20, 2.0  # on each side of a gap, and across it, for two units to be suspected


def require_limits(limits: Limits | None, names: list[str]) -> Limits:
    if not isinstance(limits, Mapping | None):
        raise InputError("limits= gives a variable's least and greatest possible value, as in {'map': (20, 200)}.")
    for name, ends in (limits or {}).items():
        require_known(name, names, "variable in limits=")
        is_pair = np.shape(ends) == (2,) and all(isinstance(end, Real) for end in ends)
        if not (is_pair and ends[0] < ends[1]):
            raise InputError(f"The limits of {name!r} are (least, greatest), not {ends!r}.")
    return limits or {}


def is_plausible(value: np.ndarray, name: str, limits: Sequence[float] | None, table: Table) -> np.ndarray:
    """Which values to keep. Stated limits settle it; without them the values are judged by each other."""
    mend = f"limits={{{name!r}: (least, greatest)}}"
    if limits is not None:
        keep = (value >= limits[0]) & (value <= limits[1])
        table.reader.warn((~keep).sum(), f"Left out {{}} values of {name!r} outside {limits[0]:g} to {limits[1]:g}.")
        return keep
    if codes := _stray_codes(value):
        raise InputError(
            f"{table.source}: {name!r} is {codes[0]} in {(value == codes[0]).sum():,} rows, far from its other values, "
            f"like a code for 'unknown'. Say what is possible with {mend}, and the rest is left out."
        )
    if gap := _gap_between_units(value):
        raise InputError(
            f"{table.source}: the values of {name!r} fall in two groups, up to {gap[0]:g} and from {gap[1]:g}, as if "
            f"in two units. Convert them to one or, if they are right, say so with {mend}."
        )
    wild = _is_wild(value)
    if wild.any():
        message = f"Left out {{}} values of {name!r} that are far beyond the rest, such as {value[wild][0]:g}."
        table.reader.warn(wild.sum(), f"{message} To choose for yourself, give {mend}.")
    return ~wild


def _stray_codes(value: np.ndarray) -> list[int]:
    others = value[~np.isin(value, CODES)]
    if len(np.unique(others)) < 3:
        return []
    least, lower, upper, most = np.quantile(others, [0.002, 0.25, 0.75, 0.998])
    below, above = least - (upper - lower), most + (upper - lower)
    stray = [code for code in CODES if code < 0 <= least or not below <= code <= above]
    # One alone could be a true extreme, which `_is_wild` judges. So could a few in a tail that has more of their size.
    tail, near = others[(others < below) | (others > above)], (upper - lower) / 2
    return [code for code in stray if (value == code).sum() > max((abs(tail - code) < near).sum(), 1)]


def _gap_between_units(value: np.ndarray) -> tuple[float, float] | None:
    distinct = np.unique(value)
    if len(distinct) < 2 * LEAST_DISTINCT or distinct[0] <= 0:
        return None
    lower, upper = distinct[LEAST_DISTINCT - 1 : -LEAST_DISTINCT], distinct[LEAST_DISTINCT : 1 - LEAST_DISTINCT]
    widest = np.argmax(upper / lower)
    return (lower[widest], upper[widest]) if upper[widest] > LEAST_FACTOR * lower[widest] else None


def _is_wild(value: np.ndarray) -> np.ndarray:
    """A positive quantity may well be skewed, so a high value of one must be far out on the log scale too."""
    if len(value) < ENOUGH:
        return np.zeros(len(value), bool)
    low, middle, high = np.quantile(value, [0.01, 0.5, 0.99])
    if low == middle or middle == high:  # mostly one value, like a flag
        return np.zeros(len(value), bool)
    least, most = low - FAR * (high - low), high + FAR * (high - low)
    if low >= 0:
        most = max(most, high * (high / middle) ** 2)
    if low > (middle - low) / 2:  # too far from zero to cross it
        least = max(least, 0)
    return np.asarray((value < least) | (value > most))
