"""Where doses fall in time: among the measurements, and before a moment."""

import numpy as np

from ppl_cf.arrays import Array
from ppl_cf.data.traces import TraceData

EDGE = 1 + 1e-9  # stretches a window, so that rounding cannot decide what lies exactly on its edge


def keys(subject: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Complex numbers sort by real part and then imaginary, so these can be searched by (subject, time)."""
    return subject + 1j * time


def dose_timing(data: TraceData) -> tuple[np.ndarray, np.ndarray]:
    """Counts [measurement, treatment] of doses at each measurement, and strictly between it and the next."""
    before = np.searchsorted(keys(data.subject, data.time), keys(data.dose_subject, data.dose_time), side="right") - 1
    owner = np.append(data.subject, -1)
    follows = owner[before] == data.dose_subject
    at_instant = follows & (data.time[before] == data.dose_time)
    inside = follows & ~at_instant & (owner[before + 1] == data.dose_subject)
    counts = np.zeros((2, len(data.time), len(data.treatments)))
    for count, chosen in zip(counts, (at_instant, inside), strict=True):
        np.add.at(count, (before[chosen], data.dose_kind[chosen]), 1)
    return counts[0], counts[1]


def box_is_on(since: Array, duration: Array | float) -> Array:
    """`since` is infinite before the first dose."""
    return (since > 0) & (since < duration * EDGE)
